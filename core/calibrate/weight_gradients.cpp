#include "core/calibrate/weight_gradients.h"

#include <cblas.h>

#include <numeric>

#include "core/calibrate/hessian.h"
#include "core/calibrate/unfold.h"
#include "core/formats/convert.h"
#include "core/model/graph.h"

namespace quantscope {
namespace {

// Adds each value's square to `sums`, and returns their total.
float addSquares(const float* __restrict values, float* __restrict sums, int64_t count) {
  constexpr int64_t kRun = 16;  // a fixed length, which the compiler puts on vectors
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    for (int64_t lane = 0; lane < kRun; ++lane) sums[i + lane] += values[i + lane] * values[i + lane];
  }
  for (; i < count; ++i) sums[i] += values[i] * values[i];
  return cblas_sdot(count, values, 1, values, 1);
}

// result = leftᵀ × right, for [rows, height] of row stride `stride`, and [rows, width].
void multiplyTransposed(const float* left, int64_t stride, int64_t height, const float* right, int64_t width,
                        int64_t rows, float* result) {
  useOneBlasThread();
  cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, height, width, rows, 1, left, stride, right, width, 0,
              result, width);
}

}  // namespace

WeightGains gainsOfProduct(const Tensor& inputs, const Tensor& gradients) {
  constexpr int64_t kStrip = 256;
  const int64_t groups = inputs.shape()[0];
  const int64_t rows = inputs.shape()[1];
  const int64_t width = inputs.shape()[2];
  const int64_t channels = gradients.shape()[2];
  const int64_t inGroup = channels / groups;
  WeightGains gains{std::vector<double>(channels)};
  std::vector<float> ofInputs(groups * width);
  Tensor strip(ElementType::Float32, {std::min(kStrip, inGroup), width});
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t first = group * inGroup, end = first + inGroup; first < end; first += kStrip) {
      const int64_t count = std::min(kStrip, end - first);
      multiplyTransposed(&gradients.floats()[first], channels, count, &inputs.floats()[group * rows * width],
                         width, rows, strip.fill<float>().data());
      for (int64_t i = 0; i < count; ++i)
        gains.channels[first + i] = addSquares(&strip.floats()[i * width], &ofInputs[group * width], width);
    }
  }
  gains.inputs.assign(ofInputs.begin(), ofInputs.end());
  return gains;
}

// It is the gradient of a convolution from the result to the input, with the same weights.
WeightGains gainsOfTransposedConvolution(const Tensor& input, const Tensor& gradient,
                                         const PreparedLayer& layer, const Product& product) {
  onnx::NodeProto convolution = *product.node;
  convolution.set_op_type("Conv");
  Product reversed = product;
  reversed.node = &convolution;
  const Tensor windows = unfold(gradient, reversed, layer.values.shape, INT32_MAX, 0);
  const Tensor rows = resultRows(input, product, INT32_MAX, 0);
  const int64_t count = rows.shape()[1];
  if (windows.shape()[1] != count) return {{NAN}};

  Tensor whole(ElementType::Float32, layer.values.shape);
  const int64_t height = layer.values.shape[0] / product.groups;
  const int64_t width = windows.shape()[2];
  for (int64_t group = 0; group < product.groups; ++group)
    multiplyTransposed(&rows.floats()[group * height], rows.shape()[2], height,
                       &windows.floats()[group * count * width], width, count,
                       &whole.fill<float>()[group * height * width]);
  return gainsOfWeights(whole, layer.layout);
}

WeightGains gainsOfLookup(const Tensor& indices, const Tensor& gradient, const ChannelLayout& layout) {
  const int64_t width = layout.outer * layout.inner;
  const Tensor places = convert(indices, ElementType::Int64);
  std::map<int64_t, std::vector<float>> rows;
  const float* from = gradient.floats().data();
  for (const int64_t place : places.values<int64_t>()) {
    for (float& sum : rows.try_emplace((place + layout.channels) % layout.channels, width).first->second)
      sum += *from++;
  }
  WeightGains gains{std::vector<double>(layout.channels)};
  std::vector<float> ofInputs(width);
  for (const auto& [channel, row] : rows)
    gains.channels[channel] = addSquares(row.data(), ofInputs.data(), width);
  gains.inputs.assign(ofInputs.begin(), ofInputs.end());
  return gains;
}

WeightGains gainsOfWeights(const Tensor& gradient, const ChannelLayout& layout) {
  const auto [outer, channels, inner] = layout;
  WeightGains gains{std::vector<double>(channels), std::vector<double>(outer * inner)};
  const float* value = gradient.floats().data();
  for (int64_t run = 0; run < outer * channels; ++run) {
    for (int64_t i = 0; i < inner; ++i, ++value) {
      gains.channels[run % channels] += *value * *value;
      gains.inputs[run / channels * inner + i] += *value * *value;
    }
  }
  return gains;
}

std::vector<double> gptqPivots(std::span<const std::pair<Tensor, std::vector<float>>> inputs, bool hasBias) {
  const int64_t groups = inputs.front().first.shape()[0];
  const int64_t width = inputs.front().first.shape()[2];
  std::vector<float> shares;
  for (const auto& [rows, gains] : inputs) shares.insert(shares.end(), gains.begin(), gains.end());
  const double mean = std::reduce(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
  for (float& share : shares) share = shareOfRow(share, mean);

  std::vector<double> pivots(groups * width);
  for (int64_t group = 0; group < groups; ++group) {
    Tensor all(ElementType::Float32, {std::ssize(shares), width});
    auto next = all.fill<float>().begin();
    for (const auto& [rows, gains] : inputs)
      next =
          std::ranges::copy(rows.floats().subspan(group * gains.size() * width, gains.size() * width), next)
              .out;
    Hessian hessian(1, width, Hessian::Blocks::Small);
    hessian.add(0, scaledRows(all, shares).floats(), shares);
    const double whole = hessian.meanDiagonal(0);
    if (hasBias) hessian = hessian.centred();
    const double unit = whole > 0 ? hessian.meanDiagonal(0) / whole / static_cast<double>(width) : 0;
    for (const HessianFactor& factor : hessian.factors(0)) {
      for (size_t row = 0; row < factor.inputs.size(); ++row)
        pivots[group * width + factor.inputs[row]] = unit * factor.pivots[row];
    }
  }
  return pivots;
}

}  // namespace quantscope
