#include "core/prepare/passes/attention_pattern.h"

#include <algorithm>

namespace quantscope {

std::optional<AttentionPattern> AttentionEditor::patternAt(const onnx::NodeProto& softmax) const {
  const int64_t axis = intAttribute(softmax, "axis", -1);
  const onnx::NodeProto* guard = nanGuardAfter(softmax);
  const onnx::NodeProto* shares = guard ? guard : &softmax;
  while (const onnx::NodeProto* cast = after(shares, "Cast")) shares = cast;
  AttentionPattern found{.mixing = after(shares, "MatMul"), .zeroesNans = guard != nullptr};
  const onnx::NodeProto* back = after(found.mixing, "Transpose");
  found.joining = after(back, "Reshape");
  if ((axis != -1 && axis != 3) || !found.joining || intsAttribute(*back, "perm") != kHeadsFirst ||
      sizesOf(*found.joining).size() != 3)
    return std::nullopt;

  const onnx::NodeProto* sum = maker(softmax.input(0), "Add");
  if (!sum) found.scoring = maker(unscaled(softmax.input(0), found.scale), "MatMul");
  for (int side = 0; sum && side < 2 && !found.scoring; ++side) {
    found.scale = {};
    found.mask = sum->input(1 - side);
    found.scoring = maker(unscaled(sum->input(side), found.scale), "MatMul");
  }
  return found.scoring ? std::optional(found) : std::nullopt;
}

const onnx::NodeProto* AttentionEditor::maker(const std::string& value, std::string_view op) const {
  const onnx::NodeProto* node = index_.producer(value);
  return node && isOp(*node, op) ? node : nullptr;
}

// Those that read the values of its result; exporters also ask for their shape. None if it leaves the graph.
std::vector<const onnx::NodeProto*> AttentionEditor::readersOf(const onnx::NodeProto& node) const {
  if (index_.isOutput(node.output(0))) return {};
  std::vector<const onnx::NodeProto*> readers;
  for (const auto& use : index_.uses(node.output(0))) {
    if (isOp(*use.node, "Shape")) continue;
    if (index_.graphOf(*use.node) != index_.graphOf(node)) return {};
    readers.push_back(use.node);
  }
  return readers;
}

const onnx::NodeProto* AttentionEditor::after(const onnx::NodeProto* node, std::string_view op) const {
  if (!node) return nullptr;
  const std::vector<const onnx::NodeProto*> readers = readersOf(*node);
  return readers.size() == 1 && isOp(*readers[0], op) && readers[0]->input(0) == node->output(0) ? readers[0]
                                                                                                 : nullptr;
}

// Where(IsNaN(x), 0, x).
const onnx::NodeProto* AttentionEditor::nanGuardAfter(const onnx::NodeProto& softmax) const {
  const std::vector<const onnx::NodeProto*> readers = readersOf(softmax);
  const bool guards = readers.size() == 2 && isOp(*readers[0], "IsNaN") &&
                      after(readers[0], "Where") == readers[1] && index_.scalar(readers[1]->input(1)) == 0;
  return guards ? readers[1] : nullptr;
}

bool AttentionEditor::isRootOfSize(const std::string& value) const {
  bool rooted = false;
  for (const onnx::NodeProto* node = index_.producer(value); node && node->input_size() > 0;) {
    if (isOp(*node, "Shape")) return rooted;
    if (!isAnyOp(*node, {"Sqrt", "Div", "Reciprocal", "Cast", "Slice", "Gather", "Squeeze"})) break;
    rooted |= isOp(*node, "Sqrt");
    node = index_.producer(node->input(isOp(*node, "Div") ? 1 : 0));
  }
  return false;
}

std::string AttentionEditor::unscaled(std::string value, AttentionPattern::Scale& scale) const {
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

Shape AttentionEditor::sizesOf(const onnx::NodeProto& reshape) const {
  if (!hasInput(reshape, 1)) return {};
  const onnx::NodeProto* joined = maker(reshape.input(1), "Concat");
  Shape sizes;
  for (const std::string& part :
       joined ? std::vector(joined->input().begin(), joined->input().end()) : std::vector{reshape.input(1)}) {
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

std::string AttentionEditor::append(onnx::NodeProto node) {
  std::string output = node.output(0);
  editor_.insertBefore(*place_, std::move(node));
  return output;
}

onnx::NodeProto AttentionEditor::nodeOf(const std::string& op, const std::vector<std::string>& inputs) {
  return makeNode(op, inputs, editor_.freshName(place_->output(0) + "_" + op));
}

std::string AttentionEditor::add(const std::string& op, const std::vector<std::string>& inputs) {
  onnx::NodeProto node = nodeOf(op, inputs);
  if (op == "Concat") setIntAttribute(node, "axis", 0);
  return append(std::move(node));
}

std::string AttentionEditor::transposed(const std::string& value, const Shape& permutation) {
  onnx::NodeProto node = nodeOf("Transpose", {value});
  setIntsAttribute(node, "perm", permutation);
  return append(std::move(node));
}

std::string AttentionEditor::list(const std::vector<int64_t>& values) {
  std::string& name = lists_[values];
  if (name.empty()) {
    name = editor_.addConstant(
        "attention_sizes", TensorSource::of(Tensor::of(ElementType::Int64, {std::ssize(values)}, values)));
  }
  return name;
}

std::string AttentionEditor::sizeOf(const std::string& value, int64_t axis) {
  return add("Gather", {add("Shape", {value}), list({axis})});
}

std::string AttentionEditor::finite(const std::string& mask) {
  constexpr float kShutOut = -1e30F;
  const Tensor least = Tensor::of(ElementType::Float32, {}, std::vector{kShutOut});
  return add("Max", {mask, editor_.addConstant("attention_floor", TensorSource::of(least))});
}

}  // namespace quantscope
