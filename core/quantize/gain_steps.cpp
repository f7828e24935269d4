#include "core/quantize/gain_steps.h"

#include <algorithm>

namespace quantscope {
namespace {

bool isPerChannel(const std::string& value, int trailingAxes, const GraphIndex& index) {
  const onnx::TensorProto* constant = index.constant(value);
  if (!constant || constant->data_type() != onnx::TensorProto::FLOAT) return false;
  return index.scalar(value) || (trailingAxes == 0 && constant->dims_size() == 1);
}

std::optional<GainStep> stepOf(const onnx::NodeProto* node, std::string_view op, int trailingAxes,
                               const GraphIndex& index) {
  if (!node || !isOp(*node, op)) return std::nullopt;
  for (const int side : {0, 1}) {
    if (isPerChannel(node->input(side), trailingAxes, index)) return GainStep{node, {side}};
  }
  return std::nullopt;
}

std::vector<GainStep> normalizationStep(const onnx::NodeProto& node, const GraphIndex& index) {
  if (!isAnyOp(node, {"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}) ||
      node.output_size() != 1 || intAttribute(node, "axis", -1) != -1)
    return {};
  GainStep step{&node, {}};
  for (int input = 1; hasInput(node, input); ++input) {
    if (!isPerChannel(node.input(input), 0, index)) return {};
    step.constants.push_back(input);
  }
  return {step};
}

}  // namespace

std::vector<GainStep> gainSteps(const QdqPair& qdq, const PreparedModel& model) {
  const GraphIndex& index = model.index;
  const onnx::NodeProto* last = index.producer(qdq.value);
  if (!last || index.isOutput(qdq.value) || index.uses(qdq.value).size() != qdq.readers.size()) return {};
  if (const auto gain = stepOf(last, "Mul", qdq.trailingAxes, index)) return {*gain};
  if (const auto offset = stepOf(last, "Add", qdq.trailingAxes, index)) {
    const std::string& scaled = last->input(1 - offset->constants.front());
    const auto gain = stepOf(index.producer(scaled), "Mul", qdq.trailingAxes, index);
    if (gain && index.soleReader(scaled)) return {*gain, *offset};
  }
  return qdq.trailingAxes == 0 ? normalizationStep(*last, index) : std::vector<GainStep>();
}

}  // namespace quantscope
