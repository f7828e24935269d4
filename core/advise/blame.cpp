#include "core/advise/blame.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"

namespace quantscope {

Blame rankByHarm(const LayerEvidence& evidence) {
  const std::vector<LayerEstimate>& layers = evidence.estimate.layers;
  Blame blame;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].scheme.format != Format::Float) blame.layers.push_back(i);
  }
  std::vector<std::optional<double>> effects(layers.size());
  if (const Sensitivity* sensitivity = evidence.sensitivity) {
    for (const LayerSensitivity& one : sensitivity->layers)
      effects[one.layer] = (sensitivity->mode == SensitivityMode::Alone ? 1 : -1) * one.whole.decibels();
  }
  const bool byEffect = std::ranges::all_of(blame.layers, [&](size_t i) { return effects[i].has_value(); });
  const bool byOutput = std::ranges::all_of(
      blame.layers, [&](size_t i) { return i < evidence.outputs.size() && evidence.outputs[i]; });
  std::ranges::stable_sort(blame.layers, {}, [&](size_t i) {
    return byEffect ? *effects[i] : (byOutput ? *evidence.outputs[i] : layers[i].error).sqnrDb();
  });
  blame.basis = byEffect   ? "that harm the model most"
                : byOutput ? "whose own outputs suffer most"
                           : "whose weights suffer most";
  return blame;
}

std::optional<Advice> lostTask(const Model& model, const Quality& quality, const LayerEvidence& evidence) {
  constexpr size_t kBlamed = 3;
  const MetricValue* ruined = quality.ruined();
  if (!ruined) return {};
  Blame blame = rankByHarm(evidence);
  blame.layers.resize(std::min(blame.layers.size(), kBlamed));
  std::vector<std::string> names;
  names.reserve(blame.layers.size());
  for (const size_t layer : blame.layers) names.push_back(model.layers[layer].title);
  std::string message = describeLoss(quality);
  if (!names.empty()) message += fmt::format(" The layers {} are {}.", blame.basis, listed(names));
  return Advice{"task-lost", blame.layers, message,
                fmt::format("Give them more bits, or tune with a limit on {}.", ruined->metric->name)};
}

}  // namespace quantscope
