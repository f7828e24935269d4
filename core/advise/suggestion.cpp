#include "core/advise/suggestion.h"

#include <fmt/format.h>

#include <cmath>

#include "core/advise/hazards.h"
#include "core/base/units.h"
#include "core/plan/edits.h"

namespace quantscope {
namespace {

// The effect of one layer alone: an SQNR, or a KL of 0.001 and 0.00025. The other layers will add their noise
// to it.
constexpr double kPoorOutputDb = 30;
constexpr double kAmpleOutputDb = 36;

double bitsOf(const Scheme& scheme) {
  return infoOf(scheme.format).bits;
}

// Activations and rounding stay.
Scheme withWeightsOf(const Scheme& weights, const Scheme& current, const Scheme& defaults) {
  Scheme result = current;
  changeFormat(result, weights.format, defaults);
  const RangeMethod activationRange = result.rangeForActivations();
  result.symmetry = weights.symmetry;
  result.granularity = weights.granularity;
  result.range = weights.range;
  // Activations follow the weights' range method unless they have their own.
  if (result.isCalibrated() && result.rangeForActivations() != activationRange)
    result.activationRange = activationRange;
  return result;
}

class Suggester {
 public:
  Suggester(const Layer& layer, const LayerReview& review, const Plan& plan, double inputSpread)
      : layer_(layer),
        review_(review),
        plan_(plan),
        target_(findTarget(plan.target)),
        inputSpread_(inputSpread) {}

  // The review's own choice, or the next wider one that the plan can take.
  Suggestion byWeights() const {
    if (auto own = fitted(review_.suggestion)) return *own;
    for (const Suggestion& option : review_.byWidth) {
      auto wider = bitsOf(option.scheme) > bitsOf(review_.suggestion.scheme) ? fitted(option) : std::nullopt;
      if (!wider) continue;
      const std::string cause =
          inputSpread_ < kExtremeSpread
              ? "this plan's target and activations need more"
              : fmt::format(
                    "one input channel reaches {:.0f} times as far as the median, and magnifies their error",
                    inputSpread_);
      wider->reason = fmt::format("The weights alone would take {} bits, but {}: {}.",
                                  bitsOf(review_.suggestion.scheme), cause, option.reason);
      return *wider;
    }
    return keptFloat("The target takes no scheme that suits these weights.");
  }

  Suggestion bySensitivity(const Scheme& measured, double outputDb, const std::string& finding) const {
    const bool poor = outputDb < kPoorOutputDb;
    for (const Suggestion& option : review_.byWidth) {
      const double moreBits = bitsOf(option.scheme) - bitsOf(measured);
      const double expectedDb = outputDb + kDecibelsPerBit * moreBits;
      const bool widest = &option == &review_.byWidth.back();
      const bool suits = poor ? moreBits > 0 && (expectedDb >= kPoorOutputDb || widest)
                              : moreBits < 0 && expectedDb >= kAmpleOutputDb;
      if (auto chosen = suits ? fitted(option) : std::nullopt) {
        chosen->reason = fmt::format("{}, so it {}: {}.", finding,
                                     poor ? "needs more bits" : "can do with fewer bits", option.reason);
        return *chosen;
      }
    }
    if (poor) return keptFloat(finding + ", so it is best left in float.");
    const auto known =
        std::ranges::find(review_.byWidth, withWeightsOf(measured, {}, {}), &Suggestion::scheme);
    const double weightsDb = known == review_.byWidth.end() ? std::nan("") : known->sqnrDb;
    return fitted({measured, finding + ", which is enough, and this plan has no room for fewer bits.",
                   weightsDb})
        .value_or(byWeights());
  }

 private:
  // None if advice would answer it with another width.
  std::optional<Suggestion> fitted(Suggestion option) const {
    Scheme scheme = withWeightsOf(option.scheme, plan_.schemeOf(layer_), plan_.defaults);
    const Scheme mended = withoutHazards(scheme, layer_, review_, target_, inputSpread_);
    // Weights that need more than an integer kernel offers give up the kernel.
    if (bitsOf(scheme) >= 8 && mended.hasKernelWeights() && !scheme.hasKernelWeights())
      scheme.activations = Activations::Float;
    option.scheme = withoutHazards(scheme, layer_, review_, target_, inputSpread_);
    return bitsOf(option.scheme) == bitsOf(scheme) ? std::optional(option) : std::nullopt;
  }

  Suggestion keptFloat(std::string reason) const {
    return {withWeightsOf({.format = Format::Float}, plan_.schemeOf(layer_), plan_.defaults),
            std::move(reason), INFINITY};
  }

  const Layer& layer_;
  const LayerReview& review_;
  const Plan& plan_;
  const Target& target_;
  double inputSpread_;
};

}  // namespace

Suggestion suggestScheme(const Layer& layer, const LayerReview& review, const Plan& plan,
                         const LayerSensitivity* alone, double inputSpread) {
  const Suggester suggester(layer, review, plan, inputSpread);
  if (!alone || review.byWidth.empty() || alone->scheme.format == Format::Float) return suggester.byWeights();
  const Effect effect = alone->weights.value_or(alone->whole);
  const double outputDb = effect.decibels();
  if (!alone->reached || std::isnan(outputDb) || outputDb == INFINITY) return suggester.byWeights();
  const std::string weights = describe(Suggestion{alone->scheme});
  const std::string subject = alone->weights ? fmt::format("With only its weights quantized, to {},", weights)
                                             : fmt::format("Alone at {},", weights);
  return suggester.bySensitivity(alone->scheme, outputDb,
                                 fmt::format("{} this layer leaves the model's {} at {}", subject,
                                             inSentence(*effect.steady.metric), effect.text()));
}

std::string describe(const Suggestion& suggestion) {
  Scheme weights = suggestion.scheme;
  weights.activations = Activations::Float;
  return describe(weights);
}

}  // namespace quantscope
