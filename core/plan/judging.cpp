#include "core/plan/judging.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantscope {

std::span<const std::string_view> taskNames() {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"classifier", "multi-label", "token-classifier", "regression", "reranker", "answer-span", "embedder",
       "two-towers", "language-model", "detector", "segmenter", "recognizer", "other"});
  return kNames;
}

std::string nameOf(TaskKind kind) {
  return std::string(taskNames()[static_cast<size_t>(kind)]);
}

TaskKind parseTaskKind(std::string_view text) {
  std::string name = lowercase(trimmed(text));
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == ' '; }, '-');
  const auto found = std::ranges::find(taskNames(), name);
  if (found != taskNames().end()) return static_cast<TaskKind>(found - taskNames().begin());
  throw InputError(
      fmt::format("\"{}\" is not a task. Choose one of {}.", text, fmt::join(taskNames(), ", ")));
}

}  // namespace quantscope
