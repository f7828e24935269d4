#include <numbers>

#include "core/gradient/rules/rule.h"

namespace quantscope {
namespace {

// Keeps a quotient finite at zero, where what it multiplies is zero too.
constexpr double kTinyDivisor = 1e-18;

Term bell(const Term& x) {
  return (x * x * -1.0).apply("Exp");
}

Term geluSlope(const Derivation& s) {
  const Term x = s.x();
  if (stringAttribute(s.node, "approximate", "none") == "none") {
    const Term scaled = x / std::numbers::sqrt2;
    return (scaled.apply("Erf") + 1.0) * 0.5 + scaled * bell(scaled) * std::numbers::inv_sqrtpi;
  }
  constexpr double kCubic = 0.044715;
  constexpr double kRoot = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Term squashed = (x * (x * x * kCubic + 1.0) * kRoot).apply("Tanh");
  return (squashed + 1.0 + x * (1.0 - squashed * squashed) * (x * x * (3 * kCubic) + 1.0) * kRoot) * 0.5;
}

// `above` for positive inputs, and `below` for the others.
Term bySign(const Derivation& s, double above, const Operand& below) {
  const Term positive = s.x(0) > 0.0;
  return s.g() * (positive * above + (1.0 - positive) * below);
}

Term clipGradient(const Derivation& s) {
  Term gradient = s.g();
  if (hasInput(s.node, 1)) gradient = gradient * (s.x() > s.x(1));
  return hasInput(s.node, 2) ? gradient * (s.x() < s.x(2)) : gradient;
}

Term powerGradient(const Derivation& s) {
  if (s.input == 1) return s.unbroadcast(s.g() * s.y() * s.x(0).apply("Log"));
  const Tensor& exponent = s.example.at(s.node.input(1));
  // The runtime's general power is slow.
  if (exponent.type() == ElementType::Float32 && exponent.size() == 1 && exponent.floats().front() == 2)
    return s.unbroadcast(s.g() * s.x() * 2.0);
  return s.unbroadcast(s.g() * s.x(1) * s.x().apply("Pow", {s.x(1) - 1.0}));
}

using Step = const Derivation&;

const GradientRule kElementwiseRules[] = {
    // Rounding that the model has already is passed straight through.
    {"Identity Dropout Cast CastLike QuantizeLinear DequantizeLinear", [](Step s) { return s.g(); }},
    {"Neg", [](Step s) { return s.g() * -1.0; }},
    {"Abs", [](Step s) { return s.g() * s.x().apply("Sign"); }},
    {"Exp", [](Step s) { return s.g() * s.y(); }},
    {"Log", [](Step s) { return s.g() / (s.x() + kTinyDivisor); }},
    {"Sqrt", [](Step s) { return s.g() * 0.5 / (s.y() + kTinyDivisor); }},
    {"Reciprocal", [](Step s) { return s.g() * s.y() * s.y() * -1.0; }},
    {"Sin", [](Step s) { return s.g() * s.x().apply("Cos"); }},
    {"Cos", [](Step s) { return s.g() * s.x().apply("Sin") * -1.0; }},
    {"Atan", [](Step s) { return s.g() / (s.x() * s.x() + 1.0); }},
    {"Erf", [](Step s) { return s.g() * bell(s.x()) * (2 * std::numbers::inv_sqrtpi); }},
    {"Tanh", [](Step s) { return s.g() * (1.0 - s.y() * s.y()); }},
    {"Sigmoid", [](Step s) { return s.g() * s.y() * (1.0 - s.y()); }},
    {"Softplus", [](Step s) { return s.g() * s.x().apply("Sigmoid"); }},
    {"Softsign", [](Step s) { return s.g() * (1.0 - s.y().apply("Abs")) * (1.0 - s.y().apply("Abs")); }},
    {"Relu ThresholdedRelu", [](Step s) { return s.g() * (s.y() > 0.0); }},
    {"LeakyRelu", [](Step s) { return bySign(s, 1, s.number("alpha", 0.01F)); }},
    {"Elu", [](Step s) { return bySign(s, 1, s.y() + s.number("alpha", 1)); }},
    {"Celu", [](Step s) { return bySign(s, 1, s.y() / s.number("alpha", 1) + 1.0); }},
    {"Selu",
     [](Step s) {
       const float gamma = s.number("gamma", 1.050701F);
       return bySign(s, gamma, s.y() + gamma * s.number("alpha", 1.6732632F));
     }},
    {"PRelu", [](Step s) { return bySign(s, 1, s.x(1)); }},
    {"HardSigmoid", [](Step s) { return s.g() * (s.y() > 0.0) * (s.y() < 1.0) * s.number("alpha", 0.2F); }},
    {"HardSwish",
     [](Step s) {
       return s.g() * ((s.x() > -3.0) * (s.x() < 3.0) * (s.x() / 3.0 + 0.5) + (1.0 - (s.x() < 3.0)));
     }},
    {"Mish",
     [](Step s) {
       const Term gate = s.x().apply("Softplus").apply("Tanh");
       return s.g() * (gate + s.x() * (1.0 - gate * gate) * s.x().apply("Sigmoid"));
     }},
    {"Gelu", [](Step s) { return s.g() * geluSlope(s); }},
    {"Clip", clipGradient},
    {"Expand", [](Step s) { return s.unbroadcast(s.g()); }},
    {"Add Sum", [](Step s) { return s.unbroadcast(s.g()); }, kEveryInput},
    {"Mean", [](Step s) { return s.unbroadcast(s.g()) / static_cast<double>(s.node.input_size()); },
     kEveryInput},
    {"Sub", [](Step s) { return s.input == 0 ? s.unbroadcast(s.g()) : s.unbroadcast(s.g()) * -1.0; }, 2},
    {"Mul", [](Step s) { return s.unbroadcast(s.g() * s.x(1 - s.input)); }, 2},
    {"Div",
     [](Step s) {
       return s.input == 0 ? s.unbroadcast(s.g() / s.x(1)) : s.unbroadcast(s.g() * s.y()) / s.x() * -1.0;
     },
     2},
    {"Pow", powerGradient, 2},
    {"Max Min", [](Step s) { return s.unbroadcast(s.g() * s.x().apply("Equal", {s.y()}).cast()); },
     kEveryInput},
    {"Where",
     [](Step s) { return s.unbroadcast(s.g() * (s.input == 1 ? s.raw(0) : s.raw(0).apply("Not")).cast()); },
     3},
};

}  // namespace

std::span<const GradientRule> elementwiseRules() {
  return kElementwiseRules;
}

}  // namespace quantscope
