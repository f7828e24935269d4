#include "core/gradient/rules/rule.h"

// Operators that only move values.
namespace quantscope {
namespace {

Term zerosOf(const Term& shape) {
  return shape.apply("ConstantOfShape");
}

// Adds each gradient to its place in the flat input.
Term scatteredTo(const Derivation& s, const Term& places, const Term& length) {
  return zerosOf(length).apply("ScatterElements", {places.reshape(Ints{-1}), s.g().reshape(Ints{-1})},
                               {{"reduction", "add"}});
}

// Running the operator on the places of its input's values shows where each result came from. They count
// from 1, so that 0 stands for any other source.
Term tracedGradient(const Derivation& s) {
  constexpr int64_t kExactInFloat32 = 1 << 24;
  requireForm(elementCount(s.shapeOf(s.input)) < kExactInFloat32 &&
              stringAttribute(s.node, "reduction", "none") == "none");
  const Term end = s.x().apply("Size") + Ints{1};
  std::vector<Operand> inputs;
  for (int i = 0; i < s.node.input_size(); ++i) {
    if (i == s.input) {
      inputs.emplace_back(s.graph.range(s.graph.of(Ints{1}), end).cast().reshapeLike(s.x()));
    } else {
      const bool holdsValues = hasInput(s.node, i) && isFloat(s.example.at(s.node.input(i)).type());
      inputs.emplace_back(holdsValues ? zerosOf(s.raw(i).shape()) : s.raw(i));
    }
  }
  const Term places =
      s.graph.add(s.node.op_type().c_str(), inputs, attributesOf(s.node)).cast(ElementType::Int64);
  return scatteredTo(s, places, end).slice(Ints{1}, end, 0).reshapeLike(s.x());
}

Term transposeGradient(const Derivation& s) {
  const Ints order = intsAttribute(s.node, "perm");
  if (order.empty()) return s.g().apply("Transpose");
  Ints inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse.at(order[i]) = i;
  return s.g().transpose(inverse);
}

Term concatGradient(const Derivation& s) {
  const int64_t axis = s.axis(0);
  Term start = s.graph.of(Ints{0});
  for (int i = 0; i < s.input; ++i) start = start + s.raw(i).shape(axis, axis + 1);
  return s.g().slice(start, start + s.x().shape(axis, axis + 1), axis);
}

Term splitGradient(const Derivation& s) {
  std::vector<Operand> parts;
  parts.reserve(s.gradients.size());
  for (int i = 0; i < s.node.output_size(); ++i)
    parts.emplace_back(s.gradients[i] ? *s.gradients[i] : zerosOf(s.y(i).shape()));
  return s.graph.add("Concat", parts, {{"axis", s.axis(0)}});
}

Term sliceGradient(const Derivation& s) {
  if (std::ranges::any_of(s.intsOf(4), [](int64_t step) { return step != 1; })) return tracedGradient(s);
  const Ints axes = hasInput(s.node, 3) ? s.intsOf(3) : axesBetween(0, elementCount(s.shapeOf(1)));
  const Term sizes = s.x().shape().apply("Gather", {axes});
  const Term start = s.raw(1).cast(ElementType::Int64);
  const Term fromFront = start.apply("Less", {Ints{0}}).apply("Where", {start + sizes, start});
  const Term before = fromFront.apply("Max", {Ints{0}}).apply("Min", {sizes});
  const Term after = sizes - before - s.g().shape().apply("Gather", {axes});
  // ONNX Runtime moves a Transpose through a Pad as if that had no `axes`.
  const auto onEveryAxis = [&](const Term& pads) {
    return s.graph.of(Ints(s.rank())).apply("ScatterElements", {axes, pads});
  };
  return s.g().apply("Pad", {onEveryAxis(before).concat({onEveryAxis(after)})});
}

Term padGradient(const Derivation& s) {
  if (stringAttribute(s.node, "mode", "constant") != "constant") return tracedGradient(s);
  return s.g().apply("Pad", {s.raw(1).apply("Neg"), {}, hasInput(s.node, 3) ? s.raw(3) : Operand()});
}

Term maxPoolGradient(const Derivation& s) {
  const Attributes window = attributesOf(s.node, "auto_pad ceil_mode dilations kernel_shape pads strides");
  const Term places = s.graph.add("MaxPool", {s.x()}, window, 2);
  return scatteredTo(s, places, s.x().apply("Size").reshape(Ints{1})).reshapeLike(s.x());
}

const GradientRule kMovementRules[] = {
    {"Reshape Flatten Squeeze Unsqueeze", [](const Derivation& s) { return s.g().reshapeLike(s.x()); }},
    {"Transpose", transposeGradient},
    {"Concat", concatGradient, kEveryInput},
    {"Split", splitGradient},
    {"Slice", sliceGradient},
    {"Pad", padGradient},
    {"MaxPool", maxPoolGradient},
    {"TopK",
     [](const Derivation& s) {
       return zerosOf(s.x().shape())
           .apply("ScatterElements", {s.graph[s.node.output(1)], s.g()}, {{"axis", s.axis(-1)}});
     }},
    {"Gather GatherElements GatherND Tile DepthToSpace SpaceToDepth Trilu Compress ReverseSequence",
     tracedGradient},
    {"ScatterND ScatterElements", tracedGradient, 3},
};

}  // namespace

std::span<const GradientRule> movementRules() {
  return kMovementRules;
}

}  // namespace quantscope
