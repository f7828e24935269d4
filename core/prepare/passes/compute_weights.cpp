#include <algorithm>

#include "core/model/constant_views.h"
#include "core/model/weight_uses.h"
#include "core/prepare/constant_values.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// Whether all that follows from the tensor flows into the slice's one output.
bool leadsOnlyInto(const std::string& tensor, const Slice& slice, const GraphEditor& editor) {
  std::unordered_set<const onnx::NodeProto*> inside;
  for (const int node : slice.nodes) inside.insert(&editor.nodes()[node]);
  std::unordered_set<const onnx::NodeProto*> passed;
  for (std::vector pending{tensor}; !pending.empty();) {
    const std::string value = std::move(pending.back());
    pending.pop_back();
    if (editor.index().isOutput(value)) return false;
    if (value == slice.outputs.front()) continue;
    for (const auto& use : editor.index().uses(value)) {
      if (!inside.contains(use.node)) return false;
      if (passed.insert(use.node).second)
        pending.insert(pending.end(), use.node->output().begin(), use.node->output().end());
    }
  }
  return true;
}

}  // namespace

void computeWeights(GraphEditor& editor) {
  const GraphIndex& index = editor.index();
  auto weights = findWeights(editor.network(), index);
  std::erase_if(weights, [](const auto& entry) { return !entry.second.computed; });
  if (weights.empty()) return;

  const ConstantViews views(editor.network(), index);
  const Slicer slicer(editor.network());
  std::vector<std::tuple<const onnx::TensorProto*, std::string, TensorSource>> results;
  for (const auto& [name, weight] : weights) {
    const std::string& operand = weight.uses.front().node->input(weight.uses.front().input);
    const ConstantView& view = *views.find(operand);
    const ElementType type = editor.portOf(operand).type;
    if (!index.constant(name) || !view.isExact || !slicer.isConstant(operand) || !isFloat(type) ||
        index.graphOf(*index.producer(operand)) != &editor.network().proto.graph())
      continue;
    const Slice slice = slicer.slice({}, {operand});
    // The result takes the place of one tensor, so it must not be made of several weights.
    const auto isOther = [&, &own = name](int initializer) {
      const std::string& other = editor.network().proto.graph().initializer(initializer).name();
      return other != own && weights.contains(other);
    };
    if (leadsOnlyInto(name, slice, editor) && std::ranges::none_of(slice.initializers, isOther))
      results.emplace_back(index.constant(name), operand, computedSource(slicer, slice, type, view.shape));
  }
  for (const auto& [tensor, operand, source] : results) {
    editor.assign(*tensor, source);
    for (const auto& use : index.uses(operand)) editor.edit(*use.node).set_input(use.input, tensor->name());
  }
}

}  // namespace quantscope
