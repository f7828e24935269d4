#pragma once

#include <vector>

#include "core/quantize/encoding.h"

namespace quantscope {

struct GainStep {
  const onnx::NodeProto* node;
  std::vector<int> constants;  // its inputs that hold one number, or one for each channel
};

// The last nodes that make a pair's value, in order, if dividing their constants divides its channels and
// changes nothing else: a normalization's gain and offset, or a Mul and an Add. Else none.
std::vector<GainStep> gainSteps(const QdqPair& qdq, const PreparedModel& model);

}  // namespace quantscope
