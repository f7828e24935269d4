#include "app/options.h"

#include <CLI/CLI.hpp>

namespace quantscope::cli {

CLI::Option* Options::value(const std::string& names, const std::string& type, const std::string& help,
                            Reader read) {
  const auto readAll = [names, read = std::move(read)](const CLI::results_t& texts) {
    try {
      for (const std::string& text : texts) read(text);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", names.substr(names.rfind(',') + 1), error.what()));
    }
    return true;
  };
  CLI::Option* option = command_.add_option(names, CLI::callback_t(readAll), help);
  return names.starts_with('-') ? option->take_all()->option_text(type)->group(group_)
                                : option->option_text(" ");
}

CLI::Option* Options::flag(const std::string& name, const std::string& help, std::function<void()> act) {
  return command_.add_flag_callback(name, std::move(act), help)->group(group_);
}

CLI::Option* Options::flag(const std::string& name, const std::string& help, bool& field) {
  return flag(name, help, [&field] { field = true; });
}

void Options::forbidTogether(CLI::Option* first, CLI::Option* second) {
  first->excludes(second)->option_text(" ");
  second->option_text(" ");
}

double parseDecibels(std::string_view text) {
  if (lowercase(text).ends_with("db")) text.remove_suffix(2);
  return parseWithin(text, -1e3, 1e3, "a number of decibels, such as 30");
}

double parseError(std::string_view text) {
  return parseWithin(text, 0.0, 1e300, "an error of 0 or more, such as 0.001");
}

// An empty path would mean "none", and a script's unset variable would pass unnoticed.
std::filesystem::path parsePath(std::string_view text) {
  if (text.empty()) throw InputError("The path is empty.");
  return text;
}

}  // namespace quantscope::cli
