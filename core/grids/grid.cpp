#include "core/grids/grid.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "core/base/chunks.h"
#include "core/formats/tiles.h"
#include "core/grids/clip_search.h"
#include "core/grids/multipliers.h"
#include "core/grids/scale_rule.h"
#include "core/stats/distribution.h"
#include "core/stats/ranks.h"
#include "core/stats/summary.h"

namespace quantscope {
namespace {

Grid gridWithoutScales(const Tiling& tiling, const GridSettings& settings) {
  const FormatInfo& info = infoOf(settings.format);
  const int shift = settings.reducedRange && info.coding == Coding::Integer && info.bits == 8 ? 1 : 0;
  return {settings.format, tiling, info.lowestCode >> shift, info.highestCode >> shift};
}

// Zero or denormal throughout.
bool isDead(Interval interval) {
  return reachOf(interval) < std::numeric_limits<float>::min();
}

bool halfScalesCostNothing(const ScaleRule& rule, std::span<const Interval> intervals) {
  constexpr float kFaintest = 0x1p-21F;  // a float16 of four significant bits
  constexpr float kNegligible = 1e-5F;   // beside the widest tile
  float widest = 0;
  for (const Interval interval : intervals) widest = greater(widest, reachOf(interval));
  const float largest = rule.scaleFor(-widest, widest);
  const float sure = kFaintest * (widest / rule.scaleFor(0.0F, widest));  // a reach that cannot fade
  return largest <= kFloat16.largest && std::ranges::none_of(intervals, [&](Interval interval) {
           return reachOf(interval) < sure && reachOf(interval) > kNegligible * widest;
         });
}

ScaleRule ruleFor(const Grid& grid, const GridSettings& settings, std::span<const Interval> intervals) {
  ScaleRule rule(Coder(grid.format, grid.lowestCode, grid.highestCode), settings.symmetric);
  if (settings.preferHalfScales && halfScalesCostNothing(rule, intervals)) rule.useHalfScales();
  return rule;
}

// Four tiles at a time, where blocks make them many. Returns whether any is dead.
bool setScalesFrom(Grid& grid, const ScaleRule& rule, std::span<const Interval> intervals, size_t first,
                   size_t end) {
  Four least = Four{} + std::numeric_limits<float>::infinity();
  Four greatest{};
  size_t tile = first;
  for (; tile + 4 <= end; tile += 4) {
    const Interval* each = &intervals[tile];
    const Four low{each[0].low, each[1].low, each[2].low, each[3].low};
    const Four high{each[0].high, each[1].high, each[2].high, each[3].high};
    const Four scale = rule.scaleFor(low, high);
    std::memcpy(&grid.scales[tile], &scale, sizeof scale);
    least = lesser(least, greater(-low, high));
    greatest = greater(greatest, scale);
    if (grid.zeroPoints.empty()) continue;
    const Four zeroPoint = rule.zeroPointFor(low, scale);
    for (int i = 0; i < 4; ++i) grid.zeroPoints[tile + i] = static_cast<int32_t>(zeroPoint[i]);
  }
  bool anyDead = false;
  for (int i = 0; i < 4; ++i) {
    anyDead |= isDead({0, least[i]});
    if (greatest[i] >= ScaleRule::kRiskyScale) tile = first;
  }
  for (; tile < end; ++tile) {
    const QuantParams params = rule.paramsFor(intervals[tile]);
    grid.scales[tile] = params.scale;
    if (!grid.zeroPoints.empty()) grid.zeroPoints[tile] = params.zeroPoint;
    anyDead |= isDead(intervals[tile]);
  }
  return anyDead;
}

// Any scale keeps a dead tile at zero. A live tile's leaves room for an int32 bias, and does not pass for
// the layer's widest step.
void lendScaleToDeadTiles(Grid& grid, std::span<const Interval> intervals) {
  float finest = std::numeric_limits<float>::infinity();
  for (size_t tile = 0; tile < intervals.size(); ++tile) {
    if (!isDead(intervals[tile])) finest = std::min(finest, grid.scales[tile]);
  }
  for (size_t tile = 0; tile < intervals.size(); ++tile) {
    if (isDead(intervals[tile])) grid.scales[tile] = std::isinf(finest) ? 1 : finest;
  }
}

void setScales(Grid& grid, const ScaleRule& rule, std::span<const Interval> intervals) {
  grid.halfScales = rule.hasHalfScales();
  grid.scales.resize(intervals.size());
  if (!rule.isSymmetric() || rule.paramsFor({}).zeroPoint != 0) grid.zeroPoints.resize(intervals.size());
  const int deadChunks = sumOverChunks(std::ssize(intervals), kChunkSize, [&](int64_t first, int64_t count) {
    return setScalesFrom(grid, rule, intervals, first, first + count) ? 1 : 0;
  });
  // Binary has no zero, and comes nearest with the smallest scale.
  if (deadChunks > 0 && grid.format != Format::Binary) lendScaleToDeadTiles(grid, intervals);
  if (std::ranges::all_of(grid.zeroPoints, [](int32_t zero) { return zero == 0; }))
    grid.zeroPoints = std::vector<int32_t>();
}

// Replaces each interval by choose(values, importance) of its tile, unless that leaves no range.
template <class Choose>
void narrowEachTile(std::span<const float> values, std::span<const float> importance, const Tiling& tiling,
                    std::span<Interval> intervals, const Choose& choose) {
  const int64_t chunkTiles = divideUp(kChunkSize, tiling.tileRows * tiling.tileColumns);
  forEachChunk(std::ssize(intervals), chunkTiles, [&](int64_t first, int64_t count) {
    std::vector<float> valueBuffer;
    std::vector<float> importanceBuffer;
    for (int64_t tile = first; tile < first + count; ++tile) {
      const Interval chosen = choose(valuesOfTile(values, tiling, tile, valueBuffer),
                                     valuesOfTile(importance, tiling, tile, importanceBuffer));
      if (!isDead(chosen)) intervals[tile] = chosen;
    }
  });
}

// The best scale for signs alone.
Interval meanMagnitude(std::span<const float> values, std::span<const float> importance) {
  double sum = 0;
  double weight = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double share = importance.empty() ? 1 : importance[i];
    sum += share * std::abs(values[i]);
    weight += share;
  }
  const auto mean = static_cast<float>(weight > 0 ? sum / weight : 0);
  return {-mean, mean};
}

int64_t valuesBeyond(double percentile, int64_t count) {
  return static_cast<int64_t>((100 - percentile) / 100 * static_cast<double>(count - 1) + 1e-6);
}

Interval betweenPercentiles(std::span<const float> values, double percentile) {
  const int64_t cut = valuesBeyond(percentile, std::ssize(values));
  const std::vector<float> ends = valuesAtRanks(values, std::array{cut, std::ssize(values) - 1 - cut});
  return {ends[0], ends[1]};
}

void narrow(std::span<const float> values, std::span<const float> importance, const Grid& grid,
            const ScaleRule& rule, const RangeMethod& method, std::span<Interval> intervals) {
  using enum RangeMethod::Kind;
  const Tiling tiling = simplified(grid.tiling);
  const int64_t tileSize = tiling.tileRows * tiling.tileColumns;
  const int levels =
      infoOf(grid.format).coding == Coding::ScaledFloat ? 256 : grid.highestCode - grid.lowestCode + 1;
  // A divergence needs a histogram: in a tile too small to fill one, the squared error decides.
  const bool fillsHistogram = tileSize >= std::max(256, 4 * levels) && levels > 2;

  if (method.kind == Percentile && valuesBeyond(method.parameter, tileSize) > 0) {
    narrowEachTile(values, {}, tiling, intervals,
                   [&](auto own, auto) { return betweenPercentiles(own, method.parameter); });
  } else if (method.kind == Entropy && fillsHistogram) {
    narrowEachTile(values, {}, tiling, intervals, [&](std::span<const float> own, auto) {
      return Distribution(own, {1, 1, std::ssize(own)}).chooseRange(method, levels, rule.isSymmetric());
    });
  } else if (method.kind == Mse || method.kind == Entropy) {
    if (grid.format == Format::Binary) {
      narrowEachTile(values, importance, tiling, intervals, meanMagnitude);
    } else {
      searchClipping(values, importance, tiling, Coder(grid.format, grid.lowestCode, grid.highestCode), rule,
                     intervals);
    }
  }
}

}  // namespace

Interval Grid::reach(int64_t tile) const {
  const FormatInfo& info = infoOf(format);
  if (info.coding == Coding::Kept) return kFiniteValues;
  const float scale = info.hasScale() ? scales[tile] : 1;
  if (info.coding == Coding::Integer) {
    const int zero = zeroPoints.empty() ? 0 : zeroPoints[tile];
    return {static_cast<float>(lowestCode - zero) * scale, static_cast<float>(highestCode - zero) * scale};
  }
  if (info.coding == Coding::Codebook) return {info.codebook.front() * scale, info.codebook.back() * scale};
  const float largest = smallFloatOf(info.codeType).largest * scale;
  return {-largest, largest};
}

float Grid::step(int64_t tile) const {
  const FormatInfo& info = infoOf(format);
  float widest = info.coding == Coding::Integer ? 1 : 0;
  for (size_t i = 1; i < info.codebook.size(); ++i) {
    widest = std::max(widest, info.codebook[i] - info.codebook[i - 1]);
  }
  if (info.coding == Coding::ScaledFloat) {
    const SmallFloat kind = smallFloatOf(info.codeType);
    widest = kind.largest - kind.decode(kind.largestCode() - 1);
  }
  return widest * scales[tile];
}

Grid chooseGrid(std::span<const float> values, const Tiling& tiling, const GridSettings& settings,
                std::span<const float> importance) {
  Grid grid = gridWithoutScales(tiling, settings);
  if (!infoOf(settings.format).hasScale() || values.empty()) return grid;
  std::vector<Interval> intervals = tileRanges(values, tiling);
  const ScaleRule rule = ruleFor(grid, settings, intervals);
  narrow(values, importance, grid, rule, settings.range, intervals);
  setScales(grid, rule, intervals);
  if (settings.multiplesWithin) shareChannelScales(grid, *settings.multiplesWithin, values, importance);
  return grid;
}

QuantParams paramsFor(Interval interval, int lowestCode, int highestCode, bool symmetric) {
  QuantParams params =
      ScaleRule(Coder(Format::Int16, lowestCode, highestCode), symmetric).paramsFor(interval);
  if (isDead(interval)) params.scale = 1;
  return params;
}

Grid gridFor(Interval interval, const Tiling& tiling, const GridSettings& settings) {
  Grid grid = gridWithoutScales(tiling, settings);
  if (!infoOf(settings.format).hasScale()) return grid;
  const std::vector<Interval> intervals(tiling.tileCount(), interval);
  setScales(grid, ruleFor(grid, settings, intervals), intervals);
  return grid;
}

Interval extremes(std::span<const float> values) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  if (values.empty()) return {};
  const int64_t size = std::ssize(values);
  if (countWithin(values, kFiniteValues) < size) return {kNan, kNan};
  if (size > kChunkSize) return tileRanges(values, {1, size, 1, size}).front();
  Interval range;
  kernels().rowRanges(values, size, &range);
  return range;
}

}  // namespace quantscope
