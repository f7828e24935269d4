#include "core/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/graph.h"
#include "core/plan/target.h"

namespace quantscope {
namespace {

std::string mention(const LayerId& id) {
  return id.graph.empty() ? fmt::format("\"{}\"", id.name) : fmt::format("\"{}\" in {}", id.name, id.graph);
}

std::vector<std::string> missingNodes(const Plan& plan, const Model& model) {
  if (plan.nodes.empty()) return {};
  auto unseen = plan.nodes;
  forEachGraph(model.network->proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) unseen.erase(node.name());
  });
  std::vector<std::string> names;
  names.reserve(unseen.size());
  for (const auto& [name, activations] : unseen) names.push_back(fmt::format("\"{}\"", name));
  return names;
}

Scheme schemeFor(LayerRole role, Scheme scheme, std::string_view target) {
  if (role == LayerRole::FrontEnd) return {.format = Format::Float};
  if (role == LayerRole::Inner || infoOf(scheme.format).bits >= 8 ||
      !findTarget(target).highPrecisionEmbeddings)
    return scheme;
  return {.rounding = scheme.rounding,
          .activations = scheme.activations,
          .activationRange = scheme.activationRange};
}

}  // namespace

Scheme Safeguard::appliedTo(Scheme scheme) const {
  if (format && infoOf(*format).bits > infoOf(scheme.format).bits) scheme.format = *format;
  if (activations) scheme.activations = Activations::Float;
  return scheme;
}

Scheme Plan::schemeOf(const Layer& layer) const {
  if (!layer.quantizable) return {.format = Format::Float};
  if (const auto found = layers.find(layer.id); found != layers.end()) return found->second;
  if (layer.source.size() < minElements) return {.format = Format::Float};
  const Scheme usual = protects ? schemeFor(layer.role, defaults, target) : defaults;
  const Safeguard* safeguard = safeguardOf(layer);
  return safeguard ? safeguard->appliedTo(usual) : usual;
}

const Safeguard* Plan::safeguardOf(const Layer& layer) const {
  const auto found = safeguards.find(layer.id);
  return found == safeguards.end() || layers.contains(layer.id) || layer.source.size() < minElements
             ? nullptr
             : &found->second;
}

std::string nameOf(Fallback fallback) {
  return std::array{"blocks", "float", "speed"}.at(static_cast<size_t>(fallback));
}

Fallback parseFallback(std::string_view text) {
  for (const Fallback fallback : {Fallback::ToBlocks, Fallback::ToFloat, Fallback::ForSpeed}) {
    if (lowercase(trimmed(text)) == nameOf(fallback)) return fallback;
  }
  throw InputError(
      fmt::format("\"{}\" is no fallback for activations. Choose blocks, float or speed.", text));
}

bool asksForGptq(const Plan& plan) {
  return plan.defaults.rounding != Rounding::Nearest ||
         std::ranges::any_of(plan.layers,
                             [](const auto& entry) { return entry.second.rounding != Rounding::Nearest; });
}

bool writesRuntimeOperators(const Plan& plan) {
  return findTarget(plan.target).runtimeOperators && !plan.plainDequantize;
}

Plan planForTarget(std::string_view target) {
  const Target& row = findTarget(target);
  return {.target = std::string(row.name), .defaults = row.defaults, .precision = row.precision};
}

std::string nameOfWeightForm(bool plainDequantize) {
  return plainDequantize ? "dequantize" : "auto";
}

bool KeptPlan::operator==(const KeptPlan& other) const {
  return name == other.name && (plan == other.plan || *plan == *other.plan);
}

bool parseWeightForm(std::string_view text) {
  for (const bool plain : {false, true}) {
    if (lowercase(trimmed(text)) == nameOfWeightForm(plain)) return plain;
  }
  throw InputError(fmt::format("\"{}\" is not a weight form. Choose auto or dequantize.", text));
}

std::vector<size_t> matchLayers(const Model& model, std::string_view glob) {
  std::vector<size_t> matches;
  const Layer* kept = nullptr;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    if (layer.id.name != glob && !matchesGlob(glob, layer.id.name) && !matchesGlob(glob, layer.title))
      continue;
    if (layer.quantizable) {
      matches.push_back(i);
    } else if (!kept) {
      kept = &layer;
    }
  }
  if (!matches.empty()) return matches;
  if (kept) {
    throw InputError(fmt::format("\"{}\" matches no layer that can be quantized. {} stays float: {}", glob,
                                 mention(kept->id), kept->reason));
  }
  throw InputError(fmt::format("\"{}\" matches no layer of {}. `quantscope inspect` lists their names.", glob,
                               model.path.filename().string()));
}

void checkPlanFits(const Plan& plan, const Model& model) {
  std::set<LayerId> unseen = plan.pinned;
  for (const auto& [id, scheme] : plan.layers) unseen.insert(id);
  std::vector<std::string> unquantizable;
  for (const Layer& layer : model.layers) {
    unseen.erase(layer.id);
    const auto entry = plan.layers.find(layer.id);
    if (!layer.quantizable && entry != plan.layers.end() && entry->second.format != Format::Float) {
      unquantizable.push_back(mention(layer.id));
    }
  }
  std::vector<std::string> missing;
  std::ranges::transform(unseen, std::back_inserter(missing), mention);

  std::vector<std::string> problems;
  const auto add = [&](std::string_view what, const std::vector<std::string>& names) {
    if (!names.empty()) problems.push_back(fmt::format("{} {}", what, listed(names, 5)));
  };
  add("has no layer", missing);
  add("cannot quantize", unquantizable);
  add("has no node", missingNodes(plan, model));
  if (problems.empty()) return;
  throw InputError(
      fmt::format("The plan does not fit {}, which {}. Remove these entries, or open the model that the "
                  "plan was made for.",
                  model.path.filename().string(), fmt::join(problems, ", and ")));
}

Plan withoutMissingEntries(Plan plan, const Model& model) {
  std::set<LayerId> present;
  for (const Layer& layer : model.layers) {
    if (layer.quantizable) present.insert(layer.id);
  }
  std::erase_if(plan.layers, [&](const auto& entry) { return !present.contains(entry.first); });
  std::erase_if(plan.safeguards, [&](const auto& entry) { return !present.contains(entry.first); });
  std::erase_if(plan.pinned, [&](const LayerId& id) { return !present.contains(id); });
  auto unseen = std::exchange(plan.nodes, {});
  forEachGraph(model.network->proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) plan.nodes.insert(unseen.extract(node.name()));
  });
  return plan;
}

}  // namespace quantscope
