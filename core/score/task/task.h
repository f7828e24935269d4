#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/plan/judging.h"
#include "core/score/task/boxes.h"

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
};

// Where a model gives an embedding, and how its positions become one vector.
struct EmbeddingLayout {
  enum class Pooling { Mean, First, Last, Spatial };

  size_t output = 0;
  Pooling pooling = Pooling::Mean;
};

// What a model is for, and where its answer lies.
struct Task {
  TaskKind kind = TaskKind::Other;
  size_t output = 0;     // that answers; for a detector, the boxes
  std::string evidence;  // in a few words
  std::optional<ScoreLayout> scores;
  std::optional<EmbeddingLayout> embedding;
  std::optional<BoxLayout> boxes;
  std::string tokens;  // the input whose next token a language model predicts
  std::string mask;    // the input that marks padding with 0
  int64_t blank = 0;   // a recognizer's class for no symbol
};

// What a task is recognized by, beside the files in the model's folder.
struct TaskClues {
  const Model& model;
  std::span<const OutputRole> roles;
  std::span<const size_t> judged;
  std::span<const Tensor> outputs;  // the float model's for one sample, with the scores exposed
  bool labelled = false;
};

// Throws InputError if the outputs cannot be read as those of the `wanted` kind.
Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> wanted);

std::string describe(const Task& task);  // "classifier (logits of 10 classes in "y")"

}  // namespace quantscope
