#include "core/advise/blame.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/plan/edits.h"
#include "core/search/safeguards.h"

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

bool isLossPlain(const Quality& quality) {
  const MetricValue& steady = quality.steady;
  const double best = std::isnan(steady.bestEnd()) ? steady.value : steady.bestEnd();
  return quality.ruined() ||
         (!quality.synthetic && steady.metric->lossAt(best, steady.floatValue) > kPlainLoss);
}

std::optional<Advice> adviseOnLoss(const Plan& plan, const Quality& quality, const ErrorBudget* budget,
                                   const GoalCheck::Part* misses) {
  if (!isLossPlain(quality) && !misses) return {};
  const MetricValue* ruined = quality.ruined();
  Advice advice{.kind = ruined ? "task-lost" : "plain-loss",
                .message = ruined ? describeLoss(quality)
                                  : fmt::format("The loss is plain to see. {}, on {}.",
                                                describe(quality.steady), basisOf(&quality)),
                .remedy = fmt::format("Give the layers more bits, or tune with a limit on {}.",
                                      (ruined ? ruined : &quality.steady)->metric->name)};
  if (misses && !ruined) advice = {"goal-loss", {}, describe(*misses), "Give the layers more bits, or tune."};
  const Remedy remedy = budget ? findRemedy(*budget, plan) : Remedy();
  if (!budget || remedy.layers.empty()) return ruined || misses ? std::optional(advice) : std::nullopt;

  std::vector<std::string> names;
  std::vector<std::pair<Layer, Safeguard>> changes;
  std::set<std::string> ways;
  for (const size_t layer : remedy.layers) {
    const auto& [own, change] = changes.emplace_back(budget->model().layers[layer], remedy.changes.at(layer));
    names.push_back(own.title);
    if (change.format) ways.emplace("more bits");
    if (change.activations) ways.emplace("float activations");
  }
  advice.layers = remedy.layers;
  advice.message +=
      fmt::format(" The gradients put {} of the error on {}.", formatPercent(remedy.share), listed(names));
  advice.remedy =
      fmt::format("Give {} {}{}.", names.size() > 1 ? "them" : "it", fmt::join(ways, " or "),
                  remedy.bytes > 0 ? ", for about " + formatBytes(std::llround(remedy.bytes)) : "");
  advice.apply = [changes = std::move(changes)](Plan mended) {
    for (const auto& [layer, change] : changes)
      assignScheme(mended, layer, change.appliedTo(mended.schemeOf(layer)));
    return mended;
  };
  return advice;
}

std::optional<Advice> adviseOnLoss(const Workspace& workspace, const Plan& plan, const Quality& quality,
                                   const Progress& progress, const GoalCheck::Part* misses) {
  const bool asks = (misses || isLossPlain(quality)) && !workspace.data().calibration->synthetic;
  return adviseOnLoss(plan, quality, asks ? errorBudgetOf(workspace, plan, progress).get() : nullptr, misses);
}

}  // namespace quantscope
