#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/parse.h"
#include "core/gradient/rules/rule.h"

namespace quantscope {
namespace {

Term lastAxesSwapped(const Term& matrices, int64_t rank) {
  Ints order = axesBetween(0, rank);
  std::swap(order[rank - 1], order[rank - 2]);
  return matrices.transpose(order);
}

Term matMulGradient(const Derivation& s) {
  const Shape& left = s.shapeOf(0);
  const Shape& right = s.shapeOf(1);
  // Gemm reads a weight as it lies, where a Transpose would copy it.
  if (s.input == 0 && right.size() == 2) {
    const Term rows = s.g().apply("Flatten", {}, {{"axis", -1}});
    return rows.apply("Gemm", {s.x(1)}, {{"transB", 1}}).reshapeLike(s.x());
  }
  if (s.input == 0 && right.size() == 1) return s.g().apply("Unsqueeze", {Ints{-1}}) * s.x(1);
  requireForm(left.size() > 1 && right.size() > 1);

  Shape shape = s.resultShape();
  std::ranges::copy(std::span(s.shapeOf(s.input)).last(2), shape.end() - 2);
  return s.unbroadcast(s.input == 0 ? s.g().apply("MatMul", {lastAxesSwapped(s.x(1), std::ssize(right))})
                                    : lastAxesSwapped(s.x(0), std::ssize(left)).apply("MatMul", {s.g()}),
                       shape);
}

Term gemmGradient(const Derivation& s) {
  if (s.input == 2) return s.unbroadcast(s.g()) * s.number("beta", 1);
  const int64_t turnsLeft = intAttribute(s.node, "transA", 0);
  const int64_t turnsRight = intAttribute(s.node, "transB", 0);
  const Term product = s.input == 0 ? s.g().apply("Gemm", {s.x(1)}, {{"transB", 1 - turnsRight}})
                                    : s.x(0).apply("Gemm", {s.g()}, {{"transA", 1 - turnsLeft}});
  return ((s.input == 0 ? turnsLeft : turnsRight) != 0 ? product.apply("Transpose") : product) *
         s.number("alpha", 1);
}

// The same equation, with the input and the result in each other's place.
Term einsumGradient(const Derivation& s) {
  std::string equation = stringAttribute(s.node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  requireForm(arrow != std::string::npos);
  std::vector<std::string_view> terms = split(std::string_view(equation).substr(0, arrow), ",");
  const std::string_view own = std::exchange(terms.at(s.input), std::string_view(equation).substr(arrow + 2));
  const std::string others = fmt::format("{}", fmt::join(terms, ","));
  for (const char label : own)
    requireForm(others.find(label) != std::string::npos &&
                (label == '.' || std::ranges::count(own, label) == 1));

  std::vector<Operand> inputs;
  inputs.reserve(terms.size());
  for (int i = 0; i < s.node.input_size(); ++i) inputs.emplace_back(i == s.input ? s.g() : s.x(i));
  return s.graph.add("Einsum", inputs, {{"equation", fmt::format("{}->{}", others, own).c_str()}});
}

// It is a matrix along each axis, which resizing the identity gives.
Term resizeGradient(const Derivation& s) {
  requireForm(!findAttribute(s.node, "axes") &&
              stringAttribute(s.node, "coordinate_transformation_mode", "") != "tf_crop_and_resize" &&
              stringAttribute(s.node, "keep_aspect_ratio_policy", "stretch") == "stretch");
  Term gradient = s.g();
  for (int64_t axis = 0; axis < s.rank(); ++axis) {
    if (s.shapeOf(0)[axis] == s.resultShape()[axis]) continue;
    const Term length = s.x().shape(axis, axis + 1);
    const Term identity = length.concat({length}).apply("ConstantOfShape").apply("EyeLike");
    std::vector<Operand> sizing(2);
    if (hasInput(s.node, 3)) {
      // onnx's shape inference takes sizes of an unknown length for none.
      sizing.emplace_back(length.concat({s.g().shape(axis, axis + 1)}).reshape(Ints{2}));
    } else {
      sizing.back() =
          s.graph.of(1.0).reshape(Ints{1}).concat({s.raw(2).slice(Ints{axis}, Ints{axis + 1}, 0)});
    }
    const Term matrix = identity.apply("Resize", sizing, attributesOf(s.node)).apply("Transpose");
    Ints order = axesBetween(0, s.rank());
    std::swap(order[axis], order.back());
    gradient = gradient.transpose(order).apply("MatMul", {matrix}).transpose(order);
  }
  return gradient;
}

const GradientRule kProductRules[] = {
    {"MatMul", matMulGradient, 2},
    {"Gemm", gemmGradient, 3},
    {"Einsum", einsumGradient, kEveryInput},
    {"Resize", resizeGradient},
};

}  // namespace

std::span<const GradientRule> productRules() {
  return kProductRules;
}

}  // namespace quantscope
