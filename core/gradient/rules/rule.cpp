#include "core/gradient/rules/rule.h"

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

Term asFloat32(const Derivation& step, const std::string& value) {
  return step.example.at(value).type() == ElementType::Float32 ? step.graph[value] : step.graph[value].cast();
}

}  // namespace

Term Derivation::x(int index) const {
  return asFloat32(*this, node.input(index));
}
Term Derivation::y(int index) const {
  return asFloat32(*this, node.output(index));
}

Term Derivation::g() const {
  requireForm(gradients.front().has_value());
  return *gradients.front();
}

int64_t Derivation::axis(int64_t fallback) const {
  const int64_t given = intAttribute(node, "axis", fallback);
  return given < 0 ? given + rank() : given;
}

Ints Derivation::intsOf(int index) const {
  if (!hasInput(node, index)) return {};
  const Tensor values = convert(example.at(node.input(index)), ElementType::Int64);
  return {values.values<int64_t>().begin(), values.values<int64_t>().end()};
}

Term Derivation::unbroadcast(const Term& gradient, const Shape& from) const {
  const Shape& own = shapeOf(input);
  if (own == from) return gradient;
  const int64_t added = std::ssize(from) - rank();
  Ints axes = axesBetween(0, added);
  for (int64_t i = 0; i < rank(); ++i) {
    if (own[i] == 1 && from[added + i] != 1) axes.push_back(added + i);
  }
  return added > 0 ? gradient.sum(axes).apply("Squeeze", {axesBetween(0, added)}) : gradient.sum(axes);
}

void requireForm(bool holds) {
  if (!holds) throw Error("No rule covers this form of the operator.");
}

Term gradientBy(const Derivation& step) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const GradientRule*> byName;
    for (const auto rules : {elementwiseRules, movementRules, reductionRules, productRules, windowRules}) {
      for (const GradientRule& rule : rules()) {
        for (const std::string_view op : split(rule.ops, " ")) byName[op] = &rule;
      }
    }
    return byName;
  }();
  const auto rule = kByName.find(step.node.op_type());
  requireForm(rule != kByName.end() && isOp(step.node, rule->first) && step.input < rule->second->inputs);
  return rule->second->gradient(step);
}

}  // namespace quantscope
