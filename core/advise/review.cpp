#include "core/advise/review.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/formats/convert.h"
#include "core/formats/tiles.h"
#include "core/plan/plan.h"
#include "core/quantize/weight_encoding.h"

namespace quantscope {
namespace {

constexpr double kDecibelsPerBit = 6.02;

// Weight SQNR: a bell curve gives about 21 dB at 4 bits in blocks, and 41 dB at 8.
constexpr double kGoodAtFourBitsDb = 20;
constexpr double kGoodAtEightBitsDb = 33;
constexpr double kPoorAtEightBitsDb = 30;
constexpr int64_t kLargeLayer = 1 << 15;

constexpr Granularity kBlocks{Granularity::Kind::Block, 32};
constexpr RangeMethod kClipped{RangeMethod::Kind::Mse};

// What the statistics say of a layer.
struct Character {
  explicit Character(const Statistics& statistics)
      : outliers(hasManyOutliers(statistics)),
        oneSided(std::min(-statistics.min, statistics.max) <
                 0.25 * std::max(-statistics.min, statistics.max)),
        sparse(statistics.sparsity > 0.5),
        evenChannels(statistics.channelSpread() < 2) {}

  bool outliers;
  bool oneSided;
  bool sparse;
  bool evenChannels;
};

// Whole channels from all over a layer, which stand for it in trials.
struct Excerpt {
  Tensor values;
  ChannelLayout layout;
  bool whole;
};

Excerpt excerptOf(const Tensor& values, const ChannelLayout& layout) {
  constexpr int64_t kValues = 1 << 15;
  const int64_t channels = std::max<int64_t>(16, kValues / (layout.outer * layout.inner));
  if (2 * channels > layout.channels) return {values, layout, true};
  std::vector<int64_t> picks(channels);
  for (int64_t i = 0; i < channels; ++i) picks[i] = i * layout.channels / channels;
  return {takeChannels(values, layout, picks), {layout.outer, channels, layout.inner}, false};
}

struct Candidate {
  Scheme scheme;
  double sqnrDb;
  double bits;  // for one weight, with its share of the scales
  bool whole;   // measured on every channel

  // An estimate must not pass for the figure that the tree shows.
  std::string sqnrText() const {
    return whole ? formatDecibels(sqnrDb) : fmt::format("about {:.0f} dB", sqnrDb);
  }
  // Beyond 60 dB, less error is worth nothing.
  double merit() const { return std::min(sqnrDb, 60.0) - kDecibelsPerBit * bits; }
};

Candidate measure(const Excerpt& excerpt, const Scheme& scheme) {
  const std::span<const float> values = excerpt.values.floats();
  const Grid grid = chooseGrid(values, tile(excerpt.layout, scheme.granularity), gridSettingsOf(scheme));
  return {scheme, quantize(values, grid).error.sqnrDb(),
          8.0 * static_cast<double>(storedBytes(grid)) / static_cast<double>(values.size()), excerpt.whole};
}

// The first candidate is the plainest, and another must beat it clearly.
Candidate bestOf(const Excerpt& excerpt, const std::vector<Scheme>& candidates) {
  constexpr double kClearlyDb = 1;
  Candidate best = measure(excerpt, candidates.front());
  double toBeat = best.merit() + kClearlyDb;
  for (const Scheme& candidate : std::span(candidates).subspan(1)) {
    const Candidate trial = measure(excerpt, candidate);
    if (trial.merit() <= toBeat) continue;
    best = trial;
    toBeat = trial.merit();
  }
  return best;
}

bool hasRoomForBlocks(const ChannelLayout& layout) {
  return std::max(layout.outer, layout.inner) >= 2 * kBlocks.blockSize;
}

std::vector<Scheme> eightBitCandidates(const Character& character, const ChannelLayout& layout) {
  std::vector<Scheme> candidates{{.format = Format::Int8}};
  const Format format = character.oneSided ? Format::UInt8 : Format::Int8;
  if (character.oneSided) candidates.push_back({.format = format});
  if (character.outliers) candidates.push_back({.format = format, .range = kClipped});
  if (character.evenChannels && layout.outer * layout.inner < 32) {
    candidates.push_back({.format = format, .granularity = {Granularity::Kind::Tensor}});
  }
  return candidates;
}

Candidate bestAtEightBits(const Excerpt& excerpt, const Character& character) {
  Candidate best = bestOf(excerpt, eightBitCandidates(character, excerpt.layout));
  // Integer kernels take no blocks, so these are only for layers that need them.
  if (best.sqnrDb >= kGoodAtEightBitsDb || !hasRoomForBlocks(excerpt.layout)) return best;
  return bestOf(excerpt, {best.scheme, {.format = best.scheme.format, .granularity = kBlocks}});
}

std::vector<Scheme> fourBitCandidates(const Character& character, const ChannelLayout& layout) {
  const Granularity granularity = hasRoomForBlocks(layout) ? kBlocks : Granularity{};
  std::vector<Scheme> candidates{{.format = Format::Int4, .granularity = granularity}};
  if (character.oneSided) candidates.push_back({.format = Format::UInt4, .granularity = granularity});
  return candidates;
}

std::vector<Scheme> sixteenBitCandidates(const Statistics& statistics) {
  const double reach = std::max(-statistics.min, statistics.max);
  return {{.format = reach > 1e-4 && reach <= 65504 ? Format::Fp16 : Format::Bf16}};
}

std::string describeValues(const Statistics& statistics, const Character& character) {
  std::string text =
      fmt::format("The values are {} ({} to {})", character.oneSided ? "one-sided" : "balanced about zero",
                  formatNumber(statistics.min), formatNumber(statistics.max));
  if (character.outliers) {
    text += fmt::format(", with {} ({} outliers, kurtosis {:.1f})",
                        statistics.kurtosis > 1 ? "heavy tails" : "a narrow centre",
                        formatPercent(statistics.outlierRatio), statistics.kurtosis);
  }
  if (character.sparse)
    text += fmt::format(", and {} are zero, which stays exact", formatPercent(statistics.sparsity));
  return text + '.';
}

std::string describeChoice(const Candidate& trial) {
  const Scheme& scheme = trial.scheme;
  std::string text = nameOf(scheme.format);
  if (infoOf(scheme.format).hasScale()) {
    const Granularity::Kind kind = scheme.granularity.kind;
    text = fmt::format("{} {} {}", scheme.isSymmetric() ? "symmetric" : "asymmetric", text,
                       kind == Granularity::Kind::Block
                           ? fmt::format("in blocks of {}", scheme.granularity.blockSize)
                           : "per " + nameOf(scheme.granularity));
    if (scheme.weightRange() == kClipped) text += " with clipping";
  }
  if (std::isinf(trial.sqnrDb)) return text + " holds the weights exactly";
  return fmt::format("{} gives a weight SQNR of {}", text, trial.sqnrText());
}

Suggestion keepFloat(std::string reason) {
  return {{.format = Format::Float}, std::move(reason), std::numeric_limits<double>::infinity()};
}

std::string whyNotWorthIt(const Statistics& statistics) {
  if (statistics.finiteCount < Plan().minElements) {
    return fmt::format(
        "Not worth quantizing: with only {}, the scales and operators cost what the codes save.",
        counted(statistics.finiteCount, "weight"));
  }
  if (statistics.min != statistics.max && statistics.sparsity < 1) return {};
  return fmt::format("Not worth quantizing: the values have no dynamic range ({} to {}).",
                     formatNumber(statistics.min), formatNumber(statistics.max));
}

void suggest(const Layer& layer, const Tensor& values, LayerReview& review) {
  const Character character(review.statistics);
  const Excerpt excerpt = excerptOf(values, layer.layout);
  const Candidate four = bestOf(excerpt, fourBitCandidates(character, layer.layout));
  const Candidate eight = bestAtEightBits(excerpt, character);
  const Candidate wide = bitsOf(layer.source.type) > 16
                             ? bestOf(excerpt, sixteenBitCandidates(review.statistics))
                             : measure(excerpt, {.format = Format::Float});
  for (const Candidate& trial : {four, eight, wide}) {
    review.byWidth.push_back({trial.scheme, describeChoice(trial), trial.sqnrDb});
  }

  const std::string start = describeValues(review.statistics, character);
  const auto choose = [&](const Candidate& trial, const std::string& why) {
    review.suggestion = {trial.scheme, fmt::format("{} {}: {}.", start, why, describeChoice(trial)),
                         trial.sqnrDb};
  };
  if (eight.sqnrDb < kPoorAtEightBitsDb) {
    choose(wide, fmt::format("8 bits reach only {}", eight.sqnrText()));
  } else if (four.sqnrDb < kGoodAtFourBitsDb) {
    choose(eight, fmt::format("4 bits reach only {}", four.sqnrText()));
  } else if (values.size() < kLargeLayer) {
    choose(eight, "The layer is small, so 4 bits would save little");
  } else {
    choose(four, "The layer is large and takes 4 bits well");
  }
}

int64_t countDeadChannels(const Statistics& statistics) {
  return std::ranges::count_if(statistics.channelRanges, [](Interval range) {
    return reachOf(range) < std::numeric_limits<float>::min();
  });
}

Defect defectOf(const Layer& layer, const Statistics& statistics) {
  if (!statistics.allFinite())
    return layer.quantizable || statistics.nanCount > 0 ? Defect::Diverged : Defect::Infinite;
  if (!layer.quantizable || statistics.finiteCount == 0) return Defect::None;
  if (statistics.sparsity == 1 && std::max(-statistics.min, statistics.max) > 0) return Defect::TinyRange;
  return countDeadChannels(statistics) > 0 ? Defect::DeadChannels : Defect::None;
}

struct DefectWords {
  std::string_view found;  // of several layers
  std::string_view remedy;
};

// In the order of the enum.
constexpr std::array<DefectWords, 5> kDefectWords{{
    {},
    {"hold NaN or infinite values, and stay float",
     "Export the model again from a checkpoint that has not diverged."},
    {"hold infinite values, and stay float", "That is as it should be in a mask or a limit."},
    {"have a tiny range",
     "Check that the weights were trained; if they are meant to be so small, keep them float or use bf16, "
     "since fp16 would round them to zero."},
    {"have dead channels",
     "Dead channels are stored as zeros; prune them from the model to save their space."},
}};

std::string describeDefect(Defect defect, const Statistics& statistics) {
  if (defect == Defect::TinyRange) {
    return "has a tiny range: no value exceeds " + formatNumber(std::max(-statistics.min, statistics.max));
  }
  if (defect == Defect::DeadChannels) {
    const int64_t dead = countDeadChannels(statistics);
    return fmt::format("has {} of {}, with only {}", counted(dead, "dead channel"),
                       statistics.channelRanges.size(),
                       dead > statistics.deadChannels() ? "zeros and denormal values" : "zeros");
  }
  return fmt::format("holds {} and {}, so it stays float", counted(statistics.nanCount, "NaN value"),
                     counted(statistics.infinityCount, "infinite value"));
}

std::string diagnose(const Layer& layer, const LayerReview& review) {
  if (review.defect == Defect::None) return {};
  return fmt::format("\"{}\" {}. {}", layer.title, describeDefect(review.defect, review.statistics),
                     kDefectWords.at(static_cast<size_t>(review.defect)).remedy);
}

}  // namespace

bool hasManyOutliers(const Statistics& statistics) {
  // A bell curve has 0.7% and 0. Where most values are zero, the quartiles make outliers of all the rest.
  return (statistics.outlierRatio > 0.03 && statistics.sparsity < 0.25) || statistics.kurtosis > 3;
}

std::string diagnoseTogether(Defect defect, std::span<const std::string> names) {
  const DefectWords& words = kDefectWords.at(static_cast<size_t>(defect));
  return fmt::format("{} {}: {}. {}", counted(std::ssize(names), "layer"), words.found, listed(names),
                     words.remedy);
}

LayerReview reviewLayer(const Layer& layer) {
  const Tensor values = toFloat32(layer.source.read());
  LayerReview review{.statistics = computeStatistics(values.floats(), layer.layout), .reason = layer.reason};
  review.defect = defectOf(layer, review.statistics);
  review.diagnosis = diagnose(layer, review);
  review.quantizable = layer.quantizable && review.statistics.allFinite();
  if (layer.quantizable && !review.quantizable) review.reason = "It holds NaN or infinite values.";
  const std::string whyFloat = review.quantizable ? whyNotWorthIt(review.statistics) : review.reason;
  if (review.quantizable && whyFloat.empty()) {
    suggest(layer, values, review);
  } else {
    review.suggestion = keepFloat(whyFloat);
  }
  return review;
}

}  // namespace quantscope
