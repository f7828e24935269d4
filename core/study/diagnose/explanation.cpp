#include "core/study/diagnose/explanation.h"

#include "core/plan/edits.h"

namespace quantscope {

LayerTimes compareLayerTimes(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  return {timeLayers(workspace, floatPlan(Plan()), progress), timeLayers(workspace, plan, progress)};
}

Explanation explain(const Workspace& workspace, const Subject& subject, const Quality& quality,
                    const Progress& progress) {
  constexpr size_t kMostSamples = 8;
  Explanation explanation{traceError(workspace, subject, {}, progress)};
  if (!quality.synthetic)
    explanation.samples = describeWorstSamples(workspace, subject, quality, kMostSamples, false, progress);
  try {
    if (!subject.file) explanation.times = compareLayerTimes(workspace, subject.plan, progress);
  } catch (const Error&) {
    explanation.times.reset();  // the verdict says why
  }
  return explanation;
}

}  // namespace quantscope
