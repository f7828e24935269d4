#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {

void formGemms(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (!isOp(node, "MatMul") || node.input_size() != 2) continue;
    const onnx::TensorProto* weight = editor.floatConstant(node.input(1));
    const auto add = constantStep(editor.successor(node), editor);
    if (!weight || weight->dims_size() != 2 || !add || !isOp(*add->node, "Add")) continue;
    const Shape shape(add->constant->dims().begin(), add->constant->dims().end());
    const Shape row = {weight->dims(1)};
    if (shape != row && shape != Shape{1, row[0]}) continue;
    if (editor.portOf(node.input(0)).shape.value_or(Shape()).size() != 2) continue;

    // Integer kernels want a bias of one axis.
    if (shape != row && editor.index().soleReader(add->constant->name())) {
      editor.assign(*add->constant,
                    TensorSource::of(editor.network().sourceOf(*add->constant).read().reshaped(row)));
    }
    editor.replace(node, "Gemm", {node.input(0), node.input(1), add->constant->name()})
        .set_output(0, add->node->output(0));
    editor.remove(*add->node);
  }
}

}  // namespace quantscope
