#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace quantscope {

enum class TaskKind {
  Classifier,
  MultiLabel,
  TokenClassifier,
  Regression,
  Reranker,
  AnswerSpan,
  Embedder,
  TwoTowers,
  LanguageModel,
  Detector,
  Segmenter,
  Recognizer,
  Other
};

std::span<const std::string_view> taskNames();  // in the order of TaskKind
std::string nameOf(TaskKind kind);
TaskKind parseTaskKind(std::string_view text);  // throws InputError

// Where the user overrules how a model is judged. It changes no export.
struct Judging {
  std::optional<TaskKind> task;
  std::string metric;                // the headline
  std::vector<std::string> outputs;  // globs of those that count
  std::string command;               // of the user's own evaluation: only remembered, and never run from here

  bool operator==(const Judging&) const = default;
};

}  // namespace quantscope
