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
    if (!mask.empty()) inputs.insert(inputs.end(), {"", "", biasFrom(mask, *query, *key, *joining)});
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

  // The operator broadcasts a mask over the batch and the heads, but not over positions.
  std::string biasFrom(const std::string& mask, const Heads& query, const Heads& key,
                       const onnx::NodeProto& place) {
    std::string& bias = biases_[mask];
    if (!bias.empty()) return bias;
    const auto add = [&](const std::string& op, const std::vector<std::string>& inputs) {
      onnx::NodeProto node = makeNode(op, inputs, editor_.freshName(mask + "_" + op));
      if (op == "Concat") setIntAttribute(node, "axis", 0);
      std::string output = node.output(0);
      editor_.insertBefore(place, std::move(node));
      return output;
    };
    const std::string one = editor_.addConstant(
        mask + "_one", TensorSource::of(Tensor::of(ElementType::Int64, {1}, std::vector<int64_t>{1})));
    const auto positions = [&](const Heads& heads) {
      return add("Gather", {add("Shape", {heads.value}), one});
    };
    return bias = add("Expand", {mask, add("Concat", {one, one, positions(query), positions(key)})});
  }

  GraphEditor& editor_;
  const GraphIndex& index_;
  std::map<std::string, std::string> biases_;  // by mask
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
