#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/score/task/output_roles.h"

namespace quantscope {

struct Detection {
  std::array<float, 4> box;  // two corners, as the model scales and orders them
  float score = 0;
  int64_t label = 0;
};

double overlapOf(const Detection& a, const Detection& b);  // intersection over union

// Where a detector's outputs hold its boxes. Each tensor is read as a table with a row for each candidate.
struct BoxLayout {
  struct Columns {
    size_t output = 0;
    int64_t first = 0;
    int64_t count = 1;
    int64_t width = 1;        // of the table
    bool transposed = false;  // the candidates lie along the last axis
  };
  enum class Scale { Probabilities, Softmax, Sigmoid };

  std::string style;  // in words
  Columns boxes;
  Columns scores;  // one for each class, or that of the class in `labels`
  std::optional<Columns> labels;
  std::optional<Columns> objectness;
  bool centred = false;  // a centre and a size
  Scale scale = Scale::Probabilities;
  std::optional<int64_t> background;  // the class of no object
  bool suppressed = false;            // the graph has dropped the duplicates
};

// From the float model's outputs for one sample, of which only the `judged` count.
std::optional<BoxLayout> findBoxes(std::span<const Tensor> outputs, std::span<const Port> ports,
                                   std::span<const OutputRole> roles, std::span<const size_t> judged);

// The surest first, after non-maximum suppression within each class.
std::vector<Detection> detectionsOf(const BoxLayout& layout, std::span<const Tensor> outputs,
                                    float leastScore);

}  // namespace quantscope
