#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/parse.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace quantscope::cli {

// Declares one subcommand's options, which write straight into the arguments.
class Options {
 public:
  using Reader = std::function<void(std::string_view)>;

  explicit Options(CLI::App& command) : command_(command) {}

  void group(std::string title) { group_ = std::move(title); }

  // If the option is repeated, `read` gets each value in turn.
  CLI::Option* value(const std::string& names, const std::string& type, const std::string& help, Reader read);

  template <class Field, class Parse>
  CLI::Option* set(const std::string& names, const std::string& type, const std::string& help, Field& field,
                   Parse parse) {
    return value(names, type, help, [&field, parse](std::string_view text) { field = parse(text); });
  }

  template <class Item, class Parse>
  CLI::Option* append(const std::string& names, const std::string& type, const std::string& help,
                      std::vector<Item>& items, Parse parse) {
    return value(names, type, help,
                 [&items, parse](std::string_view text) { items.emplace_back(parse(text)); });
  }

  CLI::Option* flag(const std::string& name, const std::string& help, std::function<void()> act);
  CLI::Option* flag(const std::string& name, const std::string& help, bool& field);
  void forbidTogether(CLI::Option* first, CLI::Option* second);

 private:
  CLI::App& command_;
  std::string group_ = "OPTIONS";
};

// These throw InputError.
template <class Number>
Number parseWithin(std::string_view text, Number least, Number most, std::string_view wanted) {
  const std::optional<Number> number = parseNumber<Number>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw InputError(fmt::format("\"{}\" is not {}.", text, wanted));
}

double parseDecibels(std::string_view text);
double parseError(std::string_view text);
std::filesystem::path parsePath(std::string_view text);

// The names of a table's rows, for a help text.
std::string namesOf(const auto& table) {
  std::vector<std::string_view> names;
  names.reserve(table.size());
  for (const auto& row : table) names.push_back(row.name);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace quantscope::cli
