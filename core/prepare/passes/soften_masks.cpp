#include <algorithm>
#include <ranges>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

constexpr float kMildestMask = -1e4F;  // BERT's
// A score that lies this far under the greatest has no weight in float32, and 16 bits span it in fine steps.
constexpr float kSoftMask = -128;

// The values that reach nothing but a Softmax, through operators that only build and apply a mask.
std::unordered_set<std::string> scoresAndMasks(const GraphEditor& editor) {
  std::unordered_set<std::string> found;
  const auto passesOn = [&](const GraphIndex::Use& use) {
    const onnx::NodeProto& node = *use.node;
    const bool builds =
        traitsOf(node).rearranges || isAnyOp(node, {"Add", "Mul", "Where", "Max", "Cast", "Expand"});
    // A copy that is cast to booleans only tells where the mask is.
    const bool locates = isOp(node, "Cast") && intAttribute(node, "to", 0) == onnx::TensorProto::BOOL;
    return isOp(node, "Softmax") || locates || (builds && found.contains(node.output(0)));
  };
  for (const onnx::NodeProto& node : editor.nodes() | std::views::reverse) {
    for (const std::string& input : node.input()) {
      if (!editor.index().isOutput(input) && std::ranges::all_of(editor.index().uses(input), passesOn))
        found.insert(input);
    }
  }
  return found;
}

}  // namespace

void softenMasks(GraphEditor& editor) {
  const std::unordered_set<std::string> candidates = scoresAndMasks(editor);
  for (const onnx::TensorProto& constant : editor.network().proto.graph().initializer()) {
    if (!candidates.contains(constant.name()) || !editor.floatConstant(constant.name())) continue;
    const Tensor stored = editor.network().sourceOf(constant).read();
    const auto masks = [](float value) { return value <= kMildestMask; };
    if (std::ranges::none_of(stored.floats(), masks)) continue;
    Tensor soft(ElementType::Float32, stored.shape());
    std::ranges::replace_copy_if(stored.floats(), soft.fill<float>().begin(), masks, kSoftMask);
    editor.assign(constant, TensorSource::of(soft));
  }
}

}  // namespace quantscope
