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

// A table that is tied to a head may be stored for the head, and transposed for its lookups. Only whole
// stored rows can be decoded as they are looked up, so the two swap places.
void storeForLookups(const onnx::TensorProto& matrix, const ConstantViews& views, GraphEditor& editor) {
  const GraphIndex& index = editor.index();
  const auto uses = index.uses(matrix.name());
  if (matrix.dims_size() != 2 || uses.size() < 2) return;
  const onnx::NodeProto& turn = *uses.front().node;
  if (!isOp(turn, "Transpose") || intsAttribute(turn, "perm") != Shape{1, 0}) return;
  const std::string& table = turn.output(0);
  const auto looksUp = [](const GraphIndex::Use& use) {
    return computesBy(*use.node, Arithmetic::Lookup) && use.input == 0;
  };
  const auto multiplies = [](const GraphIndex::Use& use) {
    return isOp(*use.node, "MatMul") && use.input == 1;
  };
  if (index.isOutput(table) || !views.find(table) || index.graphOf(turn) != &editor.network().proto.graph() ||
      !std::ranges::all_of(index.uses(table), looksUp) || !std::ranges::all_of(uses.subspan(1), multiplies))
    return;
  editor.assign(matrix, seenThrough(editor.network().sourceOf(matrix), *views.find(table)));
  for (const auto& use : index.uses(table)) editor.edit(*use.node).set_input(0, matrix.name());
  const std::string head = editor.freshName(matrix.name() + "_transposed");
  for (const auto& use : uses.subspan(1)) editor.edit(*use.node).set_input(1, head);
  onnx::NodeProto turnBack = turn;
  turnBack.set_output(0, head);
  editor.insertBefore(turn, std::move(turnBack));
  editor.remove(turn);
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
    if (!source) {
      storeForLookups(tensor, views, editor);
      continue;
    }
    editor.assign(tensor, *source);
    for (const std::string& value : values) {
      for (const auto& use : editor.index().uses(value))
        editor.edit(*use.node).set_input(use.input, tensor.name());
    }
  }
}

}  // namespace quantscope
