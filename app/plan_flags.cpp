#include "app/plan_flags.h"

#include "core/plan/overlay.h"
#include "core/plan/plan_file.h"
#include "core/plan/target.h"

namespace quantscope::cli {
namespace {

Scheme overlay(Scheme scheme, const PlanFlags& flags) {
  scheme.format = flags.weights.value_or(scheme.format);
  scheme.symmetry = flags.symmetry.value_or(scheme.symmetry);
  scheme.granularity = flags.granularity.value_or(scheme.granularity);
  scheme.rounding = flags.rounding.value_or(scheme.rounding);
  scheme.activations = flags.activations.value_or(scheme.activations);
  scheme.reducedRange = scheme.reducedRange || flags.reduceRange;
  if (flags.range) {
    scheme.range = flags.range;
    scheme.activationRange.reset();
  }
  if (flags.activationRange) scheme.activationRange = flags.activationRange;
  return scheme;
}

// Layers keep the weights that the plan chose for them, and take the target's activations.
void retarget(Plan& plan, const Target& target) {
  if (plan.target == target.name) return;
  plan.target = target.name;
  plan.defaults = target.defaults;
  for (auto& [id, scheme] : plan.layers) {
    if (scheme.format == Format::Float) continue;
    scheme.activations = target.defaults.activations;
    scheme.activationRange = target.defaults.activationRange;
  }
}

Scheme withFormat(const Plan& plan, const Layer& layer, Format format) {
  if (format == Format::Float) return {.format = Format::Float};
  Scheme scheme = plan.schemeOf(layer);
  if (scheme.format == Format::Float) scheme = plan.defaults;
  scheme.format = format;
  return scheme;
}

}  // namespace

Plan basePlan(const PlanFlags& flags) {
  Plan plan = flags.file.empty() ? Plan() : loadPlan(flags.file);
  if (flags.target) retarget(plan, findTarget(*flags.target));
  plan.minElements = flags.minElements.value_or(plan.minElements);
  plan.defaults = overlay(plan.defaults, flags);
  for (auto& [id, scheme] : plan.layers) {
    const Format chosen = scheme.format;
    if (chosen == Format::Float) continue;
    scheme = overlay(scheme, flags);
    if (plan.pinned.contains(id)) scheme.format = chosen;
  }
  return plan;
}

Plan fitPlan(Plan plan, const PlanFlags& flags, const Model& model) {
  checkPlanFits(plan, model);
  const Plan base = plan;
  for (const auto& [glob, format] : flags.layers) {
    for (const size_t index : matchLayers(model, glob)) {
      const Layer& layer = model.layers[index];
      plan.layers[layer.id] = withFormat(base, layer, format);
      plan.pinned.insert(layer.id);
    }
  }
  for (const std::string& glob : flags.sharedScales) {
    for (const size_t index : matchLayers(model, glob)) {
      Scheme scheme = plan.schemeOf(model.layers[index]);
      if (!infoOf(scheme.format).hasScale()) continue;
      scheme.scaleGroup = glob;
      scheme.granularity = {Granularity::Kind::Tensor};
      plan.layers[model.layers[index].id] = scheme;
    }
  }
  return plan;
}

DataSettings overlayData(DataSettings remembered, const DataFlags& flags) {
  remembered.images = flags.imagePreset.value_or(remembered.images);
  return overlaid(std::move(remembered), flags.given);
}

}  // namespace quantscope::cli
