#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/data/label.h"
#include "core/data/vocabulary.h"
#include "core/plan/judging.h"
#include "core/score/task/boxes.h"
#include "core/score/task/entities.h"
#include "core/score/task/pooling.h"

namespace quantscope {

// Where a model gives a score for each class.
struct ScoreLayout {
  enum class Form {
    Logits,
    Probabilities,
    Sigmoids,       // each value is the probability of a class against its absence
    SigmoidLogits,  // the same before the sigmoid
  };

  size_t output = 0;  // may be one that withScoresExposed() adds
  int64_t axis = -1;  // of the classes
  Form form = Form::Logits;

  bool decidesEach() const { return form == Form::Sigmoids || form == Form::SigmoidLogits; }
};

// What a model is for, and where its answer lies.
struct Task {
  TaskKind kind = TaskKind::Other;
  size_t output = 0;     // that answers; for a detector, the boxes
  std::string evidence;  // in a few words
  std::string source;    // that tells the kind; empty if nothing does
  std::optional<ScoreLayout> scores;
  std::optional<size_t> spanEnds;  // the scores of an answer's last token, beside those of its first
  std::vector<EmbeddingLayout> embeddings;
  std::optional<BoxLayout> boxes;
  std::optional<size_t> numbers;  // the output that holds measurements, or scores to rank by
  std::string tokens;             // the input of a language model's tokens, or of a question and its passage
  std::string mask;               // the input that marks padding with 0
  int64_t blank = 0;              // a recognizer's class for no symbol
  std::optional<TagScheme> tags;
  std::shared_ptr<const Vocabulary> vocabulary;  // a recognizer's, if its labels are texts

  // The outputs that the cosine is taken of, or failing those the divergence.
  std::vector<size_t> smoothOutputs() const;
  // Whether the task's metrics would show the loss of anything in this output.
  bool accountsFor(size_t index) const;
  Fingerprint identity() const;
};

// What a task is recognized by, beside the files in the model's folder.
struct TaskClues {
  const Model& model;
  std::span<const OutputRole> roles;
  std::span<const size_t> judged;
  std::span<const Tensor> outputs;  // the float model's for one sample, with the scores exposed
  LabelKind labels = LabelKind::None;
};

// The `wanted` kind, or else the one that the model's files declare, or else one for which the labels or the
// graph give evidence. Throws InputError if the outputs cannot be read as those of the wanted kind.
Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> wanted);

std::string describe(const Task& task);  // "classifier (scores of 10 classes in "y"), by config.json"

}  // namespace quantscope
