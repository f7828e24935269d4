#include <algorithm>
#include <map>

#include "core/prepare/passes/attention_pattern.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

using Scale = AttentionPattern::Scale;

const Shape kPositionsLast{0, 2, 3, 1};

// A value of batch, position and channels that is split into heads.
struct Heads {
  std::string value;
  int64_t count = 0;  // 0 if only a run can tell
};

class Fuser : AttentionEditor {
 public:
  using AttentionEditor::AttentionEditor;

  void fuseAt(const onnx::NodeProto& softmax) {
    const std::optional<AttentionPattern> pattern = patternAt(softmax);
    if (!pattern) return;
    auto [scoring, mixing, joining, scale, mask, zeroesNans] = *pattern;
    Scale ofValues;
    const auto query = headsBehind(scoring->input(0), kHeadsFirst, scale);
    const auto key = headsBehind(scoring->input(1), kPositionsLast, scale);
    const auto value = headsBehind(mixing->input(1), kHeadsFirst, ofValues);
    if (!query || !key || !value || ofValues.factor != 1 || ofValues.fromShape || query->count < 1 ||
        key->count != query->count || value->count != query->count)
      return;

    placeBefore(*joining);
    std::vector inputs{query->value, key->value, value->value};
    const std::string source = sourceOf(query->value);
    const bool isSelfAttention = sourceOf(key->value) == source && sourceOf(value->value) == source;
    if (!isSelfAttention) broadcastBatches(inputs);
    if (!mask.empty()) {
      // The layers of a stack share one, where the mask alone tells the lengths.
      std::string& bias = biases_[{mask, query->count, isSelfAttention ? "" : query->value}];
      if (bias.empty()) bias = biasFrom(zeroesNans ? finite(mask) : mask, *query, *key);
      inputs.insert(inputs.end(), {"", "", bias});
    }
    onnx::NodeProto& fused = editor_.replace(*joining, "MultiHeadAttention", inputs);
    fused.set_domain(kRuntimeDomain);
    setIntAttribute(fused, "num_heads", query->count);
    if (!scale.fromShape) setFloatAttribute(fused, "scale", static_cast<float>(scale.factor));
  }

 private:
  std::optional<Heads> headsBehind(std::string value, Shape order, Scale& scale) {
    // `order` follows which of the split axes each axis of the value has to be.
    while (const onnx::NodeProto* turn = maker(value = unscaled(value, scale), "Transpose")) {
      const Shape permutation = intsAttribute(*turn, "perm");
      if (!std::ranges::is_permutation(permutation, order)) return std::nullopt;
      const Shape later = order;
      for (size_t axis = 0; axis < later.size(); ++axis) order[permutation[axis]] = later[axis];
      value = turn->input(0);
    }
    const onnx::NodeProto* splitting = maker(value, "Reshape");
    const Shape sizes = splitting ? sizesOf(*splitting) : Shape();
    if (sizes.size() != 4 || !std::ranges::is_sorted(order)) return std::nullopt;
    const Port& port = editor_.portOf(splitting->input(0));
    if (port.type != ElementType::Float32 || port.shape.value_or(Shape(3)).size() != 3) return std::nullopt;
    const int64_t channels = port.shape ? port.shape->back() : -1;
    return Heads{splitting->input(0), sizes[2] > 0 ? sizes[2] : sizes[3] > 0 ? channels / sizes[3] : 0};
  }

  // The value that this one is a projection of, and whose batch and length it has.
  std::string sourceOf(std::string value) const {
    while (const onnx::NodeProto* node = index_.producer(value)) {
      const auto isConstant = [&](int input, int mostAxes) {
        const onnx::TensorProto* constant = index_.constant(node->input(input));
        return constant && constant->dims_size() <= mostAxes;
      };
      if (isAnyOp(*node, {"Add", "Mul"}) && isConstant(0, 1)) {
        value = node->input(1);
      } else if ((isAnyOp(*node, {"Add", "Mul", "Div"}) && isConstant(1, 1)) ||
                 (isOp(*node, "MatMul") && isConstant(1, 2)) ||
                 (isOp(*node, "Split") && (intAttribute(*node, "axis", 0) + 3) % 3 == 2)) {
        value = node->input(0);
      } else {
        break;
      }
    }
    return value;
  }

  // MatMul broadcasts a batch of one, as learned queries have, and the operator does not.
  void broadcastBatches(std::vector<std::string>& operands) {
    const std::vector<std::string> given = operands;
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& other = given[i == 0 ? 1 : 0];
      operands[i] = add("Expand", {given[i], add("Concat", {sizeOf(other, 0), list({1, 1})})});
    }
  }

  // The operator broadcasts a mask over the batch, but not over positions. Over the heads, ONNX Runtime 1.17
  // to 1.19 refuse to, and 1.20 does it wrongly.
  std::string biasFrom(const std::string& mask, const Heads& query, const Heads& key) {
    return add("Expand",
               {mask, add("Concat", {list({1, query.count}), sizeOf(query.value, 1), sizeOf(key.value, 1)})});
  }
  std::map<std::tuple<std::string, int64_t, std::string>, std::string> biases_;  // by mask, heads and queries
};

}  // namespace

void fuseAttention(GraphEditor& editor) {
  constexpr int kExpandOpset = 8;
  if (editor.network().opset() < kExpandOpset) return;
  Fuser fuser(editor);
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "Softmax")) fuser.fuseAt(node);
  }
}

}  // namespace quantscope
