#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// The value that the node passes on unchanged; empty if it computes something.
std::string passedValue(const onnx::NodeProto& node, GraphEditor& editor) {
  if (node.output_size() != 1 || !hasInput(node, 0)) return {};
  if (isOp(node, "Identity") || (isOp(node, "Dropout") && !hasInput(node, 2))) return node.input(0);
  const auto step = scalarStep(&node, editor);
  return step && step->affine == AffineMap() ? step->value : std::string();
}

}  // namespace

void dropIdentities(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    const std::string value = passedValue(node, editor);
    if (value.empty() || editor.index().isOutput(node.output(0))) continue;
    for (const auto& use : editor.index().uses(node.output(0)))
      editor.edit(*use.node).set_input(use.input, value);
    editor.remove(node);
  }
}

}  // namespace quantscope
