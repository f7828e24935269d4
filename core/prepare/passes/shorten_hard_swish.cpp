#include <cmath>

#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// HardSigmoid's default offset, 0.5, is the one wanted.
void setSlope(onnx::NodeProto& hardSigmoid) {
  setFloatAttribute(hardSigmoid, "alpha", 1.0F / 6);
}

bool clipsFromZeroToSix(const onnx::NodeProto* node, const GraphIndex& index) {
  if (!node || !isOp(*node, "Clip")) return false;
  const auto bound = [&](int input, std::string_view attribute) {
    return hasInput(*node, input) ? index.scalar(node->input(input)) : floatAttribute(*node, attribute, -1);
  };
  return bound(1, "min") == 0 && bound(2, "max") == 6;
}

bool dividesBySix(const onnx::NodeProto* node, GraphEditor& editor) {
  const auto step = scalarStep(node, editor);
  return step && step->affine.shift == 0 && std::abs(step->affine.scale * 6 - 1) < 1e-6;
}

void writeAsProduct(const onnx::NodeProto& last, const std::string& factor, const std::string& x,
                    GraphEditor& editor) {
  onnx::NodeProto gate = makeNode("HardSigmoid", {x}, editor.freshName(last.output(0) + "_gate"));
  setSlope(gate);
  editor.replace(last, "Mul", {factor, gate.output(0)});
  editor.insertBefore(last, std::move(gate));
}

// The nodes before the one that is replaced lose their readers, and go with the commit.
void shortenFrom(const onnx::NodeProto& add, GraphEditor& editor) {
  const onnx::NodeProto* clip = editor.successor(add);
  if (!clipsFromZeroToSix(clip, editor.index())) return;
  const auto step = scalarStep(&add, editor);
  const onnx::NodeProto* next = editor.successor(*clip);
  if (!step || step->affine != AffineMap{1, 3} || !next) return;
  if (dividesBySix(next, editor)) {
    setSlope(editor.replace(*next, "HardSigmoid", {step->value}));
  } else if (isOp(*next, "Mul") && next->input_size() == 2 && dividesBySix(editor.successor(*next), editor)) {
    writeAsProduct(*editor.successor(*next), next->input(next->input(0) == clip->output(0) ? 1 : 0),
                   step->value, editor);
  }
}

}  // namespace

void shortenHardSwish(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "Add")) shortenFrom(node, editor);
    if (isOp(node, "HardSwish") && hasInput(node, 0) && node.output_size() == 1) {
      const std::string& x = node.input(0);
      if (editor.portOf(x).type == ElementType::Float32) writeAsProduct(node, x, x, editor);
    }
  }
}

}  // namespace quantscope
