#include <algorithm>
#include <cmath>

#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

using AffineMaps = std::vector<AffineMap>;  // one for each output channel

// Where the channels are in a product's result, and in its weight.
struct Channels {
  int64_t count = 0;
  int axesAfter = 0;   // in the result
  int64_t stride = 1;  // in the weight
  int64_t groups = 1;  // ConvTranspose only
};

Channels channelsOf(const onnx::NodeProto& node, const Shape& weight) {
  const int kernelAxes = static_cast<int>(weight.size()) - 2;
  if (computesBy(node, Arithmetic::Convolution))
    return {weight[0], kernelAxes, elementCount(weight) / weight[0]};
  if (computesBy(node, Arithmetic::TransposedConvolution)) {
    const int64_t groups = intAttribute(node, "group", 1);
    if (groups < 1 || weight[0] % groups != 0) return {};
    return {weight[1] * groups, kernelAxes, elementCount(weight) / weight[0] / weight[1], groups};
  }
  return intAttribute(node, "transB", 0) != 0 ? Channels{weight[0], 0, weight[1]} : Channels{weight.back()};
}

class Folder {
 public:
  Folder(const onnx::NodeProto& product, const onnx::TensorProto& weight, GraphEditor& editor)
      : product_(product),
        weight_(weight),
        editor_(editor),
        channels_(channelsOf(product, {weight.dims().begin(), weight.dims().end()})) {}

  void run() {
    if (channels_.count == 0 || !editor_.successor(product_)) return;
    std::optional<AffineMaps> total = ownBias();
    if (!total) return;
    std::vector<const onnx::NodeProto*> steps;
    for (const auto* node = editor_.successor(product_); node; node = editor_.successor(*node)) {
      auto step = isOp(*node, "BatchNormalization") ? normalization(*node) : arithmetic(*node);
      if (!step) break;
      std::ranges::transform(*total, *step, step->begin(), &AffineMap::then);
      if (!std::ranges::all_of(*step, isFinite)) break;
      total = std::move(step);
      steps.push_back(node);
    }
    const bool scales =
        std::ranges::any_of(*total, [](const AffineMap& affine) { return affine.scale != 1; });
    if (steps.empty() || (!takesBias() && !scales)) return;
    if (scales) scaleWeight(*total);
    replaceSteps(steps, *total);
  }

 private:
  static bool isFinite(const AffineMap& affine) {
    return std::abs(affine.scale) < 1e12 && std::abs(affine.shift) < 1e12;
  }

  // A MatMul does not, and its result has any rank.
  bool takesBias() const { return traitsOf(product_).biasInput >= 0; }

  bool hasResultRankOf(size_t rank) const {
    if (takesBias()) return rank <= channels_.axesAfter + 2;
    return rank <= 1 || editor_.hasRankOf(product_.output(0), rank);
  }

  // A constant's value for each channel, if it varies only along its axis that has `axesAfter` after it.
  std::optional<std::vector<double>> perChannel(const std::string& name, int axesAfter) const {
    const onnx::TensorProto* constant = editor_.floatConstant(name);
    if (!constant) return std::nullopt;
    for (int axis = 0; axis < constant->dims_size(); ++axis) {
      const bool isChannels =
          axis + 1 + axesAfter == constant->dims_size() && constant->dims(axis) == channels_.count;
      if (constant->dims(axis) != 1 && !isChannels) return std::nullopt;
    }
    const Tensor stored = editor_.network().sourceOf(*constant).read();
    std::vector<double> values(stored.floats().begin(), stored.floats().end());
    values.resize(channels_.count, stored.floats().front());
    return values;
  }

  std::optional<AffineMaps> ownBias() const {
    AffineMaps result(channels_.count);
    if (!hasInput(product_, 2)) return result;
    const auto bias = perChannel(product_.input(2), 0);
    if (!bias) return std::nullopt;
    const double beta = floatAttribute(product_, "beta", 1);
    for (int64_t i = 0; i < channels_.count; ++i) result[i].shift = beta * (*bias)[i];
    return result;
  }

  std::optional<AffineMaps> arithmetic(const onnx::NodeProto& node) const {
    const auto step = constantStep(&node, editor_);
    const auto values = step ? perChannel(step->constant->name(), channels_.axesAfter) : std::nullopt;
    if (!values || !hasResultRankOf(step->constant->dims_size())) return std::nullopt;
    AffineMaps result;
    for (const double value : *values) result.push_back(step->with(value));
    return result;
  }

  std::optional<AffineMaps> normalization(const onnx::NodeProto& node) const {
    if (node.input_size() != 5 || node.output_size() != 1 || intAttribute(node, "training_mode", 0) != 0)
      return std::nullopt;
    // It works along axis 1, where a MatMul has its channels only if the result is a matrix.
    if (!takesBias() && editor_.portOf(product_.output(0)).shape.value_or(Shape()).size() != 2)
      return std::nullopt;
    const auto gain = perChannel(node.input(1), 0);
    const auto offset = perChannel(node.input(2), 0);
    const auto mean = perChannel(node.input(3), 0);
    const auto variance = perChannel(node.input(4), 0);
    if (!gain || !offset || !mean || !variance) return std::nullopt;
    const double epsilon = floatAttribute(node, "epsilon", 1e-5F);
    AffineMaps result;
    for (int64_t i = 0; i < channels_.count; ++i) {
      result.push_back(
          AffineMap{1, -(*mean)[i]}.then({(*gain)[i] / std::sqrt((*variance)[i] + epsilon), (*offset)[i]}));
    }
    return result;
  }

  // A grouped ConvTranspose repeats each group's channels for every input channel of that group.
  void scaleWeight(const AffineMaps& total) {
    const int64_t perGroup = channels_.count / channels_.groups;
    const int64_t repeats = channels_.groups > 1 ? weight_.dims(0) / channels_.groups : 1;
    std::vector<double> factors;
    for (int64_t row = 0; row < channels_.groups * repeats; ++row) {
      for (int64_t i = 0; i < perGroup; ++i) factors.push_back(total[row / repeats * perGroup + i].scale);
    }
    editor_.assign(weight_,
                   scaledWeight(editor_.network().sourceOf(weight_), std::move(factors), channels_.stride));
  }

  void replaceSteps(std::vector<const onnx::NodeProto*> steps, const AffineMaps& total) {
    onnx::NodeProto& product = editor_.edit(product_);
    product.set_output(0, steps.back()->output(0));
    std::vector<float> shifts;
    for (const AffineMap& affine : total) shifts.push_back(static_cast<float>(affine.shift));
    if (hasInput(product, 2) || std::ranges::any_of(shifts, [](float shift) { return shift != 0; })) {
      const std::string bias =
          editor_.addConstant(weight_.name() + "_bias",
                              TensorSource::of(Tensor::of(ElementType::Float32, {channels_.count}, shifts)));
      if (!takesBias()) {
        product.set_output(0, editor_.freshName(weight_.name() + "_product"));
        editor_.replace(*steps.back(), "Add", {product.output(0), bias});
        steps.pop_back();
      } else {
        *(product.input_size() > 2 ? product.mutable_input(2) : product.add_input()) = bias;
        if (findAttribute(product, "beta")) setFloatAttribute(product, "beta", 1);
      }
    }
    for (const onnx::NodeProto* step : steps) editor_.remove(*step);
  }

  const onnx::NodeProto& product_;
  const onnx::TensorProto& weight_;
  GraphEditor& editor_;
  Channels channels_;
};

}  // namespace

void foldIntoProducers(GraphEditor& editor) {
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (const onnx::TensorProto* weight = editor.ownWeight(node)) Folder(node, *weight, editor).run();
  }
}

}  // namespace quantscope
