#include "core/quantize/placement/relevant_range.h"

namespace quantscope {

Interval relevantRange(const std::string& value, const GraphIndex& index) {
  constexpr Interval kAll{-kUnbounded, kUnbounded};
  const auto uses = index.uses(value);
  if (uses.empty() || uses.size() > 2 || index.isOutput(value) || !isOp(*uses[0].node, "HardSigmoid"))
    return kAll;
  const onnx::NodeProto& gate = *uses[0].node;
  const float alpha = floatAttribute(gate, "alpha", 0.2F);
  const float beta = floatAttribute(gate, "beta", 0.5F);
  if (alpha <= 0) return kAll;
  if (uses.size() == 1) return {-beta / alpha, (1 - beta) / alpha};
  const onnx::NodeProto& other = *uses[1].node;
  return isOp(other, "Mul") && other.input(1 - uses[1].input) == gate.output(0)
             ? Interval{-beta / alpha, kUnbounded}
             : kAll;
}

}  // namespace quantscope
