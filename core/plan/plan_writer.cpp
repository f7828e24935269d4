#include <fmt/format.h>
#include <fmt/ranges.h>

#include <QByteArray>

#include "core/base/atomic_file.h"
#include "core/base/json.h"
#include "core/plan/folder_plan.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// Pieces of JSON, such as an object's members or a list's items.
using Pieces = std::vector<std::string>;

std::string text(std::string_view value) {
  if (auto quoted = jsonString(value)) return *quoted;
  const QByteArray hex = QByteArrayView(value).toByteArray().toHex();
  return fmt::format(R"({{"hex": "{}"}})", hex.constData());
}

std::string member(std::string_view key, std::string_view value) {
  return fmt::format("\"{}\": {}", key, value);
}

std::string oneLine(const Pieces& members) {
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

// A line for each piece, between brackets that stand at this depth.
std::string block(std::string_view brackets, const Pieces& pieces, size_t depth) {
  if (pieces.empty()) return std::string(brackets);
  const std::string indent = "\n" + std::string(2 * depth, ' ');
  const std::string separator = "," + indent + "  ";
  return fmt::format("{0}{1}  {2}{1}{3}", brackets[0], indent, fmt::join(pieces, separator), brackets[1]);
}

// Every setting, the format first.
Pieces settingsOf(const Scheme& scheme) {
  const auto range = [](const std::optional<RangeMethod>& method) {
    return text(method ? nameOf(*method) : "auto");
  };
  return {member("format", text(nameOf(scheme.format))),
          member("symmetry", text(nameOf(scheme.symmetry))),
          member("granularity", text(nameOf(scheme.granularity))),
          member("range", range(scheme.range)),
          member("rounding", text(nameOf(scheme.rounding))),
          member("reduce_range", scheme.reducedRange ? "true" : "false"),
          member("scale_group", text(scheme.scaleGroup)),
          member("activations", text(nameOf(scheme.activations))),
          member("activation_range", range(scheme.activationRange))};
}

// Never empty, so that a layer with a scheme of its own differs from one that is only pinned.
Pieces differences(const Scheme& scheme, const Pieces& defaults) {
  const Pieces all = settingsOf(scheme);
  Pieces changed;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != defaults[i]) changed.push_back(all[i]);
  }
  return changed.empty() ? Pieces{all.front()} : changed;
}

Pieces idMembers(const LayerId& id) {
  Pieces members{member("name", text(id.name))};
  if (!id.graph.empty()) members.push_back(member("graph", text(id.graph)));
  return members;
}

Pieces safeguardEntries(const Plan& plan) {
  Pieces entries;
  for (const auto& [id, safeguard] : plan.safeguards) {
    Pieces members = idMembers(id);
    if (safeguard.format) members.push_back(member("format", text(nameOf(*safeguard.format))));
    if (safeguard.activations) members.push_back(member("activations", text(nameOf(*safeguard.activations))));
    entries.push_back(oneLine(members));
  }
  return entries;
}

Pieces layerEntries(const Plan& plan) {
  const Pieces defaults = settingsOf(plan.defaults);
  std::set<LayerId> named = plan.pinned;
  for (const auto& [id, scheme] : plan.layers) named.insert(id);
  Pieces entries;
  for (const LayerId& id : named) {
    Pieces members = idMembers(id);
    if (plan.pinned.contains(id)) members.push_back(member("pinned", "true"));
    if (const auto own = plan.layers.find(id); own != plan.layers.end()) {
      std::ranges::copy(differences(own->second, defaults), std::back_inserter(members));
    }
    entries.push_back(oneLine(members));
  }
  return entries;
}

template <class Setting>
Pieces nodeEntries(const std::map<std::string, Setting>& byName, std::string_view key) {
  Pieces entries;
  for (const auto& [name, setting] : byName)
    entries.push_back(oneLine({member("name", text(name)), member(key, text(nameOf(setting)))}));
  return entries;
}

fs::path asWritten(const fs::path& path, const fs::path& folder) {
  if (folder.empty()) return path;
  const fs::path whole = fs::absolute(path);
  const fs::path relative = whole.lexically_relative(fs::absolute(folder));
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

Pieces imageMembers(const ImageSettings& images) {
  const auto numbers = [](const std::vector<float>& values) {
    return fmt::format("[{}]", fmt::join(values, ", "));
  };
  Pieces members;
  if (images.resize) members.push_back(member("resize", text(spelled(*images.resize))));
  if (images.crop) members.push_back(member("crop", text(spelled(*images.crop))));
  if (!images.mean.empty()) members.push_back(member("mean", numbers(images.mean)));
  if (!images.deviation.empty()) members.push_back(member("std", numbers(images.deviation)));
  if (images.bgr) members.push_back(member("bgr", "true"));
  if (images.interpolation) members.push_back(member("interpolation", text(spelled(*images.interpolation))));
  if (images.ignoresPreprocessor) members.push_back(member("ignore_preprocessor", "true"));
  return members;
}

Pieces dataMembers(const DataSettings& data, const fs::path& folder) {
  Pieces members;
  const auto addPath = [&](std::string_view key, const fs::path& path) {
    if (!path.empty()) members.push_back(member(key, text(asWritten(path, folder).generic_string())));
  };
  addPath("samples", data.samples);
  addPath("eval", data.evaluation);
  addPath("labels", data.labels);
  Pieces shapes;
  for (const auto& [name, shape] : data.inputShapes) {
    shapes.push_back(oneLine({member("name", text(name)), member("shape", text(spelled(shape)))}));
  }
  if (!shapes.empty()) members.push_back(member("input_shapes", block("[]", shapes, 2)));
  const Pieces images = imageMembers(data.images);
  if (!images.empty()) members.push_back(member("images", block("{}", images, 2)));
  if (!data.textColumns.empty())
    members.push_back(member("text_column", text(spelledColumns(data.textColumns))));
  const auto addAmount = [&](std::string_view key, int64_t amount) {
    if (amount > 0) members.push_back(member(key, std::to_string(amount)));
  };
  addAmount("sequence_length", data.sequenceLength);
  addAmount("sample_rate", data.sampleRate);
  addAmount("max_samples", data.maxSamples);
  addAmount("max_eval_samples", data.maxEvaluationSamples);
  return members;
}

Pieces judgingMembers(const Judging& judging) {
  Pieces members;
  if (judging.task) members.push_back(member("task", text(nameOf(*judging.task))));
  if (!judging.metric.empty()) members.push_back(member("metric", text(judging.metric)));
  Pieces globs;
  std::ranges::transform(judging.outputs, std::back_inserter(globs), text);
  if (!globs.empty()) members.push_back(member("outputs", fmt::format("[{}]", fmt::join(globs, ", "))));
  if (!judging.command.empty()) members.push_back(member("evaluate", text(judging.command)));
  return members;
}

Pieces goalMembers(const Goal& goal) {
  Pieces members;
  for (const auto& [side, limits] : {std::pair{"at_most", &goal.atMost}, {"at_least", &goal.atLeast}}) {
    Pieces entries;
    for (const auto& [metric, value] : *limits) entries.push_back(text(metric) + ": " + text(value));
    if (!entries.empty()) members.push_back(member(side, oneLine(entries)));
  }
  return members;
}

// The defaults are written in full, so that the plan keeps its meaning if a target's should change.
Pieces modelMembers(std::string first, const Plan& plan, size_t depth) {
  Pieces members{std::move(first), member("target", text(plan.target)),
                 member("defaults", block("{}", settingsOf(plan.defaults), depth)),
                 member("min_elements", std::to_string(plan.minElements))};
  members.push_back(member("protect", plan.protects ? "true" : "false"));
  members.push_back(member("relax", plan.fallsBack ? "true" : "false"));
  members.push_back(member("widen", plan.widens ? "true" : "false"));
  if (plan.plainDequantize) members.push_back(member("weight_form", text(nameOfWeightForm(true))));
  members.push_back(member("precision", text(nameOf(plan.precision))));
  if (!plan.nodePrecisions.empty())
    members.push_back(
        member("node_precisions", block("[]", nodeEntries(plan.nodePrecisions, "precision"), depth)));
  members.push_back(member("layers", block("[]", layerEntries(plan), depth)));
  if (!plan.safeguards.empty())
    members.push_back(member("safeguards", block("[]", safeguardEntries(plan), depth)));
  members.push_back(member("nodes", block("[]", nodeEntries(plan.nodes, "activations"), depth)));
  if (const Pieces judging = judgingMembers(plan.judging); !judging.empty())
    members.push_back(member("judging", block("{}", judging, depth)));
  if (!plan.goal.empty()) members.push_back(member("goal", block("{}", goalMembers(plan.goal), depth)));
  Pieces kept;
  for (const auto& [name, earlier] : plan.kept)
    kept.push_back(block("{}", modelMembers(member("name", text(name)), *earlier, depth + 2), depth + 1));
  if (!kept.empty()) members.push_back(member("kept", block("[]", kept, depth)));
  return members;
}

}  // namespace

std::string folderPlanToJson(const FolderPlan& plan, const fs::path& folder) {
  Pieces members = modelMembers(member("version", std::to_string(kPlanVersion)), plan.common, 1);
  Pieces models;
  for (const auto& [name, own] : plan.models)
    models.push_back(block("{}", modelMembers(member("name", text(name)), own, 3), 2));
  if (!models.empty()) members.push_back(member("models", block("[]", models, 1)));
  members.push_back(member("data", block("{}", dataMembers(plan.common.data, folder), 1)));
  return block("{}", members, 0) + "\n";
}

void saveFolderPlan(const FolderPlan& plan, const fs::path& path) {
  writeFileAtomically(path, folderPlanToJson(plan, fs::absolute(path).parent_path()));
}

}  // namespace quantscope
