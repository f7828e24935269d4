#include "core/precision/choose_precisions.h"

#include <fmt/format.h>

#include <numeric>

#include "core/base/flow_network.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"

namespace quantscope {
namespace {

constexpr size_t kInFloat32 = FlowNetwork::kSource;
constexpr size_t kInFloat16 = FlowNetwork::kSink;
// By the bytes that are moved for each value: a node reads and writes 4 more in float32, and a cast 6 in all.
constexpr double kNodeCost = 4;
constexpr double kCastCost = 6;

const std::string& labelOf(const onnx::NodeProto& node) {
  return node.name().empty() ? node.output(0) : node.name();
}

class PrecisionChooser {
 public:
  PrecisionChooser(const FloatGraph& graph, const Float16Hazards& hazards, const Plan& plan)
      : graph_(graph), hazards_(hazards), plan_(plan), unmatched_(plan.nodePrecisions) {}

  Precisions choose(const Model& model) && {
    for (const onnx::NodeProto* node : graph_.nodes) place(*node);
    // A layout may hand the cache over in float16, so its casts do not count.
    const bool hasCache = findRole(model.inputs, Role::Cache) != nullptr;
    for (const Port& input : model.inputs) priceCast(input.name, roleOf(input) != Role::Cache);
    for (const onnx::NodeProto* node : placed_) {
      for (const std::string& value : node->output())
        priceCast(value, graph_.isModelOutput(value) && !(hasCache && value.starts_with("present")));
    }
    const std::vector<bool> inFloat32 = network_.cut();

    Precisions result;
    std::vector<const onnx::NodeProto*> kept;
    for (const onnx::NodeProto* node : placed_) {
      const bool isKept = inFloat32[vertices_.at(node)];
      result.byResult[node->output(0)] = isKept ? Precision::Float32 : Precision::Float16;
      if (isKept) kept.push_back(node);
    }
    result.islands = islandsOf(kept);
    for (const auto& [name, precision] : unmatched_)
      result.warnings.push_back(
          {Diagnostic::Kind::Substitute,
           fmt::format("\"{}\" matches no node that computes on floats, so its precision is not set.",
                       name)});
    return result;
  }

 private:
  // A name goes before a glob, and a longer glob before a shorter.
  std::optional<Precision> chosenFor(const onnx::NodeProto& node) {
    std::optional<Precision> chosen;
    size_t best = 0;
    for (const auto& [name, precision] : plan_.nodePrecisions) {
      const bool isName = name == labelOf(node);
      if (!isName && !matchesGlob(name, labelOf(node))) continue;
      unmatched_.erase(name);
      if (const size_t rank = isName ? SIZE_MAX : name.size(); rank >= best) {
        best = rank;
        chosen = precision;
      }
    }
    return chosen;
  }

  std::optional<Float32Reason> hazardOf(const onnx::NodeProto& node) const {
    std::optional<Float32Reason> foremost;
    const auto consider = [&](const Float16Hazards::Reasons& reasons, const std::string& name) {
      const auto found = reasons.find(name);
      if (found != reasons.end() && (!foremost || found->second.cause < foremost->cause))
        foremost = found->second;
    };
    consider(hazards_.nodes, node.output(0));
    for (const std::string& value : node.output()) consider(hazards_.values, value);
    for (const std::string& value : node.input()) consider(hazards_.values, value);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      for (const auto& output : attribute.g().output()) consider(hazards_.values, output.name());
    }
    return foremost;
  }

  void place(const onnx::NodeProto& node) {
    const auto isFloat32 = [&](const std::string& value) { return graph_.isFloat32(value); };
    if (node.output().empty() || graph_.constants.contains(node.output(0)) ||
        isAnyOp(node, {"Shape", "Size"}) ||
        (std::ranges::none_of(node.input(), isFloat32) && std::ranges::none_of(node.output(), isFloat32)))
      return;
    const std::optional<Precision> chosen = chosenFor(node);
    std::optional<Float32Reason> reason = chosen ? std::nullopt : hazardOf(node);
    if (chosen == Precision::Float32) reason = {Float32Cause::Chosen, "The plan says so."};
    if (!reason && !graph_.takesFloat16(node))
      reason = {Float32Cause::NoKernel, "The operator is not known to take float16."};
    placed_.push_back(&node);
    if (reason) {
      reasons_[&node] = *reason;
      vertices_[&node] = kInFloat32;
    } else if (chosen || isProductKernel(node) || isFusedAttention(node)) {
      vertices_[&node] = kInFloat16;
    } else {
      network_.connect(vertices_[&node] = network_.addVertex(), kInFloat16, kNodeCost);
    }
  }

  void priceCast(const std::string& value, bool meetsFloat32) {
    if (!graph_.isFloat32(value)) return;
    std::vector<size_t> ends(meetsFloat32 ? 1 : 0, kInFloat32);
    if (const auto maker = vertices_.find(graph_.index.producer(value)); maker != vertices_.end())
      ends.push_back(maker->second);
    for (const auto& [node, input] : graph_.readersOf(value)) {
      const auto reader = vertices_.find(node);
      ends.push_back(reader != vertices_.end() && graph_.inputFollows(*node, input) ? reader->second
                                                                                    : kInFloat32);
    }
    const auto has = [&](size_t side) { return std::ranges::count(ends, side) > 0; };
    if (!has(kInFloat32) || !has(kInFloat16)) network_.join(ends, kCastCost);  // else it is cast anyway
  }

  std::vector<Island> islandsOf(const std::vector<const onnx::NodeProto*>& kept) const {
    std::unordered_map<const onnx::NodeProto*, size_t> places;
    std::vector<size_t> parents(kept.size());
    std::iota(parents.begin(), parents.end(), 0);
    const auto rootOf = [&](size_t i) {
      while (parents[i] != i) i = parents[i] = parents[parents[i]];
      return i;
    };
    for (size_t i = 0; i < kept.size(); ++i) {
      places[kept[i]] = i;
      for (const std::string& input : kept[i]->input()) {
        if (const auto maker = places.find(graph_.index.producer(input));
            maker != places.end() && graph_.isFloat32(input))
          parents[rootOf(i)] = rootOf(maker->second);
      }
    }
    std::vector<Island> islands;
    std::unordered_map<size_t, size_t> byRoot;
    for (size_t i = 0; i < kept.size(); ++i) {
      const auto [entry, isNew] = byRoot.try_emplace(rootOf(i), islands.size());
      if (isNew) islands.emplace_back();
      const auto reason = reasons_.find(kept[i]);
      islands[entry->second].nodes.push_back(
          {labelOf(*kept[i]), kept[i]->op_type(), kept[i]->output(0),
           reason != reasons_.end()
               ? reason->second
               : Float32Reason{Float32Cause::FewerCasts, "Float16 here would only add casts."}});
    }
    return islands;
  }

  const FloatGraph& graph_;
  const Float16Hazards& hazards_;
  const Plan& plan_;
  std::map<std::string, Precision> unmatched_;
  FlowNetwork network_;
  std::vector<const onnx::NodeProto*> placed_;
  std::unordered_map<const onnx::NodeProto*, size_t> vertices_;
  std::unordered_map<const onnx::NodeProto*, Float32Reason> reasons_;
};

}  // namespace

Precisions choosePrecisions(const FloatGraph& graph, const Float16Hazards& hazards, const Model& model,
                            const Plan& plan) {
  Precisions precisions = PrecisionChooser(graph, hazards, plan).choose(model);
  const auto isPrecaution = [](const Island& island) {
    return std::ranges::any_of(
        island.nodes, [](const auto& node) { return node.reason.cause == Float32Cause::Precaution; });
  };
  if (const int64_t count = std::ranges::count_if(precisions.islands, isPrecaution); count > 0) {
    precisions.warnings.push_back(
        {Diagnostic::Kind::Calibration,
         fmt::format(
             "As a precaution, known hazards stay float32 where no sample shows their range: {}. Other nodes "
             "there may still overflow. Give samples.",
             counted(count, "island"))});
  }
  return precisions;
}

}  // namespace quantscope
