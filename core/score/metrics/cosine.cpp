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

std::vector<PooledVector> embeddingsIn(const Observation& seen, const EmbeddingLayout& layout,
                                       const Tensor& output) {
  if (output.shape().size() < 2 || output.size() == 0) return {};
  const int64_t width = layout.channelsFirst ? output.shape()[1] : output.shape().back();
  const int64_t positions = output.size() / width;
  return poolEmbeddings(layout, toFloat32(output),
                        output.shape().size() == 3 ? seen.unpadded(positions) : std::vector(positions, true));
}

// Each tower counts the same, however many items it gets.
Metric::Sums readDistance(const Observation& seen) {
  Share distance;
  for (const EmbeddingLayout& layout : seen.task.embeddings) {
    const Tensor& output = seen.actual[layout.output];
    const auto expected = embeddingsIn(seen, layout, seen.expected[layout.output]);
    const bool isComparable = output.shape() == seen.expected[layout.output].shape();
    const auto actual = isComparable ? embeddingsIn(seen, layout, output) : std::vector<PooledVector>();
    const double weight = seen.task.embeddings.size() > 1 ? 1 / static_cast<double>(expected.size()) : 1;
    for (size_t item = 0; item < expected.size(); ++item) {
      const double cosine =
          isComparable ? measureError(expected[item].values, actual[item].values).cosine() : 0;
      distance.part += weight * (1 - cosine);
      distance.whole += weight;
    }
  }
  return {distance};
}

// Only a change across the vector moves the unit vector, by its share of the length.
Tensor distanceDirection(const Observation& seen, size_t output, Signs& signs) {
  const std::vector<EmbeddingLayout>& layouts = seen.task.embeddings;
  Tensor direction(ElementType::Float32, seen.expected[output].shape());
  const std::span<float> values = direction.fill<float>();
  std::ranges::fill(values, 0.0F);
  const auto embeddings = embeddingsIn(seen, *std::ranges::find(layouts, output, &EmbeddingLayout::output),
                                       seen.expected[output]);
  for (const auto& [vector, terms] : embeddings) {
    std::vector<float> drawn(vector.size());
    for (float& value : drawn) value = signs.next();
    const double square = measureError(vector, vector).signal;
    if (square <= 0) continue;
    const double along = std::inner_product(vector.begin(), vector.end(), drawn.begin(), 0.0) / square;
    const double share = 1 / std::sqrt(square * static_cast<double>(embeddings.size() * layouts.size()));
    for (const auto& [i, place, weight] : terms)
      values[place] += static_cast<float>(share * weight * (drawn[i] - along * vector[i]));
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
