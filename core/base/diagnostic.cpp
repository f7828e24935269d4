#include "core/base/diagnostic.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

namespace quantscope {

std::string_view nameOf(Diagnostic::Kind kind) {
  constexpr std::array kNames{"samples",   "calibration", "not-run",  "preparation",  "not-a-weight",
                              "too-small", "substitute",  "values",   "outputs",      "task",
                              "size",      "speed",       "runtime",  "verification", "gate",
                              "goal",      "margin",      "safeguard"};
  return kNames.at(static_cast<size_t>(kind));
}

void append(Diagnostics& to, const Diagnostics& more) {
  for (const Diagnostic& diagnostic : more) {
    if (std::ranges::find(to, diagnostic) == to.end()) to.push_back(diagnostic);
  }
}

void append(Diagnostics& to, Diagnostic::Kind kind, std::span<const std::string> messages) {
  for (const std::string& message : messages) append(to, {{kind, message}});
}

std::vector<std::string> messagesOf(const Diagnostics& diagnostics) {
  std::vector<std::string> messages(diagnostics.size());
  std::ranges::transform(diagnostics, messages.begin(), &Diagnostic::message);
  return messages;
}

std::string joined(const Diagnostics& diagnostics) {
  return fmt::format("{}", fmt::join(messagesOf(diagnostics), " "));
}

}  // namespace quantscope
