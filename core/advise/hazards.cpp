#include "core/advise/hazards.h"

#include <fmt/format.h>

#include <bit>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/model/operator_traits.h"
#include "core/quantize/placement/fitting.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;
using Subject = Hazard::Subject;
using Finding = Hazard::Finding;

std::optional<Finding> poorBlockSize(const Subject& subject) {
  constexpr int64_t kSmallest = 16;
  constexpr int64_t kLargest = 256;
  const Scheme& scheme = subject.estimate.scheme;
  if (!infoOf(scheme.format).hasScale() || scheme.granularity.kind != Kind::Block ||
      subject.asked.granularity.kind != Kind::Block)
    return {};
  const int64_t size = subject.asked.granularity.blockSize;
  const bool fusable = infoOf(scheme.format).nativeType != ElementType::Undefined &&
                       infoOf(scheme.format).bits == 4 &&
                       traitsOf(subject.layer.op).arithmetic == Arithmetic::MatrixProduct &&
                       subject.target.weightForm.value_or(WeightForm::Dequantize) == WeightForm::Dequantize;
  std::string harm;
  if (size < kSmallest) {
    harm = fmt::format("Blocks of {} spend at least {} bits a weight on scales", size,
                       formatNumber(16.0 / static_cast<double>(size)));
  } else if (size > kLargest) {
    harm = fmt::format(
        "Blocks of {} gain little over one scale a channel, and ONNX Runtime's kernels take at most {}", size,
        kLargest);
  } else if (fusable && !std::has_single_bit<uint64_t>(size)) {
    harm = fmt::format("Blocks of {} miss ONNX Runtime's 4-bit kernel, which takes only powers of two", size);
  } else {
    return {};
  }
  const int64_t better =
      std::clamp<int64_t>(std::bit_floor<uint64_t>(size + size / 2), 2 * kSmallest, kLargest / 2);
  return Finding{harm, fmt::format("Use blocks of {}", better), [better](Scheme mended) {
                   mended.granularity = {Kind::Block, better};
                   return mended;
                 }};
}

std::optional<Finding> minMaxOnOutliers(const Subject& subject) {
  const Scheme& scheme = subject.estimate.scheme;
  const bool minMax = scheme.weightRange() == RangeMethod{} && scheme.rounding == Rounding::Nearest;
  if (infoOf(scheme.format).bits > 4 || !minMax) return {};
  const LayerReview* review = subject.review();
  if (!review || !hasManyOutliers(review->statistics)) return {};
  return Finding{"At 4 bits or fewer, a min-max range spends most levels on outliers",
                 "Choose the range by MSE", [](Scheme mended) {
                   if (mended.isCalibrated()) mended.activationRange = mended.rangeForActivations();
                   mended.range = RangeMethod{RangeMethod::Kind::Mse};
                   return mended;
                 }};
}

std::optional<Finding> unevenChannels(const Subject& subject) {
  constexpr double kUnevenSpread = 4;
  const Scheme& scheme = subject.estimate.scheme;
  const FormatInfo& format = infoOf(scheme.format);
  // Floats follow each value's size by themselves, and 16 bits have levels to spare.
  const bool fewEvenLevels =
      (format.coding == Coding::Integer || format.coding == Coding::Codebook) && format.bits <= 8;
  if (!fewEvenLevels || scheme.granularity.kind != Kind::Tensor) return {};
  const LayerReview* review = subject.review();
  if (!review || review->statistics.channelSpread() < kUnevenSpread) return {};
  return Finding{
      fmt::format("One scale for the whole tensor costs the median channel 2 bits or more, since the widest "
                  "reaches at least {} times as far",
                  kUnevenSpread),
      "Use a scale for each channel", [](Scheme mended) {
        mended.granularity = {};
        mended.scaleGroup.clear();
        return mended;
      }};
}

std::optional<Finding> unsupportedScheme(const Subject& subject) {
  const Target& target = subject.target;  // a row of a table that lasts
  const Scheme allowed = constrain(subject.asked, target);
  if (allowed == subject.asked) return {};
  return Finding{fmt::format("{} The {} target therefore lacks {}", backendOf(target).limits.reason,
                             target.name, describe(subject.asked)),
                 fmt::format("Use {}", describe(allowed)),
                 [&target](const Scheme& scheme) { return constrain(scheme, target); }};
}

// The nearest scheme of the kind that integer kernels take.
Scheme forIntegerKernels(Scheme scheme) {
  if (scheme.activations == Activations::UInt16 || scheme.activations == Activations::Int16) {
    scheme.activations = Activations::UInt8;
  }
  if (scheme.format != Format::Int8 &&
      (scheme.format != Format::UInt8 || scheme.activations == Activations::Int8)) {
    scheme.format = Format::Int8;
    scheme.symmetry = Symmetry::Automatic;
  }
  if (scheme.granularity.kind == Kind::Block) scheme.granularity = {};
  return scheme;
}

std::optional<Finding> offIntegerPath(const Subject& subject) {
  if (subject.estimate.offIntegerPath.empty()) return {};
  const std::string harm = fmt::format(
      "The runtime will compute in float, more slowly than without quantized activations, because {}",
      subject.estimate.offIntegerPath);
  if (forIntegerKernels(subject.estimate.scheme) != subject.estimate.scheme) {
    return Finding{harm, "Use 8-bit integer weights and activations, without blocks", forIntegerKernels};
  }
  return Finding{harm, "Keep the activations float", [](Scheme mended) {
                   mended.activations = Activations::Float;
                   return mended;
                 }};
}

std::optional<Finding> lessThanAsked(const Subject& subject) {
  Diagnostics notes = subject.estimate.notes;
  std::erase_if(notes, [](const Diagnostic& note) { return note.kind != Diagnostic::Kind::Substitute; });
  if (notes.empty() || unsupportedScheme(subject) || poorBlockSize(subject)) return {};
  std::string harm = joined(notes);
  if (harm.ends_with('.')) harm.pop_back();
  return Finding{harm, "Nothing needs doing: the figures are of what these layers really get", {}};
}

constexpr std::array<Hazard, 6> kHazards{{{"unsupported-scheme", unsupportedScheme},
                                          {"off-integer-path", offIntegerPath},
                                          {"poor-block-size", poorBlockSize},
                                          {"minmax-on-outliers", minMaxOnOutliers},
                                          {"uneven-channels", unevenChannels},

                                          {"less-than-asked", lessThanAsked}}};

}  // namespace

std::span<const Hazard> hazardTable() {
  return kHazards;
}

Scheme withoutHazards(Scheme scheme, const Layer& layer, const LayerReview& review, const Plan& plan) {
  const Target& target = findTarget(plan.target);
  for (const Hazard& hazard : kHazards) {
    LayerEstimate expected{.scheme = constrain(scheme, target)};
    if (scheme.activations != Activations::Float && traitsOf(layer.op).isProduct() &&
        !(mayWiden(plan) && backendOf(target).widens(expected.scheme, nullptr)))
      expected.offIntegerPath = backendOf(target).obstacleToIntegers(expected.scheme, nullptr);
    const auto finding = hazard.find({layer, scheme, expected, target, [&] { return &review; }});
    if (finding && finding->mend) scheme = finding->mend(scheme);
  }
  return scheme;
}

}  // namespace quantscope
