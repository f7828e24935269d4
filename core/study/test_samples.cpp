#include "core/study/test_samples.h"

#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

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

}  // namespace quantscope
