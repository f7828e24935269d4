#include "core/tensor/resample.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace quantscope {
namespace {

constexpr int kFractionBits = 22;  // of Pillow's weights for bytes

double supportOf(Filter filter) {
  return filter == Filter::Lanczos ? 3 : filter == Filter::Bicubic ? 2 : 1;
}

double filterAt(Filter filter, double offset) {
  const double d = std::abs(offset);
  const auto sinc = [](double x) {
    return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
  };
  if (d >= supportOf(filter)) return 0;
  if (filter == Filter::Lanczos) return sinc(d) * sinc(d / 3);
  if (filter != Filter::Bicubic) return 1 - d;
  return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : ((-0.5 * d + 2.5) * d - 4) * d + 2;  // Keys's cubic
}

// The pixels that one new pixel is made of.
template <class Sum>
struct FilterWindow {
  FilterWindow(int64_t at, int64_t from, int64_t to, Filter filter) {
    const double step = static_cast<double>(from) / static_cast<double>(to);
    const double widening = filter == Filter::Aliased ? 1 : std::max(step, 1.0);
    const double centre = (static_cast<double>(at) + 0.5) * step;
    const double reach = supportOf(filter) * widening;
    first = std::max<int64_t>(std::llround(centre - reach), 0);
    std::vector<double> exact;
    double total = 0;
    for (int64_t x = first; x < std::min<int64_t>(std::llround(centre + reach), from); ++x)
      total += exact.emplace_back(filterAt(filter, (static_cast<double>(x) + 0.5 - centre) / widening));
    for (const double weight : exact) {
      weights.push_back(static_cast<Sum>(
          std::is_integral_v<Sum> ? std::round(std::ldexp(weight / total, kFractionBits)) : weight / total));
    }
  }

  int64_t first = 0;
  std::vector<Sum> weights;
};

uint8_t pixelOf(int32_t sum) {
  return static_cast<uint8_t>(std::clamp((sum + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255));
}

float pixelOf(float sum) {
  return sum;
}

template <class Value, class Sum>
Tensor resampleAxis(const Tensor& pixels, size_t axis, int64_t length, Filter filter) {
  Shape shape = pixels.shape();
  const int64_t from = std::exchange(shape[axis], length);
  if (from == length) return pixels;
  const int64_t lines = axis == 0 ? 1 : shape[0];
  const int64_t run = axis == 0 ? shape[1] * shape[2] : shape[2];
  std::vector<FilterWindow<Sum>> windows;
  windows.reserve(length);
  for (int64_t at = 0; at < length; ++at) windows.emplace_back(at, from, length, filter);

  Tensor result(pixels.type(), shape);
  const Value* all = pixels.values<Value>().data();
  Value* next = result.fill<Value>().data();
  for (int64_t line = 0; line < lines; ++line) {
    for (const FilterWindow<Sum>& window : windows) {
      const Value* values = all + (line * from + window.first) * run;
      for (int64_t i = 0; i < run; ++i) {
        Sum sum = 0;
        for (int64_t k = 0; k < std::ssize(window.weights); ++k)
          sum += window.weights[k] * values[k * run + i];
        *next++ = pixelOf(sum);
      }
    }
  }
  return result;
}

}  // namespace

Tensor resample(const Tensor& pixels, int64_t height, int64_t width, Filter filter) {
  const auto along =
      pixels.type() == ElementType::UInt8 ? resampleAxis<uint8_t, int32_t> : resampleAxis<float, float>;
  return along(along(pixels, 1, width, filter), 0, height, filter);
}

}  // namespace quantscope
