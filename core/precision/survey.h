#pragma once

#include "core/calibrate/gain_meter.h"
#include "core/precision/float_graph.h"

namespace quantscope {

// What the calibration samples show of each float32 value that they reach.
struct Survey {
  struct Value {
    float peak = 0;      // the largest finite magnitude
    float innerSum = 0;  // the same within the kernel that makes it
    int64_t terms = 1;   // of a product of two activations: the most that a result adds up
    double loss = 0;     // what rounding it to float16 adds to the model's error
  };

  std::unordered_map<std::string, Value> values;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(values);
  }
};

float peakOf(std::span<const float> values);  // the largest finite magnitude

// One pass forward, and one of gradients on a few samples. The model must be able to run. Cached on disk.
Survey surveyValues(const FloatGraph& graph, const PreparedModel& prepared, const Runner& runner,
                    const GainMeter& meter, const Samples& samples, const Judging& judging,
                    const Progress& progress);

}  // namespace quantscope
