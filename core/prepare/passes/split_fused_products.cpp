#include <algorithm>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// The activation function's parameters, by the names of its attributes. A FusedConv has them as a list.
std::vector<std::pair<std::string, float>> activationParameters(const onnx::NodeProto& node, bool clips) {
  std::vector<std::pair<std::string, float>> parameters;
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (const auto* parameter = findAttribute(node, "activation_" + name))
      parameters.emplace_back(name, parameter->f());
  }
  if (const auto* list = findAttribute(node, "activation_params")) {
    for (const float value : list->floats())
      parameters.emplace_back(
          clips ? (parameters.empty() ? "min" : "max") : (parameters.empty() ? "alpha" : "beta"), value);
  }
  return parameters;
}

void splitProduct(const onnx::NodeProto& fused, GraphEditor& editor) {
  constexpr int kBoundsAsInputs = 11;
  const std::string activation = stringAttribute(fused, "activation", "Identity");
  // These two have left the standard.
  if (activation == "ScaledTanh" || activation == "ParametricSoftplus") return;
  const bool clips = activation == "Clip";
  const auto parameters = activationParameters(fused, clips);

  onnx::NodeProto product = fused;
  product.clear_domain();
  product.set_op_type(fused.op_type().substr(std::string_view("Fused").size()));
  product.set_output(0, editor.freshName(fused.output(0) + "_product"));
  auto& attributes = *product.mutable_attribute();
  const auto isOfActivation = [](const auto& attribute) {
    return attribute.name().starts_with("activation");
  };
  attributes.erase(std::ranges::remove_if(attributes, isOfActivation).begin(), attributes.end());
  while (product.input_size() > 3) product.mutable_input()->RemoveLast();
  std::vector inputs{product.output(0)};
  editor.insertBefore(fused, std::move(product));
  if (hasInput(fused, 3)) {
    const std::string sum = editor.freshName(fused.output(0) + "_sum");
    editor.insertBefore(fused, makeNode("Add", {std::exchange(inputs[0], sum), fused.input(3)}, sum));
  }

  onnx::NodeProto& last = editor.replace(fused, activation, inputs);
  last.clear_domain();
  last.clear_name();
  for (const auto& [name, value] : parameters) {
    if (clips && editor.network().opset() >= kBoundsAsInputs) {
      last.add_input(editor.addConstant(
          name, TensorSource::of(Tensor::of(ElementType::Float32, {}, std::vector{value}))));
    } else {
      setFloatAttribute(last, name, value);
    }
  }
}

}  // namespace

void splitFusedProducts(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (node.domain() == kRuntimeDomain && (node.op_type() == "FusedConv" || node.op_type() == "FusedGemm") &&
        hasInput(node, 1) && node.output_size() == 1 &&
        editor.portOf(node.input(1)).type == ElementType::Float32)
      splitProduct(node, editor);
  }
}

}  // namespace quantscope
