#pragma once

#include "core/runtime/session.h"
#include "core/score/objective.h"
#include "tests/support/test_folders.h"
#include "tests/support/test_samples.h"

namespace quantscope::test {

inline Tensor floats(const Shape& shape, const std::vector<float>& values) {
  return Tensor::of(ElementType::Float32, shape, values);
}

inline Tensor whole(const std::vector<int64_t>& values) {
  return Tensor::of(ElementType::Int64, {1, std::ssize(values)}, values);
}

// Scores that pick these classes, as 1 × positions × classes.
inline Tensor picking(const std::vector<int>& choices, int64_t classes) {
  std::vector<float> values(choices.size() * classes);
  for (size_t i = 0; i < choices.size(); ++i) values[i * classes + choices[i]] = 5;
  return floats({1, std::ssize(choices), classes}, values);
}

// Judges outputs that the test makes up, as if this graph had given them. It is never run.
struct Judged {
  std::string graph;
  std::vector<std::pair<Tensors, Tensors>> samples;  // the float model's, and the other's
  Labels labels;
  std::vector<Feed> feeds;
  Judging judging;
  std::map<std::string, std::string> files;  // beside the model
  std::optional<PictureFrame> frame;

  Quality quality() const {
    const auto model = makeModel(graph, {{"w", randomTensor({4, 4})}, {"b", randomTensor({4})}});
    ListedSamples listed(feeds.empty() ? std::vector<Feed>(samples.size()) : feeds);
    listed.labels = labels;
    listed.frame = frame;
    for (const auto& [name, text] : files) put(model->path.parent_path() / name, text);
    const Objective objective(*model, judging, kindOfLabels(labels), samples.front().first);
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
