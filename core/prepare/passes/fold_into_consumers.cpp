#include <algorithm>
#include <numeric>

#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// Padding is added after the offset, so at the edges an offset is no constant bias.
bool takesOffsetAsBias(const onnx::NodeProto& node, const Shape& weight, const GraphEditor& editor) {
  if (!computesBy(node, Arithmetic::Convolution)) return false;
  if (hasInput(node, 2)) {
    const onnx::TensorProto* bias = editor.floatConstant(node.input(2));
    if (!bias || bias->dims_size() != 1 || bias->dims(0) != weight[0]) return false;
  }
  if (stringAttribute(node, "auto_pad", "").starts_with("SAME"))
    return elementCount(weight) == weight[0] * weight[1];
  return std::ranges::all_of(intsAttribute(node, "pads"), [](int64_t pad) { return pad == 0; });
}

TensorSource biasWithOffset(const TensorSource& weight, const std::optional<TensorSource>& bias,
                            double offset) {
  const Shape shape = {weight.shape[0]};
  return {ElementType::Float32, shape,
          fingerprint("offset", weight.identity, bias ? bias->identity : 0, offset),
          [weight, bias, offset, shape] {
            const Tensor filters = weight.read();
            const Tensor old = bias ? bias->read() : Tensor();
            const int64_t length = weight.size() / shape[0];
            Tensor result(ElementType::Float32, shape);
            for (int64_t i = 0; i < shape[0]; ++i) {
              const auto filter = filters.floats().subspan(i * length, length);
              const double sum = std::accumulate(filter.begin(), filter.end(), 0.0);
              result.fill<float>()[i] = static_cast<float>(offset * sum + (bias ? old.floats()[i] : 0));
            }
            return result;
          }};
}

// All the scalar steps that lead to the node's data and nowhere else, as one.
ScalarStep stepsBefore(const onnx::NodeProto& node, GraphEditor& editor) {
  ScalarStep total{node.input(0)};
  while (editor.index().soleReader(total.value)) {
    const auto step = scalarStep(editor.index().producer(total.value), editor);
    if (!step || !isModerate(step->affine.then(total.affine))) break;
    total = {step->value, step->affine.then(total.affine)};
  }
  return total;
}

void foldInto(const onnx::NodeProto& node, const onnx::TensorProto& tensor, GraphEditor& editor) {
  auto [input, affine] = stepsBefore(node, editor);
  if (input == node.input(0)) return;
  const Network& network = editor.network();
  const TensorSource weight = network.sourceOf(tensor);
  if (affine.shift != 0 && takesOffsetAsBias(node, weight.shape, editor)) {
    std::optional<TensorSource> bias;
    if (hasInput(node, 2)) bias = network.sourceOf(*editor.floatConstant(node.input(2)));
    onnx::NodeProto& conv = editor.edit(node);
    *(conv.input_size() > 2 ? conv.mutable_input(2) : conv.add_input()) =
        editor.addConstant(tensor.name() + "_offset", biasWithOffset(weight, bias, affine.shift));
  } else if (affine.shift != 0) {
    // x * a + b is (x + b / a) * a, which leaves only the Add.
    const AffineMap offset{1, affine.shift / affine.scale};
    if (affine.scale == 1 || !isModerate(offset)) return;
    const onnx::NodeProto& last = *editor.index().producer(node.input(0));
    const std::string constant = editor.addConstant(tensor.name() + "_offset", scalarSource(offset.shift));
    onnx::NodeProto add = makeNode("Add", {input, constant}, editor.freshName(tensor.name() + "_input"));
    input = add.output(0);
    editor.insertBefore(last, std::move(add));
  }
  editor.edit(node).set_input(0, input);
  if (affine.scale != 1) editor.assign(tensor, scaledWeight(weight, {affine.scale}, weight.size()));
}

}  // namespace

void foldIntoConsumers(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (const onnx::TensorProto* weight = editor.ownWeight(node)) foldInto(node, *weight, editor);
  }
}

}  // namespace quantscope
