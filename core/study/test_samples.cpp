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

SampleRange testSamples(const Workspace& workspace, const Plan& plan, const Samples& samples, int64_t most,
                        const Progress& progress) {
  if (wasFittedTo(samples, workspace, workspace.quantizer().apply(plan, progress)->encoding)) {
    if (SampleRange heldOut = SampleRange::heldOut(samples, most); heldOut.count > 0) return heldOut;
  }
  return SampleRange::spread(samples, most);
}

SampleRange allTestSamples(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const SampleRange unseen = testSamples(workspace, plan, INT64_MAX, progress);
  return unseen.judgesAFit() ? unseen.withFitted() : unseen;
}

std::string whyUntested(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const auto applied = workspace.quantizer().apply(plan, progress);
  const Samples& samples = *workspace.data().evaluation;
  if (samples.synthetic && applied->encoding.usesSamples())
    return "the plan was calibrated and measured on synthetic inputs alone. Give samples.";
  if (wasFittedTo(samples, workspace, applied->encoding) && SampleRange::heldOut(samples, 1).count == 0)
    return "the plan was measured only on the sample that it was fitted to. Give more samples.";
  return {};
}

}  // namespace quantscope
