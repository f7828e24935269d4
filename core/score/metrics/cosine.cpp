#include <algorithm>

#include "core/formats/convert.h"
#include "core/score/metric.h"
#include "core/score/task/observation.h"
#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

using Pooling = EmbeddingLayout::Pooling;

// One item's vector, up to a factor. `counts` tells of each of its positions whether it is no padding.
std::vector<float> pooled(std::span<const float> item, std::vector<bool> counts, Pooling pooling) {
  const size_t positions = counts.size();
  const size_t width = item.size() / positions;
  if (pooling == Pooling::First || pooling == Pooling::Last) {
    const auto first = std::ranges::find(counts, true) - counts.begin();
    const auto last = counts.rend() - std::ranges::find(counts.rbegin(), counts.rend(), true) - 1;
    for (int64_t i = 0; i < std::ssize(counts); ++i)
      counts[i] = i == (pooling == Pooling::First ? first : last);
  }
  std::vector<float> vector(width);
  for (size_t position = 0; position < positions; ++position) {
    if (!counts[position]) continue;
    for (size_t i = 0; i < width; ++i)
      vector[i] += item[pooling == Pooling::Spatial ? i * positions + position : position * width + i];
  }
  return vector;
}

Metric::Sums readDistance(const Observation& seen) {
  Metric::Sums sums;
  if (!seen.task.embedding) return sums;
  const auto [output, pooling] = *seen.task.embedding;
  const Shape& shape = seen.expected[output].shape();
  if (shape.size() < 2 || seen.expected[output].size() == 0) return sums;
  const int64_t items = shape.front();
  if (seen.actual[output].shape() != shape) return {{static_cast<double>(items), static_cast<double>(items)}};
  const int64_t each = seen.expected[output].size() / items;
  const int64_t positions = each / (pooling == Pooling::Spatial ? shape[1] : shape.back());
  const std::vector<bool> counts = seen.unpadded(items * positions);
  const Tensor expected = toFloat32(seen.expected[output]);
  const Tensor actual = toFloat32(seen.actual[output]);
  for (int64_t item = 0; item < items; ++item) {
    const std::vector<bool> own(counts.begin() + item * positions, counts.begin() + (item + 1) * positions);
    const auto vectorOf = [&](const Tensor& all) {
      return pooled(all.floats().subspan(item * each, each), own, pooling);
    };
    sums.changed.part += 1 - measureError(vectorOf(expected), vectorOf(actual)).cosine();
    ++sums.changed.whole;
  }
  return sums;
}

}  // namespace

const Metric kCosine{
    .name = "cosine",
    .title = "Embedding cosine",
    .meaning = "The mean cosine between the two models' embeddings of a sample; 1 is the same direction.",
    .read = readDistance,
    .spread = Spread::Positive,
    .valueOf = [](double distance) { return 1 - distance; },
    .format = formatNearOne,
    .response = Metric::Response::Smooth,
    .lossPerUnit = 2,  // the squared distance of unit vectors
    .ruinousLoss = 0.2,
    .least = -1,
    .most = 1,
};

}  // namespace quantscope
