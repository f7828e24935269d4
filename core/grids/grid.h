#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/formats/format.h"
#include "core/tensor/layout.h"
#include "core/tensor/range_method.h"

namespace quantscope {

struct GridSettings {
  Format format = Format::Int8;
  bool symmetric = true;      // formats other than Integer always are
  bool reducedRange = false;  // 8-bit integers use 7 bits
  RangeMethod range;
  // Scales may be stored as float16. They are if that costs nothing: none overflows or fades.
  bool preferHalfScales = false;
  std::optional<ChannelLayout>
      multiplesWithin;  // the blocks of each channel share a scale; see multipliers.h
};

// The values that a tensor may take. Zero is exactly among them, except in binary.
struct Grid {
  Format format = Format::Int8;
  Tiling tiling;
  int lowestCode = 0;  // codes saturate here
  int highestCode = 0;
  std::vector<float> scales;        // one a tile, each positive and normal; none for Coding::Cast
  std::vector<int32_t> zeroPoints;  // one a tile, or none if all are 0
  bool halfScales = false;          // every scale is exactly a float16

  // If there are any, each block's scale is a small whole multiple of its channel's in this layout.
  std::vector<float> channelScales;
  ChannelLayout layout;

  const std::vector<float>& kernelScales() const { return channelScales.empty() ? scales : channelScales; }
  Interval reach(int64_t tile) const;  // values beyond it are clipped
  float step(int64_t tile) const;      // the widest gap between neighbouring values; needs a scale
};

// Values must be finite. A symmetric min-max scale is max|x| / highestCode, as in ONNX Runtime's
// tools; a symmetric unsigned grid has its zero point in the middle. `importance`, if given, has a
// weight for each value's squared error, and steers the Mse search. Percentile P runs from the
// (100 − P)th to the Pth. Entropy needs tiles of 256 values and of four for each level; else it is Mse.
Grid chooseGrid(std::span<const float> values, const Tiling& tiling, const GridSettings& settings,
                std::span<const float> importance = {});

// One tile's scale and zero point for an interval, widened to hold zero, of codes lowest..highest.
struct QuantParams {
  float scale = 1;
  int32_t zeroPoint = 0;

  bool operator==(const QuantParams&) const = default;
};
QuantParams paramsFor(Interval interval, int lowestCode, int highestCode, bool symmetric);

// The grid that gives every tile the same interval. The settings' range method plays no part.
Grid gridFor(Interval interval, const Tiling& tiling, const GridSettings& settings);

// NaN at both ends if any value is NaN or infinite; {0, 0} for no values.
Interval extremes(std::span<const float> values);

}  // namespace quantscope
