#pragma once

#include "core/base/json.h"
#include "core/model/class_scores.h"
#include "core/score/task/task.h"

namespace quantscope {

// Each method tries to read one output as the answer of one kind of task.
class TaskReader {
 public:
  // Who says that the model is of the kind that is tried.
  enum class Word {
    User,   // the shape alone must suit
    Files,  // so must the output's place in the model: an encoder's states are not its head's scores
    None,   // the labels or the graph must give evidence
  };

  explicit TaskReader(const TaskClues& clues);

  const JsonValue& config() const { return config_; }

  std::optional<Task> detector(size_t output) const;
  std::optional<Task> twoTowers(size_t output) const;
  std::optional<Task> answerSpan(size_t output) const;
  std::optional<Task> languageModel(size_t output) const;
  std::optional<Task> regression(size_t output) const;
  std::optional<Task> tokenClassifier(size_t output) const;
  std::optional<Task> recognizer(size_t output) const;
  std::optional<Task> segmenter(size_t output) const;
  std::optional<Task> multiLabel(size_t output) const;
  std::optional<Task> classifier(size_t output) const;
  std::optional<Task> reranker(size_t output) const;
  std::optional<Task> embedder(size_t output) const;

  Word word = Word::None;

 private:
  const std::string& nameOf(size_t output) const { return clues_.model.outputs[output].name; }
  const Tensor& scoresOf(const Task& task) const { return clues_.outputs[task.scores->output]; }
  int64_t classesOf(const Task& task) const { return scoresOf(task).shape()[task.scores->axis]; }

  // Whether a head's kind is claimed for the output.
  bool claims(size_t output, bool evidence) const;
  bool isEmbedding(size_t output) const;
  bool liesBesideBoxes(const Task& task) const;
  bool isLinear(const Task& task) const;
  bool showsScores(const Task& task) const;
  bool isPerItem(const Task& task) const;
  std::optional<size_t> outputNamed(std::string_view words, size_t rank,
                                    std::optional<size_t> but = {}) const;
  std::optional<Task> scoring(size_t output, int64_t axis, size_t leastRank, size_t mostRank) const;
  std::optional<Task> scoringItems(size_t output) const;
  std::vector<double> winningShares(const Task& task) const;

  const TaskClues& clues_;
  JsonValue config_;
  NumberNames names_;
  std::vector<ClassScores> linear_;
  std::string tokens_;
  std::string mask_;
  bool seesImages_ = false;
};

}  // namespace quantscope
