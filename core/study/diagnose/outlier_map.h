#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/study/layer_detail.h"

namespace quantscope {

// How far each input channel of each layer reaches: in the activations that it gets, or in its weights.
struct OutlierMap {
  enum class Of { Activations, Weights };

  struct Row {
    size_t layer = 0;
    std::vector<float> reaches;  // each channel's greatest magnitude
    float median = 0;            // of those that are not zero

    double spreadAt(size_t channel) const { return median > 0 ? reaches[channel] / median : 1; }
    size_t widest(size_t first = 0, size_t end = SIZE_MAX) const;
    double spread() const { return spreadAt(widest()); }
  };

  Of of = Of::Activations;
  std::vector<Row> rows;  // in graph order; only products have input channels
};

OutlierMap mapActivationOutliers(std::span<const std::optional<InputActivations>> inputs);
OutlierMap mapWeightOutliers(const Workspace& workspace, const Progress& progress = {});

// One input channel's values: the weights that multiply it, or what it held on an even few calibration
// samples.
Histogram channelHistogram(const Workspace& workspace, OutlierMap::Of of, size_t layer, size_t channel,
                           const Progress& progress = {});

}  // namespace quantscope
