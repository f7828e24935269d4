#include "core/score/alignment.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <tuple>

#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

constexpr double kMostPairingWork = 3e7;

// A tensor as a table with a row for each index along one axis.
class Slices {
 public:
  Slices(const Tensor& tensor, size_t axis) : count_(tensor.shape()[axis]) {
    std::vector<int64_t> order(tensor.shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
    values_ = axis == 0 || tensor.size() == 0 ? tensor : transpose(tensor, order);
  }

  int64_t count() const { return count_; }
  int64_t width() const { return count_ == 0 ? 0 : values_.size() / count_; }
  std::span<const float> operator[](int64_t i) const {
    return values_.floats().subspan(i * width(), width());
  }

 private:
  int64_t count_;
  Tensor values_;
};

void copyInto(Tensor& to, const Tensor& from) {
  if (from.size() == 0) return;
  const int64_t run = from.shape().back();
  for (int64_t first = 0; first < from.size(); first += run) {
    int64_t place = 0;
    int64_t stride = 1;
    for (int64_t axis = std::ssize(from.shape()) - 1, rest = first; axis >= 0; --axis) {
      place += rest % from.shape()[axis] * stride;
      rest /= from.shape()[axis];
      stride *= to.shape()[axis];
    }
    std::ranges::copy(from.floats().subspan(first, run), to.fill<float>().begin() + place);
  }
}

Aligned padded(const Tensor& expected, const Tensor& actual) {
  Shape shape = expected.shape();
  std::ranges::transform(shape, actual.shape(), shape.begin(), std::ranges::max);
  const auto pad = [&](const Tensor& tensor) {
    if (tensor.shape() == shape) return tensor;
    Tensor wider(ElementType::Float32, shape);
    std::ranges::fill(wider.fill<float>(), 0.0F);
    copyInto(wider, tensor);
    return wider;
  };
  return {pad(expected), pad(actual)};
}

struct Pair {
  float distance;
  int64_t expected;  // −1 for none, like the next
  int64_t actual;
};

// The nearest first, and last the rows that found no partner.
std::vector<Pair> pairRows(const Slices& expected, const Slices& actual) {
  constexpr float kFarthest = std::numeric_limits<float>::infinity();
  std::vector<Pair> all;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const std::span<const float> row = expected[i];
    for (int64_t j = 0; j < actual.count(); ++j) {
      const auto distance = static_cast<float>(measureError(row, actual[j]).noise);
      all.push_back({distance, i, j});
    }
  }
  std::ranges::stable_sort(all, {}, &Pair::distance);
  std::vector<bool> hasExpected(expected.count());
  std::vector<bool> hasActual(actual.count());
  std::vector<Pair> pairs;
  for (const Pair& pair : all) {
    if (hasExpected[pair.expected] || hasActual[pair.actual]) continue;
    hasExpected[pair.expected] = hasActual[pair.actual] = true;
    pairs.push_back(pair);
  }
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (!hasExpected[i]) pairs.push_back({kFarthest, i, -1});
  }
  for (int64_t j = 0; j < actual.count(); ++j) {
    if (!hasActual[j]) pairs.push_back({kFarthest, -1, j});
  }
  return pairs;
}

Aligned alignRows(const Slices& expected, const Slices& actual) {
  constexpr float kStranger = 100;  // times the median squared distance: another row, not a noisier one
  std::vector<Pair> pairs = pairRows(expected, actual);
  const int64_t shared = std::min(expected.count(), actual.count());
  Aligned aligned;
  const int64_t allowed = std::min<int64_t>((std::ssize(pairs) + 9) / 10, shared);
  const float usual = shared > 0 ? pairs[(shared - 1) / 2].distance : 0;
  for (; aligned.rowsLeftOut < allowed && pairs.back().distance > kStranger * usual; ++aligned.rowsLeftOut)
    pairs.pop_back();

  const int64_t width = std::max(expected.width(), actual.width());
  const auto gather = [&](const Slices& rows, int64_t Pair::* side) {
    Tensor table(ElementType::Float32, {std::ssize(pairs), width});
    std::ranges::fill(table.fill<float>(), 0.0F);
    for (int64_t i = 0; i < std::ssize(pairs); ++i) {
      if (pairs[i].*side >= 0)
        std::ranges::copy(rows[pairs[i].*side], table.fill<float>().begin() + i * width);
    }
    return table;
  };
  aligned.expected = gather(expected, &Pair::expected);
  aligned.actual = gather(actual, &Pair::actual);
  return aligned;
}

// The one whose length differs, or else the first with several rows, unless a longer one follows it.
std::optional<size_t> rowAxisOf(const Shape& expected, const Shape& actual) {
  std::vector<size_t> differing;
  std::optional<size_t> first;
  for (size_t axis = 0; axis < expected.size(); ++axis) {
    if (expected[axis] != actual[axis]) differing.push_back(axis);
    if (!first && expected[axis] > 1) first = axis;
  }
  if (!differing.empty()) return differing.size() == 1 ? std::optional(differing.front()) : std::nullopt;
  constexpr int64_t kMostAttributes = 7;
  const bool isTransposed = first && *first + 2 == expected.size() && expected[*first] <= kMostAttributes &&
                            expected.back() > kMostAttributes;
  return isTransposed ? *first + 1 : first;
}

}  // namespace

Aligned align(const Tensor& expected, const Tensor& actual, bool selection) {
  const std::optional<size_t> axis = selection ? rowAxisOf(expected.shape(), actual.shape()) : std::nullopt;
  const auto work = [&] {
    return static_cast<double>(actual.shape()[*axis]) *
           static_cast<double>(expected.size() + 64 * expected.shape()[*axis]);
  };
  if (!axis || work() > kMostPairingWork) return padded(expected, actual);
  return alignRows({expected, *axis}, {actual, *axis});
}

}  // namespace quantscope
