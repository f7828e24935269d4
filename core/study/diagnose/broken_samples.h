#pragma once

#include <string>
#include <vector>

#include "core/data/samples.h"
#include "core/score/quality.h"
#include "core/score/task/boxes.h"
#include "core/study/diagnose/error_path.h"

namespace quantscope {

// What one model made of a sample.
struct Answer {
  std::vector<std::string> lines;  // the likeliest classes or tokens, the text read, or the objects
  std::vector<Detection> boxes;    // left, top, right and bottom, as shares of the picture
};

struct BrokenSample {
  int64_t index = 0;
  std::string name;
  Thumbnail thumbnail;
  std::string context;  // its label and how its text starts, or the text before the token that is shown
  MetricValue figure;   // its own, by the steady metric
  bool flipped = false;
  Answer expected;
  Answer actual;
};

// The worst of the samples that `quality` was measured on, the worst first.
std::vector<BrokenSample> describeWorstSamples(const Workspace& workspace, const Subject& subject,
                                               const Quality& quality, size_t most, bool onlyFlipped,
                                               const Progress& progress = {});

}  // namespace quantscope
