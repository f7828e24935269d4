#include "core/advise/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/plan/target.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

// One layer under the plan.
struct Subject {
  const Layer& layer;
  const Scheme asked;
  const LayerEstimate& estimate;
  const Target& target;
  std::function<const LayerReview*()> review;
};

// Layers whose findings have the same harm and remedy share one piece of advice.
struct Finding {
  std::string harm;
  std::string remedy;
  std::function<Scheme(Scheme)> mend;
};

std::optional<Finding> poorBlockSize(const Subject& subject) {
  constexpr int64_t kSmallest = 16;
  constexpr int64_t kLargest = 256;
  const Scheme& scheme = subject.estimate.scheme;
  if (!infoOf(scheme.format).hasScale() || scheme.granularity.kind != Kind::Block) return {};
  const int64_t size = subject.asked.granularity.blockSize;
  const bool fusable = infoOf(scheme.format).nativeType != ElementType::Undefined &&
                       infoOf(scheme.format).bits == 4 && subject.layer.op == "MatMul" &&
                       subject.target.weightForm == WeightForm::Dequantize;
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
  return Finding{fmt::format("{} The {} target therefore lacks {}", target.limitReason, target.name,
                             describe(subject.asked)),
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
  const Target& target = subject.target;
  // The reasons are ONNX Runtime's; a target with limits of its own has other kernels.
  if (subject.estimate.offIntegerPath.empty() || !target.formats.empty()) return {};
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

struct Hazard {
  const char* kind;
  std::optional<Finding> (*find)(const Subject&);
};

constexpr std::array<Hazard, 5> kHazards{{{"unsupported-scheme", unsupportedScheme},
                                          {"off-integer-path", offIntegerPath},
                                          {"poor-block-size", poorBlockSize},
                                          {"minmax-on-outliers", minMaxOnOutliers},
                                          {"uneven-channels", unevenChannels}}};

// Changes the defaults where that does the same as changing each layer that follows them.
Plan mendLayers(Plan plan, const Model& model, const std::vector<size_t>& layers,
                const std::function<Scheme(Scheme)>& mend) {
  const auto followsDefaults = [&](const Layer& layer) {
    return layer.quantizable && layer.source.size() >= plan.minElements && !plan.layers.contains(layer.id);
  };
  const auto followers =
      std::ranges::count_if(layers, [&](size_t i) { return followsDefaults(model.layers[i]); });
  const bool throughDefaults =
      followers > 1 && followers == std::ranges::count_if(model.layers, followsDefaults);
  for (const size_t index : layers) {
    const Layer& layer = model.layers[index];
    if (!throughDefaults || !followsDefaults(layer)) plan.layers[layer.id] = mend(plan.schemeOf(layer));
  }
  if (throughDefaults) plan.defaults = mend(plan.defaults);
  return plan;
}

Advice adviceFor(const Hazard& hazard, const Finding& finding, const std::vector<size_t>& layers,
                 const std::shared_ptr<const Model>& model) {
  std::vector<std::string> names;
  names.reserve(layers.size());
  for (const size_t layer : layers) names.push_back(model->layers[layer].id.name);
  return {hazard.kind, layers, fmt::format("{}. This concerns {}.", finding.harm, listed(names)),
          finding.remedy + '.', [model, layers, mend = finding.mend](Plan plan) {
            return mendLayers(std::move(plan), *model, layers, mend);
          }};
}

std::optional<Advice> tooFewSamples(const Samples& samples, const Estimate& estimate, const Target& target) {
  constexpr int kAdvisedAtLeast = 32;

  const int advised = std::max(target.advisedSamples, kAdvisedAtLeast);
  if (!estimate.usesSamples || (!samples.synthetic && samples.count() >= advised)) return {};
  return Advice{"too-few-samples",
                {},
                samples.synthetic
                    ? "The plan is calibrated on synthetic inputs, which say little about real ones."
                    : fmt::format("The plan is calibrated on only {}, and may not fit other inputs.",
                                  counted(samples.count(), "sample")),
                fmt::format("Give at least {} samples of real input.", advised)};
}

}  // namespace

std::vector<Advice> advise(const Workspace& workspace, const Plan& plan, const Estimate& estimate,
                           const std::function<const LayerReview*(size_t layer)>& reviewOf) {
  const std::vector<Layer>& layers = workspace.model().layers;
  const Target& target = findTarget(plan.target);
  std::vector<Advice> result;
  if (auto advice = tooFewSamples(*workspace.data().calibration, estimate, target))
    result.push_back(std::move(*advice));

  for (const Hazard& hazard : kHazards) {
    std::map<std::string, std::pair<Finding, std::vector<size_t>>> shared;
    for (size_t i = 0; i < layers.size(); ++i) {
      const auto finding = hazard.find(
          {layers[i], plan.schemeOf(layers[i]), estimate.layers[i], target, [&] { return reviewOf(i); }});
      if (!finding) continue;
      auto& [first, affected] = shared[finding->harm + finding->remedy];
      if (affected.empty()) first = *finding;
      affected.push_back(i);
    }
    for (const auto& [text, entry] : shared) {
      result.push_back(adviceFor(hazard, entry.first, entry.second, workspace.sharedModel()));
    }
  }
  return result;
}

}  // namespace quantscope
