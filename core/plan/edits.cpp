#include "core/plan/edits.h"

#include <set>

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantscope {

void changeFormat(Scheme& scheme, Format format, const Scheme& defaults) {
  if (format == Format::Float) {
    scheme.activations = Activations::Float;
  } else if (scheme == Scheme{.format = Format::Float}) {
    scheme = defaults;  // it has no settings of its own
  } else if (scheme.format == Format::Float && scheme.activations == Activations::Float) {
    scheme.activations = defaults.activations;
  }
  scheme.format = format;
}

void changeScaleGroup(Scheme& scheme, const std::string& group, const Scheme& defaults) {
  if (!infoOf(scheme.format).hasScale()) return;
  scheme.scaleGroup = group;
  scheme.granularity = group.empty() ? defaults.granularity : Granularity{Granularity::Kind::Tensor};
}

void assignScheme(Plan& plan, const Layer& layer, const Scheme& scheme) {
  plan.layers.erase(layer.id);
  if (plan.schemeOf(layer) != scheme) plan.layers[layer.id] = scheme;
}

void editScheme(Plan& plan, const Layer& layer, const SchemeChange& change) {
  Scheme scheme = plan.schemeOf(layer);
  change(scheme);
  assignScheme(plan, layer, scheme);
}

void pin(Plan& plan, const Layer& layer, bool pinned) {
  plan.pinned.erase(layer.id);
  if (pinned) plan.pinned.insert(layer.id);
}

Plan withDefaults(Plan plan, const Scheme& defaults) {
  for (auto& entry : plan.layers) {
    Scheme& scheme = entry.second;
    if (plan.pinned.contains(entry.first) || scheme.format == Format::Float) continue;
    const auto follow = [&](auto... settings) {
      ((scheme.*settings =
            scheme.*settings == plan.defaults.*settings ? defaults.*settings : scheme.*settings),
       ...);
    };
    follow(&Scheme::format, &Scheme::symmetry, &Scheme::granularity, &Scheme::range, &Scheme::rounding,
           &Scheme::reducedRange, &Scheme::activations, &Scheme::activationRange);
  }
  if (plan.defaults != defaults) plan.safeguards.clear();
  plan.defaults = defaults;
  return plan;
}

Plan withTarget(Plan plan, const Target& target) {
  if (plan.target == target.name) return plan;
  if (plan.precision == findTarget(plan.target).precision) plan.precision = target.precision;
  plan.target = target.name;
  plan.protects = plan.fallsBack = plan.widens = true;
  plan.safeguards.clear();
  return withDefaults(std::move(plan), target.defaults);
}

Plan withoutStaleSafeguards(Plan changed, const Plan& before) {
  const auto basisOf = [&](const Plan& plan) {
    Plan basis = onlyDefaults(plan);
    basis.nodes.clear();
    basis.nodePrecisions.clear();
    basis.judging = {.task = plan.judging.task, .outputs = plan.judging.outputs};
    basis.data.evaluation = basis.data.labels = "";
    if (before.data.samples.empty()) basis.data = {};  // such safeguards were typed
    return basis;
  };
  if (changed.safeguards == before.safeguards && basisOf(changed) != basisOf(before))
    changed.safeguards.clear();
  return changed;
}

Plan withData(Plan plan, const DataSettings& data) {
  const Plan before = plan;
  plan.data = data;
  return withoutStaleSafeguards(std::move(plan), before);
}

Plan withEachScheme(Plan plan, const SchemeChange& change) {
  change(plan.defaults);
  for (auto& [id, scheme] : plan.layers) change(scheme);
  return plan;
}

Plan onlyDefaults(Plan plan) {
  plan.layers.clear();
  plan.safeguards.clear();
  plan.pinned.clear();
  plan.goal = {};
  plan.kept.clear();
  return plan;
}

Plan floatPlan(const Plan& plan) {
  return {.target = plan.target,
          .defaults = {.format = Format::Float},
          .data = {.inputShapes = plan.data.inputShapes},
          .plainDequantize = plan.plainDequantize,
          .judging = plan.judging};
}

void keepAs(Plan& plan, const std::string& name) {
  auto copy = std::make_shared<Plan>(plan);
  copy->data = {};
  copy->judging = {};
  copy->goal = {};
  copy->kept.clear();
  std::erase_if(plan.kept, [&](const KeptPlan& kept) { return kept.name == name; });
  plan.kept.push_back({name, std::move(copy)});
}

Plan recallKept(const Plan& plan, std::string_view name) {
  const auto found = std::ranges::find(plan.kept, name, &KeptPlan::name);
  if (found == plan.kept.end()) {
    std::vector<std::string> names(plan.kept.size());
    std::ranges::transform(plan.kept, names.begin(), &KeptPlan::name);
    throw InputError("No plan is kept as \"" + std::string(name) + "\". The plan file keeps " +
                     (names.empty() ? "none" : listed(names, 12)) + ".");
  }
  Plan recalled = *found->plan;
  recalled.data = plan.data;
  recalled.judging = plan.judging;
  recalled.goal = plan.goal;
  recalled.kept = plan.kept;
  return recalled;
}

std::string unusedScaleGroup(const Plan& plan) {
  std::set<std::string> used;
  for (const auto& [id, scheme] : plan.layers) used.insert(scheme.scaleGroup);
  for (int number = 1;; ++number) {
    std::string name = "shared-" + std::to_string(number);
    if (!used.contains(name)) return name;
  }
}

}  // namespace quantscope
