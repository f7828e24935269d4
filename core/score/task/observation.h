#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/data/samples.h"
#include "core/score/task/task.h"

namespace quantscope {

// One model's scores for one sample, as a row for each item, position or pixel that is no padding. An
// answer's span has the rows of all starts, and then those of all ends.
struct ScoreRows {
  Tensor values;                 // rows × classes; a sigmoid has become two classes
  std::vector<int64_t> places;   // of each row before the padding went
  std::vector<int64_t> choices;  // the likeliest class of each row; −1 for NaN
  std::vector<double> logSums;   // empty where the values are probabilities

  int64_t classes() const { return values.shape().back(); }
  std::span<const float> row(int64_t index) const {
    return values.floats().subspan(index * classes(), classes());
  }
  double logProbability(int64_t index, int64_t choice) const;
};

struct ScoreComparison {
  ScoreRows expected;
  ScoreRows actual;       // has as many choices, even where its shape differs
  double divergence = 0;  // summed over the rows, like the next
  double noise = 0;       // about half of that, but less swayed by a few near-ties
};

// All that a metric sees of one sample.
struct Observation {
  Observation(const Task& judgedTask, Feed fed, std::span<const Label> given,
              std::span<const Tensor> floatOutputs, std::span<const Tensor> changedOutputs);

  // Whether each of so many positions is no padding.
  std::vector<bool> unpadded(int64_t positions) const;

  const Task& task;
  Feed feed;                         // empty unless the task names an input
  std::span<const Label> labels;     // one for each item
  std::vector<PictureFrame> frames;  // the same, where the labels are boxes
  std::span<const Tensor> expected;
  std::span<const Tensor> actual;
  std::optional<ScoreComparison> scores;
};

int64_t argmax(std::span<const float> row);  // −1 for NaN

// The symbols that a class for each frame spells: repeats are merged, and blanks dropped.
std::vector<int64_t> decodeCtc(std::span<const int64_t> frames, int64_t blank);

}  // namespace quantscope
