#include <cmath>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

void spellOut(const onnx::NodeProto& node, GraphEditor& editor) {
  std::vector<Tensor> vectors;  // gain, offset, mean, variance
  for (int i = 1; i < node.input_size(); ++i) {
    const onnx::TensorProto* constant = editor.floatConstant(node.input(i));
    if (!constant) return;
    vectors.push_back(editor.network().sourceOf(*constant).read());
    if (vectors.back().size() != vectors.front().size()) return;
  }
  const size_t rank = editor.portOf(node.input(0)).shape.value_or(Shape()).size();
  if (vectors.size() != 4 || rank < 2) return;

  Shape shape(rank - 1, 1);
  shape.front() = vectors[0].size();
  Tensor scales(ElementType::Float32, shape);
  Tensor shifts(ElementType::Float32, shape);
  const double epsilon = floatAttribute(node, "epsilon", 1e-5F);
  for (int64_t i = 0; i < scales.size(); ++i) {
    const double scale = vectors[0].floats()[i] / std::sqrt(vectors[3].floats()[i] + epsilon);
    scales.fill<float>()[i] = static_cast<float>(scale);
    shifts.fill<float>()[i] = static_cast<float>(vectors[1].floats()[i] - vectors[2].floats()[i] * scale);
  }
  const std::string scaled = editor.freshName(node.output(0) + "_scaled");
  editor.insertBefore(
      node,
      makeNode("Mul", {node.input(0), editor.addConstant(scaled + "_by", TensorSource::of(scales))}, scaled));
  editor.replace(node, "Add",
                 {scaled, editor.addConstant(node.output(0) + "_shift", TensorSource::of(shifts))});
}

}  // namespace

void spellOutBatchNorms(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "BatchNormalization") && node.output_size() == 1) spellOut(node, editor);
  }
}

}  // namespace quantscope
