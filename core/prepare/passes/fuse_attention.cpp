#include <algorithm>
#include <map>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

// Of batch, position, head and width.
const Shape kHeadsFirst{0, 2, 1, 3};
const Shape kPositionsLast{0, 2, 3, 1};

// What the scores are multiplied by. One that is computed from a shape is taken to be the usual one.
struct Scale {
  double factor = 1;
  bool fromShape = false;
};

// A value of batch, position and channels that is split into heads.
struct Heads {
  std::string value;
  int64_t count = 0;  // 0 if only a run can tell
};

class Fuser {
 public:
  explicit Fuser(GraphEditor& editor) : editor_(editor), index_(editor.index()) {}

  void fuseAt(const onnx::NodeProto& softmax) {
    const int64_t axis = intAttribute(softmax, "axis", -1);
    const onnx::NodeProto* mixing = after(&softmax, "MatMul");
    const onnx::NodeProto* back = after(mixing, "Transpose");
    const onnx::NodeProto* joining = after(back, "Reshape");
    if ((axis != -1 && axis != 3) || !joining || intsAttribute(*back, "perm") != kHeadsFirst ||
        sizesOf(*joining).size() != 3)
      return;

    Scale scale;
    std::string mask;
    const onnx::NodeProto* scoring = scoringBehind(softmax.input(0), scale, mask);
    if (!scoring) return;
    Scale ofValues;
    const auto query = headsBehind(scoring->input(0), kHeadsFirst, scale);
    const auto key = headsBehind(scoring->input(1), kPositionsLast, scale);
    const auto value = headsBehind(mixing->input(1), kHeadsFirst, ofValues);
    if (!query || !key || !value || ofValues.factor != 1 || ofValues.fromShape || query->count < 1 ||
        key->count != query->count || value->count != query->count)
      return;

    std::vector inputs{query->value, key->value, value->value};
    const std::string source = sourceOf(query->value);
    const bool isSelfAttention = sourceOf(key->value) == source && sourceOf(value->value) == source;
    if (!isSelfAttention) broadcastBatches(inputs, *joining);
    if (!mask.empty()) {
      // The layers of a stack share one, where the mask alone tells the lengths.
      std::string& bias = biases_[{mask, query->count, isSelfAttention ? "" : query->value}];
      if (bias.empty()) bias = biasFrom(mask, *query, *key, *joining);
      inputs.insert(inputs.end(), {"", "", bias});
    }
    onnx::NodeProto& fused = editor_.replace(*joining, "MultiHeadAttention", inputs);
    fused.set_domain(kRuntimeDomain);
    setIntAttribute(fused, "num_heads", query->count);
    if (!scale.fromShape) setFloatAttribute(fused, "scale", static_cast<float>(scale.factor));
  }

 private:
  const onnx::NodeProto* maker(const std::string& value, std::string_view op) const {
    const onnx::NodeProto* node = index_.producer(value);
    return node && isOp(*node, op) ? node : nullptr;
  }

  // The one node that reads the values of its result; exporters also ask for their shape.
  const onnx::NodeProto* after(const onnx::NodeProto* node, std::string_view op) const {
    if (!node || index_.isOutput(node->output(0))) return nullptr;
    const onnx::NodeProto* next = nullptr;
    for (const auto& use : index_.uses(node->output(0))) {
      if (isOp(*use.node, "Shape")) continue;
      if (next || index_.graphOf(*use.node) != index_.graphOf(*node)) return nullptr;
      next = use.node;
    }
    return next && isOp(*next, op) && next->input(0) == node->output(0) ? next : nullptr;
  }

  bool isRootOfSize(const std::string& value) const {
    bool rooted = false;
    for (const onnx::NodeProto* node = index_.producer(value); node && node->input_size() > 0;) {
      if (isOp(*node, "Shape")) return rooted;
      if (!isAnyOp(*node, {"Sqrt", "Div", "Reciprocal", "Cast", "Slice", "Gather", "Squeeze"})) break;
      rooted |= isOp(*node, "Sqrt");
      node = index_.producer(node->input(isOp(*node, "Div") ? 1 : 0));
    }
    return false;
  }

  // The value before the scalar factors that lead to this one.
  std::string unscaled(std::string value, Scale& scale) const {
    while (const onnx::NodeProto* node = index_.producer(value)) {
      if (!isAnyOp(*node, {"Mul", "Div"})) break;
      if (const auto number = index_.scalar(node->input(1))) {
        scale.factor *= isOp(*node, "Mul") ? *number : 1 / *number;
      } else if (isRootOfSize(node->input(1))) {
        scale.fromShape = true;
      } else {
        break;
      }
      value = node->input(0);
    }
    return value;
  }

  const onnx::NodeProto* scoringBehind(const std::string& scores, Scale& scale, std::string& mask) const {
    const onnx::NodeProto* sum = maker(scores, "Add");
    if (!sum) return maker(unscaled(scores, scale), "MatMul");
    for (const int side : {0, 1}) {
      scale = {};
      mask = sum->input(1 - side);
      if (const onnx::NodeProto* scoring = maker(unscaled(sum->input(side), scale), "MatMul")) return scoring;
    }
    return nullptr;
  }

  // A Reshape's sizes, with 0 for those that only a run can tell.
  Shape sizesOf(const onnx::NodeProto& reshape) const {
    if (!hasInput(reshape, 1)) return {};
    const onnx::NodeProto* joined = maker(reshape.input(1), "Concat");
    Shape sizes;
    for (const std::string& part : joined ? std::vector(joined->input().begin(), joined->input().end())
                                          : std::vector{reshape.input(1)}) {
      const onnx::NodeProto* raised = maker(part, "Unsqueeze");
      if (const onnx::TensorProto* known = index_.constant(raised ? raised->input(0) : part)) {
        const Tensor values = editor_.network().sourceOf(*known).read();
        std::ranges::copy(values.values<int64_t>(), std::back_inserter(sizes));
      } else {
        sizes.push_back(0);
      }
    }
    return sizes;
  }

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

  std::string add(const std::string& op, const std::vector<std::string>& inputs,
                  const onnx::NodeProto& place) {
    onnx::NodeProto node = makeNode(op, inputs, editor_.freshName(place.output(0) + "_" + op));
    if (op == "Concat") setIntAttribute(node, "axis", 0);
    std::string output = node.output(0);
    editor_.insertBefore(place, std::move(node));
    return output;
  }

  std::string list(const std::vector<int64_t>& values) {
    std::string& name = lists_[values];
    if (name.empty()) {
      name = editor_.addConstant(
          "attention_sizes", TensorSource::of(Tensor::of(ElementType::Int64, {std::ssize(values)}, values)));
    }
    return name;
  }

  std::string sizeOf(const std::string& value, int64_t axis, const onnx::NodeProto& place) {
    return add("Gather", {add("Shape", {value}, place), list({axis})}, place);
  }

  // MatMul broadcasts a batch of one, as learned queries have, and the operator does not.
  void broadcastBatches(std::vector<std::string>& operands, const onnx::NodeProto& place) {
    const std::vector<std::string> given = operands;
    for (size_t i = 0; i < given.size(); ++i) {
      const std::string& other = given[i == 0 ? 1 : 0];
      const std::string shape = add("Concat", {sizeOf(other, 0, place), list({1, 1})}, place);
      operands[i] = add("Expand", {given[i], shape}, place);
    }
  }

  // The operator broadcasts a mask over the batch, but not over positions. Over the heads, ONNX Runtime 1.17
  // to 1.19 refuse to, and 1.20 does it wrongly.
  std::string biasFrom(const std::string& mask, const Heads& query, const Heads& key,
                       const onnx::NodeProto& place) {
    const std::string shape =
        add("Concat", {list({1, query.count}), sizeOf(query.value, 1, place), sizeOf(key.value, 1, place)},
            place);
    return add("Expand", {mask, shape}, place);
  }

  GraphEditor& editor_;
  const GraphIndex& index_;
  std::map<std::tuple<std::string, int64_t, std::string>, std::string> biases_;  // by mask, heads and queries
  std::map<std::vector<int64_t>, std::string> lists_;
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
