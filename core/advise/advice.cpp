#include "core/advise/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/advise/hazards.h"
#include "core/base/text.h"
#include "core/plan/target.h"

namespace quantscope {
namespace {

using Finding = Hazard::Finding;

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
  for (const size_t layer : layers) names.push_back(model->layers[layer].title);
  Advice advice{hazard.kind, layers, fmt::format("{}. This concerns {}.", finding.harm, listed(names)),
                finding.remedy + '.'};
  if (finding.mend)
    advice.apply = [model, layers, mend = finding.mend](Plan plan) {
      return mendLayers(std::move(plan), *model, layers, mend);
    };
  return advice;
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

  for (const Hazard& hazard : hazardTable()) {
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
