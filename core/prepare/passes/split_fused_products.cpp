#include <algorithm>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// Its parameters come as a list, or by their own names.
std::vector<float> activationParameters(const onnx::NodeProto& node) {
  std::vector<float> parameters;
  if (const auto* list = findAttribute(node, "activation_params"))
    parameters.assign(list->floats().begin(), list->floats().end());
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (const auto* parameter = findAttribute(node, name)) parameters.push_back(parameter->f());
  }
  return parameters;
}

void splitProduct(const onnx::NodeProto& fused, GraphEditor& editor) {
  constexpr int kBoundsAsInputs = 11;
  const std::string activation = stringAttribute(fused, "activation", "Identity");
  // These two have left the standard.
  if (activation == "ScaledTanh" || activation == "ParametricSoftplus") return;
  const std::vector<float> parameters = activationParameters(fused);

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

  const bool clips = activation == "Clip";
  const bool takesInputs = clips && editor.network().opset() >= kBoundsAsInputs;
  for (const float bound : takesInputs ? parameters : std::vector<float>())
    inputs.push_back(editor.addConstant(
        "bound", TensorSource::of(Tensor::of(ElementType::Float32, {}, std::vector{bound}))));
  onnx::NodeProto& last = editor.replace(fused, activation, inputs);
  last.clear_domain();
  last.clear_name();
  for (size_t i = 0; i < parameters.size() && !takesInputs; ++i)
    setFloatAttribute(last, clips ? (i == 0 ? "min" : "max") : (i == 0 ? "alpha" : "beta"), parameters[i]);
}

}  // namespace

void splitFusedProducts(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (node.domain() == kRuntimeDomain && (node.op_type() == "FusedConv" || node.op_type() == "FusedGemm") &&
        hasInput(node, 1) && node.output_size() == 1 && editor.floatConstant(node.input(1)))
      splitProduct(node, editor);
  }
}

}  // namespace quantscope
