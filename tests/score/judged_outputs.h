#pragma once

#include "core/runtime/session.h"
#include "core/score/objective.h"
#include "tests/support/test_samples.h"

namespace quantscope::test {

inline Tensor floats(const Shape& shape, const std::vector<float>& values) {
  return Tensor::of(ElementType::Float32, shape, values);
}

// Judges outputs that the test makes up, as if this graph had given them. It is never run.
struct Judged {
  std::string graph;
  std::vector<std::pair<Tensors, Tensors>> samples;  // the float model's, and the other's
  std::vector<int64_t> labels;
  std::vector<Feed> feeds;
  Judging judging;

  Quality quality() const {
    const auto model = makeModel(graph, {{"w", randomTensor({4, 4})}, {"b", randomTensor({4})}});
    ListedSamples listed(feeds.empty() ? std::vector<Feed>(samples.size()) : feeds);
    listed.labels = labels;
    const Objective objective(*model, judging, !labels.empty(), samples.front().first);
    std::vector<SampleStatistics> readings;
    readings.reserve(samples.size());
    for (const auto& [expected, actual] : samples)
      readings.push_back(objective.read(listed, std::ssize(readings), expected, actual));
    return objective.pool(readings, Subset::of(listed));
  }

  MetricValue figure(const Metric& metric) const {
    const Quality all = quality();
    const MetricValue* found = findValue(all.figures, metric);
    if (!found) throw Error(whyUnmeasured(metric, all));
    return *found;
  }
};

inline bool isNear(double a, double b, double tolerance = 1e-5) {
  return std::abs(a - b) <= tolerance;
}

}  // namespace quantscope::test
