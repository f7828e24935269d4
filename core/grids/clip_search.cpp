#include "core/grids/clip_search.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "core/base/chunks.h"
#include "core/formats/tiles.h"

namespace quantscope {
namespace {

constexpr float kCoarseRatio = 0.8F;
constexpr int kCoarseSteps = 32;

// Either up to kLanes tiles, one in each lane and padded with zeros, or one tile across all lanes.
struct Batch {
  std::span<const float> values;
  std::span<const float> importance;
  bool oneTile;
};

constexpr int kFours = kLanes / 4;
using Lanes = std::array<Four, kFours>;

struct LaneSums {
  Lanes lanes;

  LaneSums& operator+=(const LaneSums& other) {
    for (int i = 0; i < kFours; ++i) lanes[i] += other.lanes[i];
    return *this;
  }
};

// An interval for each lane.
struct Ends {
  Lanes low;
  Lanes high;
};

// Searches all lanes of a batch in step.
class Search {
 public:
  Search(const Batch& batch, const Coder& coder, const ScaleRule& rule, const Ends& whole)
      : batch_(batch), coder_(coder), rule_(rule), whole_(whole), best_(whole) {
    for (int i = 0; i < kFours; ++i) {
      firstFactors_[i] = 1 / rule.scaleFor(whole.low[i], whole.high[i]);
      least_[i] = Four{} + std::numeric_limits<float>::infinity();
    }
  }

  Ends run() {
    descend();
    float ratio = kCoarseRatio;
    if (!rule_.isSymmetric()) moveEachEnd(ratio);
    // The more levels, the closer to the end lies the best limit.
    const int fineSteps = coder_.highest - coder_.lowest < 16 ? 3 : 4;
    for (int step = 0; step < fineSteps; ++step) {
      ratio = std::sqrt(ratio);
      if (rule_.isSymmetric()) {
        moveEnds(ratio, ratio);
      } else {
        moveEachEnd(ratio);
      }
    }
    return best_;
  }

 private:
  // Lowers a limit on magnitudes. Before an outlier is given up for the sake of the rest, the error
  // rises for a while; but if that trade pays at all, then to no more than about twice the best.
  void descend() {
    float share = 1;
    for (int step = 0; step < kCoarseSteps; ++step, share *= kCoarseRatio) {
      Ends candidates;
      for (int i = 0; i < kFours; ++i) {
        candidates.high[i] = share * greater(-whole_.low[i], whole_.high[i]);
        candidates.low[i] = -candidates.high[i];
      }
      if (!attempt(candidates)) return;
    }
  }

  void moveEachEnd(float ratio) {
    moveEnds(1, ratio);
    moveEnds(ratio, 1);
  }

  // Tries the best intervals with their ends multiplied, then divided, by these ratios.
  void moveEnds(float lowRatio, float highRatio) {
    Ends narrower = best_;
    Ends wider = best_;
    for (int i = 0; i < kFours; ++i) {
      narrower.low[i] *= lowRatio;
      narrower.high[i] *= highRatio;
      wider.low[i] *= 1 / lowRatio;
      wider.high[i] *= 1 / highRatio;
    }
    attempt(narrower);
    attempt(wider);
  }

  // Trims the candidates to the whole intervals, and keeps those that are better. Returns whether
  // any came within twice the best error.
  bool attempt(Ends& candidates) {
    constexpr float kMargin = 1 - 1e-4F;  // for the rounding of single-precision sums
    Lanes scales;
    Lanes factors;
    Lanes zeroPoints;
    for (int i = 0; i < kFours; ++i) {
      candidates.low[i] = greater(candidates.low[i], whole_.low[i]);
      candidates.high[i] = lesser(candidates.high[i], whole_.high[i]);
      scales[i] = rule_.scaleFor(candidates.low[i], candidates.high[i]);
      factors[i] = 1 / scales[i];
      zeroPoints[i] = rule_.zeroPointFor(candidates.low[i], scales[i]);
    }
    const Lanes noise =
        noiseInSteps(std::bit_cast<PerLane<float>>(factors), std::bit_cast<PerLane<float>>(zeroPoints));
    Four close{};
    for (int i = 0; i < kFours; ++i) {
      const Four step = scales[i] * firstFactors_[i];
      const Four error = noise[i] * step * step;
      const auto better = error < kMargin * least_[i];
      best_.low[i] = better ? candidates.low[i] : best_.low[i];
      best_.high[i] = better ? candidates.high[i] : best_.high[i];
      close = error < 2 * least_[i] ? close + 1 : close;
      least_[i] = lesser(error, least_[i]);
    }
    return close[0] + close[1] + close[2] + close[3] > 0;
  }

  Lanes noiseInSteps(const PerLane<float>& factors, const PerLane<float>& zeroPoints) const {
    LaneSums sums = sumOverChunks(std::ssize(batch_.values), kChunkSize, [&](int64_t first, int64_t count) {
      const float* weights = batch_.importance.empty() ? nullptr : &batch_.importance[first];
      return std::bit_cast<LaneSums>(
          kernels().roundingNoise(coder_, batch_.values.subspan(first, count), weights, factors, zeroPoints));
    });
    if (batch_.oneTile) {
      const Four total = std::reduce(sums.lanes.begin(), sums.lanes.end(), Four{});
      sums.lanes.fill(Four{} + (total[0] + total[1] + total[2] + total[3]));
    }
    return sums.lanes;
  }

  Batch batch_;
  const Coder& coder_;
  ScaleRule rule_;
  Ends whole_;
  Ends best_;
  Lanes firstFactors_;
  Lanes least_;  // in squared steps of the first grid, which suits float32 at any magnitude
};

// One interval in each lane, widened to hold zero. Spare lanes repeat the last one.
Ends endsOf(std::span<const Interval> intervals) {
  Ends ends{};
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const Interval interval = hull(intervals[std::min(lane, intervals.size() - 1)], {});
    ends.low[lane / 4][lane % 4] = interval.low;
    ends.high[lane / 4][lane % 4] = interval.high;
  }
  return ends;
}

// Puts `count` tiles side by side, one in each lane.
std::span<const float> interleave(std::span<const float> values, const Tiling& tiling, int64_t firstTile,
                                  int64_t count, std::vector<float>& buffer) {
  if (values.empty()) return {};
  if (hasColumnTiles(tiling) && count == kLanes && firstTile % tiling.columns + kLanes <= tiling.columns) {
    const TilePlace place = placeOf(tiling, firstTile);
    buffer.resize(place.rows * kLanes);
    for (int64_t row = 0; row < place.rows; ++row) {
      std::memcpy(&buffer[row * kLanes], &values[place.first + row * tiling.columns], sizeof(PerLane<float>));
    }
    return buffer;
  }
  buffer.assign(tiling.tileRows * tiling.tileColumns * kLanes, 0);
  for (int64_t lane = 0; lane < count; ++lane) {
    const auto [first, rows, columns] = placeOf(tiling, firstTile + lane);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        buffer[(row * columns + column) * kLanes + lane] = values[first + row * tiling.columns + column];
      }
    }
  }
  return buffer;
}

}  // namespace

void searchClipping(std::span<const float> values, std::span<const float> importance, const Tiling& tiling,
                    const Coder& coder, const ScaleRule& rule, std::span<Interval> intervals) {
  const int64_t tileSize = tiling.tileRows * tiling.tileColumns;
  const bool oneTile = tileSize >= 2048 && (tiling.tileRows == 1 || intervals.size() < kLanes);
  const int64_t batchTiles = oneTile ? 1 : kLanes;
  const int64_t chunkTiles = batchTiles * divideUp(4 * kChunkSize, batchTiles * tileSize);
  forEachChunk(std::ssize(intervals), chunkTiles, [&](int64_t firstTile, int64_t tiles) {
    std::vector<float> valueBuffer;
    std::vector<float> importanceBuffer;
    for (int64_t tile = firstTile; tile < firstTile + tiles; tile += batchTiles) {
      const int64_t count = std::min(batchTiles, firstTile + tiles - tile);
      const auto gather = [&](std::span<const float> from, std::vector<float>& buffer) {
        return oneTile ? valuesOfTile(from, tiling, tile, buffer)
                       : interleave(from, tiling, tile, count, buffer);
      };
      const Batch batch{gather(values, valueBuffer), gather(importance, importanceBuffer), oneTile};
      const Ends best = Search(batch, coder, rule, endsOf(intervals.subspan(tile, count))).run();
      for (int64_t lane = 0; lane < count; ++lane) {
        intervals[tile + lane] = {best.low[lane / 4][lane % 4], best.high[lane / 4][lane % 4]};
      }
    }
  });
}

}  // namespace quantscope
