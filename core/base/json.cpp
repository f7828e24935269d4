#include "core/base/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/text_decoder.h"

namespace quantscope {
namespace {

using Json = nlohmann::json;
using Kind = JsonValue::Kind;

constexpr size_t kDeepestNesting = 16;

// The last position of the string or comment that starts at `at`; `at` itself if none does.
size_t endOfToken(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return std::min(text.find('\n', at), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", at + 2), text.size()) + 1;
  if (!rest.starts_with('"')) return at;
  for (++at; at < text.size() && text[at] != '"';) at += text[at] == '\\' ? 2 : 1;
  return at;
}

void blankTrailingCommas(std::string& text) {
  size_t previous = 0;  // the last character that is no space or comment
  for (size_t at = 0; at < text.size(); at = endOfToken(text, at) + 1) {
    if ((text[at] == '}' || text[at] == ']') && text[previous] == ',') text[previous] = ' ';
    if (std::string_view(" \t\r\n/").find(text[at]) == std::string_view::npos) previous = at;
  }
}

// Python writes these, and JSON has no word for them.
std::string withNullForNonFinite(std::string_view text) {
  static constexpr std::array<std::string_view, 3> kWords{"NaN", "Infinity", "-Infinity"};
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const auto* const word = std::ranges::find_if(
        kWords, [&](std::string_view each) { return text.substr(at).starts_with(each); });
    const size_t length = word != kWords.end() ? word->size() : endOfToken(text, at) + 1 - at;
    result += word != kWords.end() ? "null" : text.substr(at, length);
    at += length;
  }
  return result;
}

// Receives the parser's events, under the names that the library gives them.
class TreeBuilder : public Json::json_sax_t {
 public:
  TreeBuilder(std::string text, bool isGarbled)
      : text_(std::move(text)), stream_(text_), isGarbled_(isGarbled) {}

  JsonValue build() {
    Json::sax_parse(stream_, this, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
    return std::move(open_.front().children.front());
  }

  bool null() override { return add(Kind::Null, "null"); }
  bool boolean(bool value) override { return add(Kind::Boolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return add(Kind::Number, std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return add(Kind::Number, std::to_string(value)); }
  bool number_float(double, const std::string& digits) override {
    // The library puts the locale's decimal mark in place of the point.
    std::string plain = digits;
    std::ranges::replace(plain, ',', '.');
    return add(Kind::Number, plain);
  }
  bool string(std::string& value) override {
    if (isGarbled_ && value.find(TextDecoder::kUndecodable) != std::string::npos)
      throw InputError(fmt::format("Line {} is not UTF-8. Save the file as UTF-8.", line()));
    return add(Kind::Text, value);
  }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Kind::Object); }
  bool end_object() override { return close(); }
  bool start_array(size_t) override { return open(Kind::List); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    key_ = name;
    return true;
  }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    std::string_view cause = error.what();
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    throw InputError(fmt::format("Line {} is not valid JSON: {}.", line(), cause.substr(0, 200)));
  }

 private:
  // Of the last character that the parser has read.
  int line() {
    const auto read = static_cast<size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
    for (; counted_ + 1 < read && counted_ < text_.size(); ++counted_) line_ += text_[counted_] == '\n';
    return line_;
  }

  JsonValue make(Kind kind, std::string text) {
    return {.kind = kind, .key = std::exchange(key_, {}), .text = std::move(text), .line = line()};
  }

  bool add(Kind kind, std::string text) {
    open_.back().children.push_back(make(kind, std::move(text)));
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() > kDeepestNesting) {
      throw InputError(fmt::format("Line {} is nested more than {} levels deep.", line(), kDeepestNesting));
    }
    open_.push_back(make(kind, {}));
    return true;
  }

  bool close() {
    JsonValue done = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(done));
    return true;
  }

  std::string text_;
  std::istringstream stream_;
  bool isGarbled_;                  // which does no harm in a comment
  std::vector<JsonValue> open_{1};  // the first only holds the root
  std::string key_;
  size_t counted_ = 0;
  int line_ = 1;
};

}  // namespace

const JsonValue& JsonValue::operator[](std::string_view name) const {
  static const JsonValue kAbsent;
  const auto found = std::ranges::find(children, name, &JsonValue::key);
  return kind == Kind::Object && found != children.end() ? *found : kAbsent;
}

std::optional<double> JsonValue::number() const {
  return kind == Kind::Number ? parseNumber<double>(text) : std::nullopt;
}

std::optional<int64_t> JsonValue::integer() const {
  return kind == Kind::Number ? parseNumber<int64_t>(text) : std::nullopt;
}

bool JsonValue::flag(bool otherwise) const {
  return kind == Kind::Boolean ? text == "true" : otherwise;
}

JsonValue parseEditedJson(std::string_view text) {
  TextDecoder decode(text);
  std::string plain = withNullForNonFinite(decode(text));
  blankTrailingCommas(plain);
  return TreeBuilder(std::move(plain), decode.hasFailed()).build();
}

std::optional<std::string> jsonString(std::string_view text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    return std::nullopt;
  }
}

}  // namespace quantscope
