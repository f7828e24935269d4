#include "core/quantize/algorithms/gptq.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/chunks.h"
#include "core/formats/tiles.h"
#include "core/grids/multipliers.h"
#include "core/quantize/algorithms/gptq_solver.h"

namespace quantscope {
namespace {

struct Problem {
  std::span<const float> values;
  ChannelLayout layout;
  const Hessian& hessian;
  const Progress& progress;
};

using Losses = std::vector<double>;  // output errors, one for each channel

// The channel that each tile lies in; nothing if some tile lies in several.
std::vector<int64_t> tileOwners(const ChannelLayout& layout, const Tiling& anyTiling) {
  const Tiling tiling = simplified(anyTiling);
  std::vector<int64_t> owners(tiling.tileCount());
  for (int64_t tile = 0; tile < std::ssize(owners); ++tile) {
    const auto [first, rows, columns] = placeOf(tiling, tile);
    const bool rowsAlike = rows == 1 || tiling.columns % (layout.channels * layout.inner) == 0;
    if (layout.channels > 1 && (!rowsAlike || first % layout.inner + columns > layout.inner)) return {};
    owners[tile] = first / layout.inner % layout.channels;
  }
  return owners;
}

// For each channel, the option with the least loss, the first among equals. Channels that share
// scales must all take the same.
std::vector<size_t> chooseOptions(std::vector<Losses> options, bool together) {
  for (Losses& losses : options) {
    if (together) std::ranges::fill(losses, std::reduce(losses.begin(), losses.end()));
  }
  std::vector<size_t> chosen(options[0].size());
  for (size_t channel = 0; channel < chosen.size(); ++channel) {
    for (size_t option = 1; option < options.size(); ++option) {
      if (options[option][channel] < options[chosen[channel]][channel]) chosen[channel] = option;
    }
  }
  return chosen;
}

Grid combine(std::span<const Grid> grids, std::span<const size_t> chosen, std::span<const int64_t> owners) {
  if (owners.empty()) return grids[chosen[0]];
  Grid grid = grids[0];
  grid.zeroPoints.clear();
  for (size_t tile = 0; tile < owners.size(); ++tile) {
    const Grid& source = grids[chosen[owners[tile]]];
    grid.scales[tile] = source.scales[tile];
    if (!grid.channelScales.empty()) grid.channelScales[owners[tile]] = source.channelScales[owners[tile]];
    if (source.zeroPoints.empty() || source.zeroPoints[tile] == 0) continue;
    grid.zeroPoints.resize(owners.size());
    grid.zeroPoints[tile] = source.zeroPoints[tile];
  }
  return grid;
}

Grid weightedGrid(const Problem& problem, const Tiling& tiling, GridSettings settings) {
  Tensor importance(ElementType::Float32, {std::ssize(problem.values)});
  const std::span<float> to = importance.fill<float>();
  forEachStrip(problem.hessian.groups(), problem.layout.channels, 256,
               [&](int64_t group, int64_t first, int64_t count) {
                 for (const HessianFactor& factor : problem.hessian.factors(group)) {
                   const size_t size = factor.inputs.size();
                   for (size_t row = 0; row < size; ++row) {
                     // An error costs the input's whole moment if nothing makes up for it, and its pivot at
                     // best.
                     const float weight = std::sqrt(factor.pivots[row] * factor.matrix[row * size + row]);
                     const int64_t index = weightIndex(problem.layout, first, factor.inputs[row]);
                     for (int64_t channel = 0; channel < count; ++channel)
                       to[index + channel * problem.layout.inner] = weight;
                   }
                 }
               });
  settings.range = {RangeMethod::Kind::Mse};
  return chooseGrid(problem.values, tiling, settings, importance.floats());
}

Grid stretched(Grid grid, double factor) {
  // Scales that are near an end of their type's range stay as they are.
  const Interval safe = grid.halfScales ? Interval{0x1p-22F, 0x1p14F} : Interval{0x1p-120F, 0x1p100F};
  std::vector<float> scales = grid.kernelScales();
  for (float& scale : scales) {
    if (scale < safe.low || scale > safe.high) continue;
    scale = static_cast<float>(scale * factor);
    if (grid.halfScales) scale = kFloat16.decode(kFloat16.encode(scale));
  }
  setKernelScales(grid, std::move(scales));
  return grid;
}

// GPTQ spreads the weights out, so the best scale is mostly wider than for nearest rounding;
// and in a short channel, some scales simply fit better. Wide layers can afford, and need, few trials.
std::vector<Grid> gridsAround(const Grid& centre, int64_t width) {
  const FormatInfo& info = infoOf(centre.format);
  const int64_t count = info.bits > 8 ? 1 : std::clamp<int64_t>(2400 / width, 3, 24);
  const double unit = 0.35 * std::exp2(-info.bits / 2);
  std::vector<Grid> grids;
  for (int64_t trial = 0; trial < count; ++trial) {
    // Golden-ratio steps cover −1.5 to 4.5 units evenly however many are taken, and start at 0.
    const double place = std::fmod(0.25 + static_cast<double>(trial) * std::numbers::phi, 1.0);
    grids.push_back(stretched(centre, 1 + unit * (6 * place - 1.5)));
  }
  return grids;
}

std::vector<Losses> tryGrids(const Problem& problem, std::span<const Grid> grids) {
  std::vector<Losses> options(grids.size(), Losses(problem.layout.channels));
  if (grids.size() == 1) return options;
  const int64_t strip = 16 * divideUp(16, std::ssize(grids));
  forEachStrip(
      problem.hessian.groups(), problem.layout.channels, strip,
      [&](int64_t group, int64_t first, int64_t count) {
        for (const HessianFactor& factor : problem.hessian.factors(group)) {
          const Losses losses =
              GptqSolver(problem.values, problem.layout, first, count, grids, factor).round(problem.progress);
          for (size_t column = 0; column < losses.size(); ++column) {
            options[column / count][first + column % count] += losses[column];
          }
        }
      });
  return options;
}

Tensor compensate(const Problem& problem, const Grid& grid) {
  Tensor rounded(ElementType::Float32, {std::ssize(problem.values)});
  const int sweeps = infoOf(grid.format).bits < 3 && problem.hessian.width() <= 1024 ? 2 : 1;
  forEachStrip(problem.hessian.groups(), problem.layout.channels, 128,
               [&](int64_t group, int64_t first, int64_t count) {
                 for (const HessianFactor& factor : problem.hessian.factors(group)) {
                   GptqSolver solver(problem.values, problem.layout, first, count, std::span(&grid, 1),
                                     factor);
                   solver.round(problem.progress);
                   for (int sweep = 0; sweep < sweeps; ++sweep) solver.refine(problem.progress);
                   solver.store(rounded.fill<float>());
                 }
               });
  return rounded;
}

Losses outputErrors(const Problem& problem, const Tensor& rounded) {
  Tensor change(ElementType::Float32, rounded.shape());
  std::ranges::transform(rounded.floats(), problem.values, change.fill<float>().begin(), std::minus());
  return problem.hessian.meanSquareShift(change.floats(), problem.layout);
}

// Channel by channel, the better of nearest rounding on one grid and GPTQ on the other.
Rounded betterOf(const Problem& problem, const Grid& plain, const Grid& searched) {
  const std::span<const float> values = problem.values;
  const ChannelLayout& layout = problem.layout;
  const std::vector<int64_t> owners = tileOwners(layout, plain.tiling);
  const Quantized nearest = quantize(values, plain);
  const Tensor compensated = compensate(problem, searched);

  // GPTQ is greedy and works on a damped Hessian, so now and then nearest rounding is better.
  Tensor rounded = dequantize(nearest.codes, plain);
  const std::vector<size_t> chosen =
      chooseOptions({outputErrors(problem, rounded), outputErrors(problem, compensated)}, owners.empty());
  const std::span<const float> from = compensated.floats();
  const std::span<float> to = rounded.fill<float>();
  for (int64_t run = 0; run < layout.outer * layout.channels; ++run) {
    if (chosen[run % layout.channels] == 1)
      std::copy_n(&from[run * layout.inner], layout.inner, &to[run * layout.inner]);
  }
  Grid grid = combine(std::array{plain, searched}, chosen, owners);
  Quantized quantized{quantize(to, grid).codes, measureError(values, to)};
  return {std::move(grid), std::move(quantized)};
}

}  // namespace

Rounded roundByGptq(std::span<const float> values, const ChannelLayout& layout, const Tiling& tiling,
                    const GridSettings& settings, const Hessian& hessian, const Progress& progress) {
  const Grid plain = chooseGrid(values, tiling, settings);
  if (values.empty() || !infoOf(settings.format).hasScale()) return {plain, quantize(values, plain)};

  const Problem problem{values, layout, hessian, progress};
  const std::vector<int64_t> owners = tileOwners(layout, tiling);
  const std::vector<Grid> trials = gridsAround(weightedGrid(problem, tiling, settings), hessian.width());
  return betterOf(problem, plain,
                  combine(trials, chooseOptions(tryGrids(problem, trials), owners.empty()), owners));
}

Rounded roundByGptqOnGrid(std::span<const float> values, const ChannelLayout& layout, const Grid& grid,
                          const Hessian& hessian, const Progress& progress) {
  return betterOf({values, layout, hessian, progress}, grid, grid);
}

}  // namespace quantscope
