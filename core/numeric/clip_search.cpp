#include "core/numeric/clip_search.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "core/numeric/chunks.h"
#include "core/numeric/tiles.h"

namespace quantscope {
namespace {

constexpr float kCoarseRatio = 0.8F;
constexpr int kCoarseSteps = 32;
constexpr int kFineSteps = 4;

// Either up to kLanes tiles, one in each lane and padded with zeros, or one tile across all lanes.
struct Batch {
  std::span<const float> values;
  std::span<const float> importance;
  bool oneTile;
};

struct LaneSums {
  PerLane<double> lanes;

  LaneSums& operator+=(const LaneSums& other) {
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += other.lanes[lane];
    return *this;
  }
};

// Searches all lanes of a batch in step.
class Search {
 public:
  Search(const Batch& batch, const Coder& coder, const ScaleRule& rule, const PerLane<Interval>& whole)
      : batch_(batch), coder_(coder), rule_(rule), whole_(whole), best_(whole) {
    least_.fill(std::numeric_limits<double>::infinity());
  }

  PerLane<Interval> run() {
    descend();
    float ratio = kCoarseRatio;
    if (!rule_.isSymmetric()) moveEachEnd(ratio);
    for (int step = 0; step < kFineSteps; ++step) {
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
      PerLane<Interval> candidates;
      for (int lane = 0; lane < kLanes; ++lane) {
        const float limit = share * reachOf(whole_[lane]);
        candidates[lane] = {std::max(whole_[lane].low, -limit), std::min(whole_[lane].high, limit)};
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
    const PerLane<Interval> centre = best_;
    for (const Interval ratio : {Interval{lowRatio, highRatio}, Interval{1 / lowRatio, 1 / highRatio}}) {
      PerLane<Interval> candidates;
      for (int lane = 0; lane < kLanes; ++lane) {
        candidates[lane] = {std::max(whole_[lane].low, centre[lane].low * ratio.low),
                            std::min(whole_[lane].high, centre[lane].high * ratio.high)};
      }
      if (candidates != centre) attempt(candidates);
    }
  }

  // Keeps the candidates that are better. Returns whether any came within twice the best error.
  bool attempt(const PerLane<Interval>& candidates) {
    constexpr double kMargin = 1 - 1e-4;  // for the rounding of single-precision sums
    PerLane<float> scales;
    PerLane<float> factors;
    PerLane<float> zeroPoints;
    for (int lane = 0; lane < kLanes; ++lane) {
      scales[lane] = rule_.scaleFor(candidates[lane]);
      zeroPoints[lane] = rule_.zeroPointFor(candidates[lane], scales[lane]);
    }
    for (int lane = 0; lane < kLanes; ++lane) factors[lane] = 1 / scales[lane];
    const PerLane<double> noise = noiseInSteps(factors, zeroPoints);
    bool close = false;
    for (int lane = 0; lane < kLanes; ++lane) {
      const double error = noise[lane] * scales[lane] * scales[lane];
      const bool better = error < kMargin * least_[lane];
      close |= error < 2 * least_[lane];
      best_[lane] = *(better ? &candidates[lane] : &best_[lane]);
      least_[lane] = std::min(least_[lane], error);
    }
    return close;
  }

  PerLane<double> noiseInSteps(const PerLane<float>& factors, const PerLane<float>& zeroPoints) const {
    LaneSums sums = sumOverChunks(std::ssize(batch_.values), kChunkSize, [&](int64_t first, int64_t count) {
      const float* weights = batch_.importance.empty() ? nullptr : &batch_.importance[first];
      const PerLane<float> noise =
          kernels().roundingNoise(coder_, batch_.values.subspan(first, count), weights, factors, zeroPoints);
      LaneSums part;
      std::ranges::copy(noise, part.lanes.begin());
      return part;
    });
    if (batch_.oneTile) sums.lanes.fill(std::accumulate(sums.lanes.begin(), sums.lanes.end(), 0.0));
    return sums.lanes;
  }

  Batch batch_;
  const Coder& coder_;
  const ScaleRule& rule_;
  PerLane<Interval> whole_;
  PerLane<Interval> best_;
  PerLane<double> least_;
};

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
      PerLane<Interval> whole;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        whole[lane] = hull(intervals[tile + std::min(lane, count - 1)], {});
      }
      const Batch batch{gather(values, valueBuffer), gather(importance, importanceBuffer), oneTile};
      std::copy_n(Search(batch, coder, rule, whole).run().begin(), count, &intervals[tile]);
    }
  });
}

}  // namespace quantscope
