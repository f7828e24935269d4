#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// A constant that others read too, or an activation, gets a Mul.
void scaleInput(const onnx::NodeProto& gemm, int input, float factor, GraphEditor& editor) {
  const std::string& value = gemm.input(input);
  const onnx::TensorProto* constant = editor.floatConstant(value);
  if (constant && editor.index().soleReader(value)) {
    editor.assign(*constant, scaledWeight(editor.network().sourceOf(*constant), {factor}, 1));
    return;
  }
  const std::string scaled = editor.freshName(value + "_scaled");
  editor.insertBefore(
      gemm, makeNode("Mul", {value, editor.addConstant(value + "_factor", scalarSource(factor))}, scaled));
  editor.edit(gemm).set_input(input, scaled);
}

}  // namespace

void foldGemmFactors(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (!isOp(node, "Gemm") || !hasInput(node, 1)) continue;
    const int weight = editor.floatConstant(node.input(1)) ? 1 : 0;
    if (!editor.floatConstant(node.input(weight))) continue;
    if (const float alpha = floatAttribute(node, "alpha", 1); alpha != 1) {
      scaleInput(node, editor.index().soleReader(node.input(weight)) ? weight : 1 - weight, alpha, editor);
      setFloatAttribute(editor.edit(node), "alpha", 1);
    }
    // With a beta of 0 the addend is not read, so it may hold anything.
    if (const float beta = floatAttribute(node, "beta", 1); beta != 1) {
      if (beta == 0 && node.input_size() > 2 && editor.network().opset() >= 11) {
        editor.edit(node).mutable_input()->RemoveLast();
      } else if (hasInput(node, 2)) {
        scaleInput(node, 2, beta, editor);
      }
      setFloatAttribute(editor.edit(node), "beta", 1);
    }
  }
}

}  // namespace quantscope
