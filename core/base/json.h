#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// JSON as people edit it, read so that every value knows its line.
namespace quantscope {

struct JsonValue {
  enum class Kind { Null, Boolean, Number, Text, List, Object };

  Kind kind = Kind::Null;
  std::string key;                  // as written, for a member of an object
  std::string text;                 // a string's content, a number's digits, "true" or "false"
  std::vector<JsonValue> children;  // in the order written, repeated keys included
  int line = 1;

  // For files of other programs, where a value of another kind counts as absent.
  const JsonValue& operator[](std::string_view name) const;  // null if absent
  explicit operator bool() const { return kind != Kind::Null; }
  std::optional<double> number() const;
  std::optional<int64_t> integer() const;
  bool flag(bool otherwise) const;
};

// Also takes UTF-16, a byte-order mark, comments, trailing commas, and NaN or Infinity as null. Throws
// InputError with the line.
JsonValue parseEditedJson(std::string_view text);

// The text in quotes; none if it is not valid UTF-8, which JSON cannot hold.
std::optional<std::string> jsonString(std::string_view text);

}  // namespace quantscope
