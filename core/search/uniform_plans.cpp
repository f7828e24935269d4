#include "core/search/uniform_plans.h"

#include "core/quantize/quantizer.h"
#include "core/study/estimate.h"
#include "core/study/measure.h"

namespace quantscope {

std::vector<FrontierPoint> uniformPlans(const Model& model, const Plan& plan) {
  const std::vector<std::pair<std::string, Scheme>> schemes{
      {"int8", {}},
      {"int8 asymmetric", {.symmetry = Symmetry::Asymmetric}},
      {"int4", {.format = Format::Int4}},
      {"fp16", {.format = Format::Fp16}},
      {"bf16", {.format = Format::Bf16}},
  };
  std::vector<FrontierPoint> points;
  for (const auto& [label, scheme] : schemes) {
    Plan uniform = plan;
    uniform.defaults = scheme;
    uniform.layers.clear();
    uniform.safeguards.clear();
    uniform.widens = false;
    uniform.nodes.clear();
    for (const Layer& layer : model.layers) {
      if (plan.pinned.contains(layer.id)) uniform.layers[layer.id] = plan.schemeOf(layer);
    }
    points.push_back({.origin = FrontierPoint::Origin::Uniform, .label = label, .plan = std::move(uniform)});
  }
  return points;
}

void measurePoint(FrontierPoint& point, const Workspace& workspace, const Samples& samples,
                  const Progress& progress) {
  point.bytes = estimatePlan(workspace, point.plan, progress).fileBytes;
  if (workspace.quantizer().preparer().whyNotRunnable(samples, progress).empty())
    point.figures = measurePlan(workspace, point.plan,
                                testSamples(workspace, point.plan, {}, progress, &samples), progress)
                        .figures;
}

std::vector<FrontierPoint> measureUniformPlans(const Workspace& workspace, const Plan& plan,
                                               const Progress& progress) {
  // A comparison of schemes: neither pins nor the target's limits may bend them.
  Plan unbound{.target = plan.target,
               .minElements = plan.minElements,
               .protects = false,
               .data = plan.data,
               .judging = plan.judging};
  if (!backendOf(findTarget(plan.target)).runsHere ||
      findTarget(plan.target).weightForm == WeightForm::Trainable) {
    unbound.target = Plan().target;
  }
  std::vector<FrontierPoint> points = uniformPlans(workspace.model(), unbound);
  Stage stage(progress, "Measuring uniform schemes", std::ssize(points));
  for (FrontierPoint& point : points) {
    measurePoint(point, workspace, *workspace.data().evaluation, progress.silent());
    stage.advance();
  }
  return points;
}

std::vector<FrontierPoint> measureKeptPlans(const Workspace& workspace, const Plan& plan,
                                            const Progress& progress) {
  std::vector<FrontierPoint> points;
  Stage stage(progress, "Measuring kept plans", std::ssize(plan.kept));
  for (const KeptPlan& kept : plan.kept) {
    points.push_back({FrontierPoint::Origin::Kept, kept.name,
                      withoutMissingEntries(recallKept(plan, kept.name), workspace.model())});
    measurePoint(points.back(), workspace, *workspace.data().evaluation, progress.silent());
    stage.advance();
  }
  return points;
}

}  // namespace quantscope
