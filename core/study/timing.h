#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/score/metric.h"
#include "core/study/workspace.h"

namespace quantscope {

class Deployed;

struct Latency {
  double floatMilliseconds = 0;
  MetricValue ratio{&kLatency};
  double floatLoadMilliseconds = 0;  // these two are of one load each
  double loadMilliseconds = 0;

  double milliseconds() const { return floatMilliseconds * ratio.value; }
  bool isUnsteady() const { return ratio.high > 1.25 * ratio.low; }
};

// From the milliseconds of the float model and of the other in each pair of runs. The ratio is the median.
Latency latencyOf(std::span<const std::pair<double, double>> pairs);

// One for each pair of the original's feed and the other's. The runs are interleaved, so that a change in the
// machine's load strikes both alike, unless the original deploysAlone(). One that the budget does not hold is
// timed segment by segment. Throws Error.
std::vector<Latency> compareLatency(const Model& original, std::unique_ptr<Deployed> other,
                                    std::span<const std::pair<Feed, Feed>> feeds, const Progress& progress);

// A decoder's feed for one new token behind a filled cache; none for other models.
std::optional<Feed> decodingStepOf(const Model& model, const Samples& samples);

// These time the plan's graph at the runtime's defaults, on that step or else on the first evaluation sample.
// Cached. They throw Error if it does not run there.
Latency measureLatency(const Workspace& workspace, const Plan& plan, const Progress& progress = {});

// With the nodes without weights that follow the layer.
struct LayerTime {
  double milliseconds = 0;
  std::string kernel;  // the slowest of them
};
std::vector<LayerTime> timeLayers(const Workspace& workspace, const Plan& plan,
                                  const Progress& progress = {});  // by Model::layers

std::string formatLatency(double milliseconds);  // "0.21 ms", "1250 ms"

}  // namespace quantscope
