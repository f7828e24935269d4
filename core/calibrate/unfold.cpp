#include "core/calibrate/unfold.h"

#include <algorithm>

namespace quantscope {
std::vector<int64_t> pickRows(int64_t total, int64_t most, uint64_t seed) {
  std::vector<int64_t> rows(std::min(total, most));
  const int64_t count = std::ssize(rows);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * total / count;
    rows[i] =
        count == total ? i : start + static_cast<int64_t>(mix(seed, i) % ((i + 1) * total / count - start));
  }
  return rows;
}

namespace {

// One spatial axis of a convolution.
struct Axis {
  int64_t size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t padBefore = 0;
  int64_t outputs = 0;
};

std::vector<Axis> axesOf(const onnx::NodeProto& node, const Shape& input, const Shape& weight) {
  const size_t rank = weight.size() - 2;
  const auto strides = intsAttribute(node, "strides", Shape(rank, 1));
  const auto dilations = intsAttribute(node, "dilations", Shape(rank, 1));
  const auto pads = intsAttribute(node, "pads", Shape(2 * rank, 0));
  const std::string automatic = stringAttribute(node, "auto_pad", "NOTSET");
  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    Axis axis{input.at(i + 2), weight[i + 2], strides.at(i), dilations.at(i), pads.at(i)};
    const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
    int64_t padding = pads.at(i) + pads.at(i + rank);
    if (automatic.starts_with("SAME")) {
      padding = std::max<int64_t>(0, (axis.size - 1) / axis.stride * axis.stride + extent - axis.size);
      axis.padBefore = automatic == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
    }
    axis.outputs = std::max<int64_t>(0, (axis.size + padding - extent) / axis.stride + 1);
    axes.push_back(axis);
  }
  return axes;
}

// Where each tap of the window at `position` lies within one channel; -1 in the padding.
void findWindow(int64_t position, const std::vector<Axis>& axes, std::span<int64_t> offsets) {
  offsets.front() = 0;
  int64_t stride = 1;
  int64_t known = 1;
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis& axis = axes[i];
    const int64_t start = position % axis.outputs * axis.stride - axis.padBefore;
    // The first tap comes last, since it overwrites what the others are made of.
    for (int64_t tap = axis.kernel - 1; tap >= 0; --tap) {
      const int64_t at = start + tap * axis.dilation;
      for (int64_t k = 0; k < known; ++k)
        offsets[tap * known + k] =
            at < 0 || at >= axis.size || offsets[k] < 0 ? -1 : at * stride + offsets[k];
    }
    known *= axis.kernel;
    position /= axis.outputs;
    stride *= axis.size;
  }
}

}  // namespace

ChannelLayout layoutOf(const Shape& shape, std::optional<int> trailingAxes) {
  if (!trailingAxes || shape.empty()) return {1, 1, elementCount(shape)};
  const auto axis = shape.begin() + std::max<int64_t>(0, std::ssize(shape) - 1 - *trailingAxes);
  return {elementCount({shape.begin(), axis}), *axis, elementCount({axis + 1, shape.end()})};
}

Tensor unfold(const Tensor& input, const Product& product, const Shape& weightShape, int64_t mostRows,
              uint64_t seed) {
  const auto [batch, channels, area] = layoutOf(input.shape(), product.trailingAxes);
  // A matrix product is a convolution with one tap, along one axis.
  const auto axes = product.isConvolution() ? axesOf(*product.node, input.shape(), weightShape)
                                            : std::vector<Axis>{{area, 1, 1, 1, 0, area}};
  int64_t positions = 1;
  for (const Axis& axis : axes) positions *= axis.outputs;

  const bool inRows =
      area == 1 && positions == 1 && product.taps == 1 && product.groups == 1 && !product.isConvolution();
  if (inRows && batch <= mostRows) return input.reshaped({1, batch, channels});

  const std::vector<int64_t> rows = pickRows(batch * positions, mostRows, seed);
  const int64_t perGroup = channels / product.groups;
  const int64_t width = perGroup * product.taps;
  Tensor result(ElementType::Float32, {product.groups, std::ssize(rows), width});
  float* const first = result.fill<float>().data();
  std::vector<int64_t> window(product.taps);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (inRows) {
      std::copy_n(&input.floats()[rows[row] * channels], channels, first + row * width);
      continue;
    }
    findWindow(rows[row] % positions, axes, window);
    const float* plane = input.floats().data() + rows[row] / positions * channels * area;
    for (int64_t group = 0; group < product.groups; ++group) {
      float* out = first + (group * std::ssize(rows) + row) * width;
      for (int64_t channel = 0; channel < perGroup; ++channel, plane += area) {
        for (const int64_t offset : window) *out++ = offset < 0 ? 0 : plane[offset];
      }
    }
  }
  return result;
}

Shape resultShape(const Shape& input, const Product& product, const Shape& weightShape, int64_t channels) {
  if (!product.isConvolution()) {
    Shape shape = input;
    shape.back() = channels;
    return shape;
  }
  Shape shape{input[0], channels};
  for (const Axis& axis : axesOf(*product.node, input, weightShape)) shape.push_back(axis.outputs);
  return shape;
}

Tensor resultRows(const Tensor& result, const Product& product, int64_t mostRows, uint64_t seed) {
  const onnx::NodeProto pointwise;
  return unfold(result, {.node = &pointwise, .trailingAxes = product.trailingAxes}, {}, mostRows, seed);
}

std::vector<float> tapCoverage(const Shape& input, const Product& product, const Shape& weightShape) {
  std::vector<float> shares{1};
  if (!product.isConvolution()) return shares;
  for (const Axis& axis : axesOf(*product.node, input, weightShape)) {
    std::vector<float> finer;
    for (const float share : shares) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        int64_t inside = 0;
        for (int64_t output = 0; output < axis.outputs; ++output) {
          const int64_t at = output * axis.stride - axis.padBefore + tap * axis.dilation;
          inside += at >= 0 && at < axis.size;
        }
        finer.push_back(share * static_cast<float>(inside) /
                        static_cast<float>(std::max<int64_t>(1, axis.outputs)));
      }
    }
    shares = std::move(finer);
  }
  return shares;
}

}  // namespace quantscope
