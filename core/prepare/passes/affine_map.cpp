#include "core/prepare/passes/affine_map.h"

#include <cmath>

namespace quantscope {

AffineMap ConstantStep::with(double constantElement) const {
  if (isOp(*node, "Mul")) return {constantElement, 0};
  if (isOp(*node, "Div")) return {1 / constantElement, 0};
  if (isOp(*node, "Add")) return {1, constantElement};
  return input == 0 ? AffineMap{1, -constantElement} : AffineMap{-1, constantElement};
}

std::optional<ConstantStep> constantStep(const onnx::NodeProto* node, const GraphEditor& editor) {
  if (!node || !isAnyOp(*node, {"Mul", "Div", "Add", "Sub"}) || node->input_size() != 2 ||
      node->output_size() != 1)
    return std::nullopt;
  if (const auto* constant = editor.floatConstant(node->input(1))) return ConstantStep{node, 0, constant};
  const auto* constant = editor.floatConstant(node->input(0));
  if (!constant || isOp(*node, "Div")) return std::nullopt;
  return ConstantStep{node, 1, constant};
}

std::optional<ScalarStep> scalarStep(const onnx::NodeProto* node, GraphEditor& editor) {
  const auto step = constantStep(node, editor);
  const auto number = step ? editor.index().scalar(step->constant->name()) : std::nullopt;
  if (!number || !isModerate(step->with(*number)) ||
      !editor.hasRankOf(step->value(), step->constant->dims_size()))
    return std::nullopt;
  return ScalarStep{step->value(), step->with(*number)};
}

bool isModerate(const AffineMap& affine) {
  return std::abs(affine.scale) > 1e-8 && std::abs(affine.scale) < 1e8 && std::abs(affine.shift) < 1e3;
}

TensorSource scalarSource(double value) {
  return TensorSource::of(Tensor::of<float>(ElementType::Float32, {}, {static_cast<float>(value)}));
}

TensorSource scaledWeight(const TensorSource& weight, std::vector<double> factors, int64_t stride) {
  const Fingerprint identity =
      fingerprint("scaled", weight.identity, contentFingerprint<double>(factors), stride);
  return {weight.type, weight.shape, identity, [weight, factors = std::move(factors), stride] {
            const Tensor stored = weight.read();
            Tensor scaled(weight.type, weight.shape);
            const std::span<const float> from = stored.floats();
            const std::span<float> to = scaled.fill<float>();
            for (size_t i = 0; i < from.size();) {
              for (const double factor : factors) {
                for (const size_t end = i + stride; i < end; ++i)
                  to[i] = static_cast<float>(from[i] * factor);
              }
            }
            return scaled;
          }};
}

}  // namespace quantscope
