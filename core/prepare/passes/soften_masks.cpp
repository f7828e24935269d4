#include <algorithm>
#include <ranges>

#include "core/model/weight_uses.h"
#include "core/prepare/fold.h"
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

bool holdsMask(const Tensor& values) {
  return values.type() == ElementType::Float32 &&
         std::ranges::any_of(values.floats(), [](float value) { return value < kMildestMask; });
}

// Those that are built from such numbers, and from no weight.
std::unordered_set<std::string> unboundedMasks(const GraphEditor& editor,
                                               const std::unordered_set<std::string>& afterWeights) {
  const Network& network = editor.network();
  const auto weights = findWeights(network, editor.index());
  std::unordered_set<std::string> masks;
  for (const onnx::TensorProto& constant : network.proto.graph().initializer()) {
    if (editor.floatConstant(constant.name()) && !weights.contains(constant.name()) &&
        holdsMask(network.sourceOf(constant).read()))
      masks.insert(constant.name());
  }
  for (const onnx::NodeProto& node : editor.nodes()) {
    const onnx::AttributeProto* fill = isOp(node, "ConstantOfShape") ? findAttribute(node, "value") : nullptr;
    const bool readsOne =
        std::ranges::any_of(node.input(), [&](const auto& input) { return masks.contains(input); });
    const bool keepsValues = !traitsOf(node).yieldsBooleans && !isAnyOp(node, {"Shape", "Size"}) &&
                             intAttribute(node, "to", onnx::TensorProto::FLOAT) == onnx::TensorProto::FLOAT;
    if (fill ? holdsMask(tensorFromProto(fill->t()))
             : readsOne && keepsValues && !afterWeights.contains(node.output(0)))
      masks.insert(node.output(0));
  }
  return masks;
}

}  // namespace

void boundMasks(GraphEditor& editor) {
  constexpr int kAttentionBias = 5;
  const std::unordered_set<std::string> afterWeights = valuesAfterWeights(editor.network(), editor.index());
  const std::unordered_set<std::string> masks = unboundedMasks(editor, afterWeights);
  const std::unordered_set<std::string> scores = scoresAndMasks(editor);
  std::unordered_map<std::string, std::string> bounded;
  std::string floor;
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (node.output().empty() || !afterWeights.contains(node.output(0))) continue;
    const bool masksScores = isAnyOp(node, {"Add", "Where", "Max"}) && scores.contains(node.output(0));
    for (int i = 0; i < node.input_size(); ++i) {
      const std::string& mask = node.input(i);
      const bool isApplied = masksScores || (node.op_type() == "MultiHeadAttention" && i == kAttentionBias);
      if (!masks.contains(mask) || !isApplied) continue;
      if (floor.empty())
        floor = editor.addConstant(
            kMaskFloor, TensorSource::of(Tensor::of(ElementType::Float32, {}, std::vector{kMildestMask})));
      if (!bounded.contains(mask))
        editor.insertBefore(
            node, makeNode("Max", {mask, floor}, bounded[mask] = editor.freshName(mask + "_bounded")));
      editor.edit(node).set_input(i, bounded[mask]);
    }
  }
}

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
