#include "core/study/measure.h"

namespace quantscope {
namespace {

// So that a cut can lie behind a HardSwish in every plan alike.
QuantizeOptions optionsForProbes(Preparation preparation, bool calibrates) {
  preparation.passes.insert(Pass::Shorten);
  if (calibrates) preparation.passes.insert({Pass::Widen, Pass::Fold});
  return {std::move(preparation), calibrates, Fit::Independent};
}

bool wasFittedTo(const Samples& samples, const Workspace& workspace, const Encoding& encoding) {
  const Samples& own = samples.source();
  const Samples& fitted = workspace.data().calibration->source();
  return encoding.fitsWeights() &&
         (&own == &fitted || (own.feedIdentity != 0 && own.feedIdentity == fitted.feedIdentity));
}

}  // namespace

Subset testSamples(const Workspace& workspace, const Encoding& encoding, const Samples& samples,
                   Budget budget) {
  if (wasFittedTo(samples, workspace, encoding)) {
    if (Subset heldOut = Subset::of(samples, Subset::Role::Validate, budget); heldOut.count() > 0)
      return heldOut;
  }
  return Subset::of(samples, Subset::Role::Test, budget);
}

Subset testSamples(const Workspace& workspace, const Plan& plan, Budget budget, const Progress& progress,
                   const Samples* samples) {
  return testSamples(workspace, workspace.quantizer().apply(plan, progress)->encoding,
                     samples ? *samples : *workspace.data().evaluation, budget);
}

Subset allTestSamples(const Workspace& workspace, const Encoding& encoding) {
  const Subset unseen = testSamples(workspace, encoding, *workspace.data().evaluation);
  return unseen.judgesAFit ? unseen.withFitted() : unseen;
}

std::string whyUntested(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const auto applied = workspace.quantizer().apply(plan, progress);
  const Samples& samples = *workspace.data().evaluation;
  if (samples.synthetic && applied->encoding.usesSamples())
    return "the plan was calibrated and measured on synthetic inputs alone. Give samples.";
  if (wasFittedTo(samples, workspace, applied->encoding) &&
      Subset::of(samples, Subset::Role::Validate).count() == 0)
    return "the plan was measured only on the sample that it was fitted to. Give more samples.";
  return {};
}

std::shared_ptr<const Objective> objectiveOf(const Workspace& workspace, const Judging& judging,
                                             const Progress& progress) {
  const auto& [calibration, evaluation] = workspace.data();
  return workspace.quantizer().references().objective(
      judging, calibration->synthetic ? *evaluation : *calibration, progress);
}

Scorer scorerOf(const Workspace& workspace, const Judging& judging, const Progress& progress) {
  return workspace.quantizer().references().scorer(objectiveOf(workspace, judging, progress), progress);
}

Scorer scorerOf(const Workspace& workspace, const Judging& judging, const Encoding& encoding,
                const Progress& progress) {
  return workspace.quantizer().scorerFor(encoding, objectiveOf(workspace, judging, progress), progress);
}

Quality measurePlan(const Workspace& workspace, const Plan& plan, const Subset& subset,
                    const Progress& progress) {
  const auto applied = workspace.quantizer().apply(plan, progress);
  return scorerOf(workspace, plan.judging, applied->encoding, progress)
      .measure(variantOf(applied, workspace.quantizer().references()), subset, progress,
               {"Measuring samples"});
}

Prober::Prober(const Workspace& workspace, const Plan& base, Preparation preparation, bool calibrates,
               std::shared_ptr<const Objective> objective, const Progress& progress)
    : quantizer_(workspace.quantizer()),
      options_(optionsForProbes(std::move(preparation), calibrates)),
      objective_(std::move(objective)),
      base_(variantOf(quantizer_.apply(base, progress, options_), quantizer_.references(),
                      Optimization::Faithful)) {}

Prober::Prober(const Workspace& workspace, const Plan& base, const Plan& whole, const Progress& progress)
    : Prober(workspace, base, preparationFor(whole, workspace.model()), calibrates(whole, workspace.model()),
             objectiveOf(workspace, whole.judging, progress), progress) {}

std::vector<SampleStatistics> Prober::read(const Plan& plan, const Subset& subset,
                                           const Progress& progress) const {
  const auto applied = std::make_shared<const AppliedPlan>(quantizer_.resolve(plan, progress, options_));
  const Variant variant = variantOf(applied, quantizer_.references(), Optimization::Faithful);
  return quantizer_.scorerFor(applied->encoding, objective_, progress)
      .read(variant, subset, progress, {.keep = variant.boundariesSharedWith(base_)});
}

Quality Prober::measure(const Plan& plan, const Subset& subset, const Progress& progress) const {
  return objective_->pool(read(plan, subset, progress), subset);
}

void dropActivations(Scheme& scheme) {
  scheme.activations = Activations::Float;
}

void dropWeights(Scheme& scheme) {
  // Dynamic activations exist only beside 8-bit weights, so there the two cannot be parted.
  if (scheme.activations != Activations::Dynamic) scheme.format = Format::Float;
}

}  // namespace quantscope
