#include "core/score/output_parts.h"

#include <algorithm>
#include <cmath>

namespace quantscope {
namespace {

constexpr float kUnlike = 8;
constexpr float kFarUnder = 30;
constexpr int64_t kMostSlices = 2048;  // more are candidates or positions, unless the output is flat

// Calls visit(slice, first, count) for each run of values that lie in one slice.
void forEachRun(const Tensor& tensor, int64_t axis, const auto& visit) {
  const Shape& shape = tensor.shape();
  const int64_t run = elementCount({shape.begin() + axis + 1, shape.end()});
  for (int64_t first = 0; first < tensor.size(); first += run) visit(first / run % shape[axis], first, run);
}

// Sorts the slices that are the rest so far. Returns whether their ranges are unlike.
bool sortByRange(const Tensor& expected, OutputParts& parts) {
  std::vector<float> peaks(parts.ofSlice.size());
  const std::span<const float> values = expected.floats();
  forEachRun(expected, parts.axis, [&](int64_t slice, int64_t first, int64_t count) {
    for (const float value : values.subspan(first, count))
      peaks[slice] = std::max(peaks[slice], std::abs(value));
  });
  float largest = 0;
  for (size_t i = 0; i < peaks.size(); ++i) {
    if (parts.ofSlice[i] == OutputPart::Rest) largest = std::max(largest, peaks[i]);
  }
  if (largest < kUnlike) return false;
  for (size_t i = 0; i < peaks.size(); ++i) {
    if (parts.ofSlice[i] != OutputPart::Rest) continue;
    if (peaks[i] * kFarUnder < largest) parts.ofSlice[i] = OutputPart::FarUnder;
    if (peaks[i] <= 1) parts.ofSlice[i] = OutputPart::WithinOne;
  }
  return true;
}

}  // namespace

OutputParts partsOf(const Tensor& expected, const OutputParts& known) {
  const Shape& shape = expected.shape();
  if (expected.size() == 0) return {};
  if (OutputParts parts{known.axis + std::ssize(shape), known.ofSlice};
      known.axis < 0 && parts.axis >= 0 && shape[parts.axis] == std::ssize(known.ofSlice)) {
    sortByRange(expected, parts);
    return parts;
  }
  OutputParts best;
  int64_t fewestInRest = expected.size();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] < 2 || (shape[axis] > kMostSlices && shape[axis] < expected.size())) continue;
    OutputParts parts{axis, std::vector(shape[axis], OutputPart::Rest)};
    if (!sortByRange(expected, parts)) break;
    const int64_t inRest =
        std::ranges::count(parts.ofSlice, OutputPart::Rest) * (expected.size() / shape[axis]);
    if (inRest >= fewestInRest) continue;
    fewestInRest = inRest;
    best = std::move(parts);
  }
  return best;
}

std::array<Aligned, kOutputParts> splitParts(const Aligned& values, const OutputParts& parts) {
  std::array<Aligned, kOutputParts> split;
  if (parts.ofSlice.empty()) {
    split.back() = values;
    return split;
  }
  for (Tensor Aligned::* side : {&Aligned::expected, &Aligned::actual}) {
    std::array<std::vector<float>, kOutputParts> gathered;
    const float* const all = (values.*side).floats().data();
    forEachRun(values.*side, parts.axis, [&](int64_t slice, int64_t first, int64_t count) {
      std::vector<float>& part = gathered.at(static_cast<size_t>(parts.ofSlice[slice]));
      part.insert(part.end(), all + first, all + first + count);
    });
    for (size_t i = 0; i < kOutputParts; ++i)
      split.at(i).*side = Tensor::of(ElementType::Float32, {std::ssize(gathered.at(i))}, gathered.at(i));
  }
  return split;
}

size_t partAt(const OutputParts& parts, const Shape& shape, int64_t place) {
  for (int64_t axis = std::ssize(shape) - 1; axis > parts.axis; --axis) place /= shape[axis];
  return static_cast<size_t>(parts.ofSlice[place % shape[parts.axis]]);
}

}  // namespace quantscope
