#pragma once

#include <optional>
#include <span>

#include "core/gradient/graph_builder.h"

namespace quantscope {

// Every value of a graph on one sample. Only short tensors keep their values.
using Example = std::unordered_map<std::string, Tensor>;

// A node, the gradients of its outputs, and the input whose gradient is wanted. Ranks and axes may be read
// off the example, but sizes differ from sample to sample, and are computed in the graph.
struct Derivation {
  // All three as float32.
  Term x() const { return x(input); }
  Term x(int index) const;
  Term y(int index = 0) const;
  Term raw(int index) const { return graph[node.input(index)]; }
  Term g() const;  // of the first output

  const Shape& shapeOf(int index) const { return example.at(node.input(index)).shape(); }
  const Shape& resultShape() const { return example.at(node.output(0)).shape(); }
  int64_t rank() const { return std::ssize(shapeOf(input)); }
  int64_t axis(int64_t fallback) const;  // the attribute, counted from the front
  Ints intsOf(int index) const;          // empty for an absent input
  float number(std::string_view attribute, float fallback) const {
    return floatAttribute(node, attribute, fallback);
  }

  // Sums a gradient of the example's shape `from` over the axes along which the input was broadcast.
  Term unbroadcast(const Term& gradient, const Shape& from) const;
  Term unbroadcast(const Term& gradient) const { return unbroadcast(gradient, resultShape()); }

  GraphBuilder& graph;
  const Example& example;
  const onnx::NodeProto& node;
  std::span<const std::optional<Term>> gradients;
  int input = 0;
};

// The vector-Jacobian product of some operators.
struct GradientRule {
  std::string_view ops;                      // with spaces between them
  Term (*gradient)(const Derivation& step);  // throws Error for a form that it does not cover
  int inputs = 1;                            // so many, from the first, have one
};

inline constexpr int kEveryInput = INT32_MAX;

// Each in a file of its own.
std::span<const GradientRule> elementwiseRules();
std::span<const GradientRule> movementRules();
std::span<const GradientRule> reductionRules();
std::span<const GradientRule> productRules();
std::span<const GradientRule> windowRules();

Term gradientBy(const Derivation& step);  // throws Error where no rule applies
void requireForm(bool holds);             // throws Error

}  // namespace quantscope
