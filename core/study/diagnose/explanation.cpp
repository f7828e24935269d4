#include "core/study/diagnose/explanation.h"

#include "core/study/diagnose/variant.h"

namespace quantscope {

LayerTimes compareLayerTimes(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  return {timeLayers(workspace, floatPlan(Plan()), progress), timeLayers(workspace, plan, progress)};
}

Explanation explain(const Workspace& workspace, const Variant& variant, const Quality& quality,
                    const Progress& progress) {
  constexpr size_t kMostSamples = 8;
  Explanation explanation{traceError(workspace, variant, {}, progress)};
  if (!quality.synthetic)
    explanation.samples = describeWorstSamples(workspace, variant, quality, kMostSamples, false, progress);
  try {
    if (!variant.file) explanation.times = compareLayerTimes(workspace, variant.plan, progress);
  } catch (const Error&) {
    explanation.times.reset();  // the verdict says why
  }
  return explanation;
}

}  // namespace quantscope
