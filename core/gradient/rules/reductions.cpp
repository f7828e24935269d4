#include "core/gradient/rules/rule.h"

// Reductions, and the normalizations that are made of them.
namespace quantscope {
namespace {

// With the result and its gradient in a shape that broadcasts over the input.
struct Reduction {
  explicit Reduction(const Derivation& s) : axes(s.intsOf(1)), x(s.x()), y(s.y()), g(s.g()) {
    requireForm(!axes.empty() || intAttribute(s.node, "noop_with_empty_axes", 0) == 0);
    if (axes.empty()) axes = axesBetween(s.node.op_type().starts_with("Global") ? 2 : 0, s.rank());
    if (intAttribute(s.node, "keepdims", 1) != 0) return;
    y = y.apply("Unsqueeze", {axes});
    g = g.apply("Unsqueeze", {axes});
  }

  Term spread(const Term& gradient) const { return gradient.apply("Expand", {x.shape()}); }

  Ints axes;
  Term x;
  Term y;
  Term g;
};

template <Term (*kGradient)(const Reduction&)>
Term reducing(const Derivation& s) {
  return kGradient(Reduction(s));
}

Term ofSum(const Reduction& r) {
  return r.spread(r.g);
}
Term ofMean(const Reduction& r) {
  return r.spread(r.g * (r.g.apply("Size").cast() / r.x.apply("Size").cast()));
}
Term ofSquares(const Reduction& r) {
  return r.x * (r.g * 2.0);
}
Term ofMagnitudes(const Reduction& r) {
  return r.x.apply("Sign") * r.g;
}
Term ofLength(const Reduction& r) {
  return r.x * (r.g / r.y.apply("Max", {1e-18}));
}
Term ofLogSumExp(const Reduction& r) {
  return (r.x - r.y).apply("Exp") * r.g;
}

// Ties share it.
Term ofExtreme(const Reduction& r) {
  const Term chosen = r.x.apply("Equal", {r.y}).cast();
  return chosen * (r.g / chosen.sum(r.axes));
}

// Of (x − mean) / deviation × gain, or without the mean.
Term normalizationGradient(const Derivation& s, const Ints& axes, const Term& gain, bool centres) {
  const auto centred = [&](const Term& values) { return centres ? values - values.mean(axes) : values; };
  const Term x = centred(s.x());
  const Term variance = (x * x).mean(axes) + s.number("epsilon", 1e-5F);
  const Term g = s.g() * gain;
  return (centred(g) - x * ((g * x).mean(axes) / variance)) / variance.apply("Sqrt");
}

// From one value for each channel, to broadcast over the input.
Term alongChannels(const Derivation& s, const Term& values) {
  Ints shape(std::max<int64_t>(s.rank() - 1, 1), 1);
  shape.front() = -1;
  return values.reshape(shape);
}

Term unitVectorGradient(const Derivation& s) {
  requireForm(intAttribute(s.node, "p", 2) == 2);
  const Ints axes{s.axis(-1)};
  return (s.g() - s.y() * (s.g() * s.y()).sum(axes)) / s.x().apply("ReduceL2", {axes}).apply("Max", {1e-18});
}

const GradientRule kReductionRules[] = {
    {"ReduceSum", reducing<ofSum>},
    {"ReduceMean GlobalAveragePool", reducing<ofMean>},
    {"ReduceMax ReduceMin GlobalMaxPool", reducing<ofExtreme>},
    {"ReduceSumSquare", reducing<ofSquares>},
    {"ReduceL1", reducing<ofMagnitudes>},
    {"ReduceL2", reducing<ofLength>},
    {"ReduceLogSumExp", reducing<ofLogSumExp>},
    {"CumSum",
     [](const Derivation& s) {
       return s.g().apply("CumSum", {s.raw(1)},
                          {{"exclusive", intAttribute(s.node, "exclusive", 0)},
                           {"reverse", 1 - intAttribute(s.node, "reverse", 0)}});
     }},
    {"Softmax", [](const Derivation& s) { return s.y() * (s.g() - (s.g() * s.y()).sum({s.axis(-1)})); }},
    {"LogSoftmax", [](const Derivation& s) { return s.g() - s.y().apply("Exp") * s.g().sum({s.axis(-1)}); }},
    {"LpNormalization", unitVectorGradient},
    {"LayerNormalization RMSNormalization SimplifiedLayerNormalization",
     [](const Derivation& s) {
       return normalizationGradient(s, axesBetween(s.axis(-1), s.rank()), s.x(1),
                                    isOp(s.node, "LayerNormalization"));
     }},
    {"InstanceNormalization",
     [](const Derivation& s) {
       return normalizationGradient(s, axesBetween(2, s.rank()), alongChannels(s, s.x(1)), true);
     }},
    {"BatchNormalization",
     [](const Derivation& s) {
       requireForm(intAttribute(s.node, "training_mode", 0) == 0);
       return s.g() * alongChannels(s, s.x(1) / (s.x(4) + s.number("epsilon", 1e-5F)).apply("Sqrt"));
     }},
};

}  // namespace

std::span<const GradientRule> reductionRules() {
  return kReductionRules;
}

}  // namespace quantscope
