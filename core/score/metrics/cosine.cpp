#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/formats/convert.h"
#include "core/score/directions.h"
#include "core/score/metric.h"
#include "core/score/task/observation.h"
#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

using Pooling = EmbeddingLayout::Pooling;

// The embeddings of one sample's items.
class Embeddings {
 public:
  explicit Embeddings(const Observation& seen) : pooling_(seen.task.embedding->pooling) {
    const Tensor& output = seen.expected[seen.task.embedding->output];
    if (output.shape().size() < 2 || output.size() == 0) return;
    items_ = output.shape().front();
    width_ = pooling_ == Pooling::Spatial ? output.shape()[1] : output.shape().back();
    positions_ = output.size() / items_ / width_;
    counts_ = seen.unpadded(items_ * positions_);
  }

  int64_t items() const { return items_; }

  // Calls visit(i, place) for each value of the output that is pooled into element i of the item's vector.
  void forEachValue(int64_t item, const auto& visit) const {
    std::vector<int64_t> pooled;
    for (int64_t position = 0; position < positions_; ++position) {
      if (counts_[item * positions_ + position]) pooled.push_back(position);
    }
    if (!pooled.empty() && pooling_ == Pooling::First) pooled = {pooled.front()};
    if (!pooled.empty() && pooling_ == Pooling::Last) pooled = {pooled.back()};
    for (const int64_t position : pooled) {
      for (int64_t i = 0; i < width_; ++i)
        visit(i, item * positions_ * width_ +
                     (pooling_ == Pooling::Spatial ? i * positions_ + position : position * width_ + i));
    }
  }

  // Up to a factor.
  std::vector<float> vectorOf(int64_t item, std::span<const float> output) const {
    std::vector<float> vector(width_);
    forEachValue(item, [&](int64_t i, int64_t place) { vector[i] += output[place]; });
    return vector;
  }

 private:
  Pooling pooling_;
  int64_t items_ = 0;
  int64_t width_ = 0;
  int64_t positions_ = 0;
  std::vector<bool> counts_;  // of each position: whether it is no padding
};

Metric::Sums readDistance(const Observation& seen) {
  if (!seen.task.embedding) return {};
  const size_t output = seen.task.embedding->output;
  const Embeddings embeddings(seen);
  const auto items = static_cast<double>(embeddings.items());
  if (items == 0 || seen.actual[output].shape() != seen.expected[output].shape()) return {{items, items}};

  const Tensor expected = toFloat32(seen.expected[output]);
  const Tensor actual = toFloat32(seen.actual[output]);
  double distance = 0;
  for (int64_t item = 0; item < embeddings.items(); ++item)
    distance += 1 - measureError(embeddings.vectorOf(item, expected.floats()),
                                 embeddings.vectorOf(item, actual.floats()))
                        .cosine();
  return {{distance, items}};
}

// Only a change across the vector moves the unit vector, by its share of the length.
Tensor distanceDirection(const Observation& seen, Signs& signs) {
  const Tensor output = toFloat32(seen.expected[seen.task.embedding->output]);
  Tensor direction(ElementType::Float32, output.shape());
  const std::span<float> values = direction.fill<float>();
  std::ranges::fill(values, 0.0F);
  const Embeddings embeddings(seen);
  for (int64_t item = 0; item < embeddings.items(); ++item) {
    const std::vector<float> vector = embeddings.vectorOf(item, output.floats());
    std::vector<float> drawn(vector.size());
    for (float& value : drawn) value = signs.next();
    const double square = measureError(vector, vector).signal;
    if (square <= 0) continue;
    const double along = std::inner_product(vector.begin(), vector.end(), drawn.begin(), 0.0) / square;
    const double share = 1 / std::sqrt(square * static_cast<double>(embeddings.items()));
    embeddings.forEachValue(item, [&](int64_t i, int64_t place) {
      values[place] = static_cast<float>(share * (drawn[i] - along * vector[i]));
    });
  }
  return direction;
}

}  // namespace

const Metric kCosine{
    .name = "cosine",
    .title = "Embedding cosine",
    .meaning = "The mean cosine between the two models' embeddings of a sample; 1 is the same direction.",
    .read = readDistance,
    .direction = distanceDirection,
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
