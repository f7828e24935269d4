#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/prepare/passes/graph_editor.h"

namespace quantscope {

// x * scale + shift.
struct AffineMap {
  double scale = 1;
  double shift = 0;

  AffineMap then(const AffineMap& next) const {
    return {scale * next.scale, shift * next.scale + next.shift};
  }
  bool operator==(const AffineMap&) const = default;
};

// A Mul, Div, Add or Sub of a value and a float32 constant.
struct ConstantStep {
  const onnx::NodeProto* node;
  int input;  // that of the value
  const onnx::TensorProto* constant;

  const std::string& value() const { return node->input(input); }
  AffineMap with(double constantElement) const;
};

std::optional<ConstantStep> constantStep(const onnx::NodeProto* node, const GraphEditor& editor);

struct ScalarStep {
  std::string value;
  AffineMap affine;
};

// A step whose constant is one moderate number and does not add axes to the value.
std::optional<ScalarStep> scalarStep(const onnx::NodeProto* node, GraphEditor& editor);

// False for masks and rounding tricks, whose results depend on the order of their steps.
bool isModerate(const AffineMap& affine);

TensorSource scalarSource(double value);

// Element i of the result is the weight's times factors[i / stride % factors.size()].
TensorSource scaledWeight(const TensorSource& weight, std::vector<double> factors, int64_t stride);

}  // namespace quantscope
