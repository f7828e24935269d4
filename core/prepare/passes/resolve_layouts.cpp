#include "core/model/constant_views.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

using Nodes = std::vector<const onnx::NodeProto*>;

bool onlyRearranges(const onnx::NodeProto& node) {
  if (node.output_size() != 1) return false;
  if (isOp(node, "Cast")) return intAttribute(node, "to", 0) == onnx::TensorProto::FLOAT;
  return isAnyOp(node, {"Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"});
}

// The readers of these equal values, if all of them rearrange the values in the same way; else none.
Nodes commonStep(const std::vector<std::string>& values, const ConstantViews& views,
                 const GraphEditor& editor) {
  const GraphIndex& index = editor.index();
  Nodes readers;
  for (const std::string& value : values) {
    for (const auto& [node, input] : index.uses(value)) {
      if (input != 0 || !onlyRearranges(*node) || index.graphOf(*node) != &editor.network().proto.graph())
        return {};
      readers.push_back(node);
      const ConstantView* view = views.find(node->output(0));
      const ConstantView* first = views.find(readers.front()->output(0));
      if (!view || !view->isExact || index.isOutput(node->output(0))) return {};
      if (view->shape != first->shape || view->inputAxes != first->inputAxes) return {};
    }
  }
  return readers;
}

TensorSource seenThrough(const TensorSource& source, const ConstantView& view) {
  const Fingerprint identity =
      fingerprint("rearranged", source.identity, contentFingerprint<int64_t>(view.shape),
                  contentFingerprint<int64_t>(view.inputAxes.value_or(Shape())));
  return {source.type, view.shape, identity, [source, shape = view.shape, axes = view.inputAxes] {
            return axes && !axes->empty() ? transpose(source.read(), *axes) : source.read().reshaped(shape);
          }};
}

}  // namespace

void resolveLayouts(GraphEditor& editor) {
  const ConstantViews views(editor.network(), editor.index());
  for (const onnx::TensorProto& tensor : editor.network().proto.graph().initializer()) {
    if (!editor.floatConstant(tensor.name()) || editor.index().isOutput(tensor.name())) continue;
    std::vector<std::string> values = {tensor.name()};
    std::optional<TensorSource> source;
    for (Nodes step; !(step = commonStep(values, views, editor)).empty();) {
      source = seenThrough(source ? *source : editor.network().sourceOf(tensor),
                           *views.find(step.front()->output(0)));
      values.clear();
      for (const onnx::NodeProto* node : step) {
        values.push_back(node->output(0));
        editor.remove(*node);
      }
    }
    if (!source) continue;
    editor.assign(tensor, *source);
    for (const std::string& value : values) {
      for (const auto& use : editor.index().uses(value))
        editor.edit(*use.node).set_input(use.input, tensor.name());
    }
  }
}

}  // namespace quantscope
