#include "core/gradient/graph_builder.h"

#include <onnx/defs/attr_proto_util.h>

#include <numeric>

#include "core/base/parse.h"

namespace quantscope {

Attribute::Attribute(const char* name, int64_t value) : proto(onnx::MakeAttribute(name, value)) {}
Attribute::Attribute(const char* name, const char* value)
    : proto(onnx::MakeAttribute(name, std::string(value))) {}
Attribute::Attribute(const char* name, const Ints& values) : proto(onnx::MakeAttribute(name, values)) {}

Operand::Operand(const Term& term) : value(term.name) {}
Operand::Operand(double number)
    : value(Tensor::of(ElementType::Float32, {}, std::vector{static_cast<float>(number)})) {}
Operand::Operand(const Ints& numbers)
    : value(Tensor::of(ElementType::Int64, {std::ssize(numbers)}, numbers)) {}

Term Term::apply(const char* op, std::vector<Operand> others, const Attributes& attributes) const {
  others.insert(others.begin(), *this);
  return graph->add(op, others, attributes);
}

Term Term::shape() const {
  return apply("Shape");
}
Term Term::shape(int64_t first, int64_t end) const {
  return apply("Shape", {}, {{"start", first}, {"end", end}});
}
Term Term::cast(ElementType type) const {
  return apply("Cast", {}, {{"to", static_cast<int64_t>(type)}});
}
Term Term::reshape(const Operand& shape) const {
  return apply("Reshape", {shape});
}
Term Term::reshapeLike(const Term& other) const {
  return apply("Reshape", {other.shape()}, {{"allowzero", 1}});
}
Term Term::transpose(const Ints& permutation) const {
  return apply("Transpose", {}, {{"perm", permutation}});
}
Term Term::slice(const Operand& start, const Operand& end, int64_t axis) const {
  return apply("Slice", {start, end, Ints{axis}});
}
Term Term::concat(std::vector<Operand> others, int64_t axis) const {
  return apply("Concat", std::move(others), {{"axis", axis}});
}
Term Term::sum(const Ints& axes) const {
  return apply("ReduceSum", {axes});
}
Term Term::mean(const Ints& axes) const {
  return apply("ReduceMean", {axes});
}

Term operator+(const Term& left, const Operand& right) {
  return left.apply("Add", {right});
}
Term operator-(const Term& left, const Operand& right) {
  return left.apply("Sub", {right});
}
Term operator*(const Term& left, const Operand& right) {
  return left.apply("Mul", {right});
}
Term operator/(const Term& left, const Operand& right) {
  return left.apply("Div", {right});
}
Term operator-(double left, const Term& right) {
  return right.graph->of(left) - right;
}
Term operator>(const Term& left, const Operand& right) {
  return left.apply("Greater", {right}).cast();
}
Term operator<(const Term& left, const Operand& right) {
  return left.apply("Less", {right}).cast();
}

Term GraphBuilder::of(const Operand& operand) {
  if (const auto* name = std::get_if<std::string>(&operand.value)) return {this, *name};
  const TensorSource source = TensorSource::of(std::get<Tensor>(operand.value));
  const auto [known, isNew] =
      written_.try_emplace(source.identity, prefix_ + std::to_string(written_.size()));
  if (isNew) network_.assign(*network_.proto.mutable_graph()->add_initializer(), known->second, source);
  return {this, known->second};
}

Term GraphBuilder::add(const char* op, const std::vector<Operand>& inputs, const Attributes& attributes,
                       int outputs) {
  onnx::NodeProto node;
  node.set_op_type(op);
  for (const Operand& input : inputs) node.add_input(of(input).name);
  for (const Attribute& attribute : attributes) *node.add_attribute() = attribute.proto;
  const auto [known, isNew] = written_.try_emplace(fingerprint(node.SerializeAsString(), outputs),
                                                   prefix_ + std::to_string(written_.size()));
  if (isNew) {
    for (int i = 1; i < outputs; ++i) node.add_output(known->second + "_" + std::to_string(i));
    node.add_output(known->second);
    *network_.proto.mutable_graph()->add_node() = std::move(node);
  }
  return {this, known->second};
}

Term GraphBuilder::range(const Term& start, const Term& end) {
  return add("Range", {start.apply("Squeeze"), end.apply("Squeeze"), of(Ints{1}).apply("Squeeze")}, {});
}

void GraphBuilder::define(const std::string& name, const Term& term) {
  *network_.proto.mutable_graph()->add_node() = makeNode("Identity", {term.name}, name);
}

Ints axesBetween(int64_t first, int64_t end) {
  Ints axes(std::max<int64_t>(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Attributes attributesOf(const onnx::NodeProto& node, std::string_view names) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (names.empty() || std::ranges::count(split(names, " "), attribute.name()) > 0)
      attributes.emplace_back(attribute);
  }
  return attributes;
}

}  // namespace quantscope
