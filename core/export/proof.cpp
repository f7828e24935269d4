#include "core/export/proof.h"

#include <fmt/format.h>

#include <array>

#include "core/base/text.h"
#include "core/model/weight_uses.h"
#include "core/precision/float_graph.h"

namespace quantscope {

// The runtime names only the operators that it leaves, so they are held against the network's counts.
bool leavesFloatWork(const Partition& partition, const Network& network) {
  if (partition.left.empty()) return false;
  const FloatGraph graph(network);
  const auto afterWeights = valuesAfterWeights(network, graph.index);
  std::unordered_set<std::string> ofData;
  for (const auto& input : network.proto.graph().input()) {
    if (isFloat(graph.typeOf(input.name()))) ofData.insert(input.name());
  }
  const auto carriesData = [&](const std::string& value) {
    return isFloat(graph.typeOf(value)) && (ofData.contains(value) || afterWeights.contains(value));
  };
  std::map<std::string, int> left = partition.left;
  for (const onnx::NodeProto* node : graph.nodes) {
    if (!isAnyOp(*node, {"Shape", "Size"}) && (std::ranges::any_of(node->input(), carriesData) ||
                                               std::ranges::any_of(node->output(), carriesData))) {
      ofData.insert(node->output().begin(), node->output().end());
    } else {
      --left[node->op_type()];
    }
  }
  return std::ranges::any_of(left, [](const auto& entry) { return entry.second > 0; });
}

std::string nameOf(Proof::Kind kind) {
  return std::array{"documented", "compiled", "ran"}.at(static_cast<size_t>(kind));
}

std::string describe(const Proof& proof) {
  if (proof.tokensPerSecond)
    return fmt::format("Generated in {}, at {:.3g} tokens a second", describe(*proof.runtime),
                       *proof.tokensPerSecond);
  if (const std::optional<Quality>& quality = proof.onSoftware) {
    return fmt::format(
        "Ran in the target's runtime, {}, on a software device, which shows no speed. On {}, {}",
        describe(*proof.runtime), basisOf(&*quality),
        describe(MetricValue{quality->steady.metric, quality->steady.value}));
  }
  if (proof.kind == Proof::Kind::Ran) return "Ran in the target's runtime, " + describe(*proof.runtime);
  std::string text =
      proof.kind == Proof::Kind::Compiled
          ? fmt::format("Compiled for {}, and not run there", describe(*proof.runtime))
          : fmt::format("Follows the documentation of {}, and was not run there", proof.target);
  if (proof.partition) text += ". It takes " + describe(*proof.partition);
  return proof.obstacle.empty() ? text : text + ". " + proof.obstacle;
}

std::string describe(const Partition& partition) {
  std::vector<std::string> left;
  left.reserve(partition.left.size());
  for (const auto& [op, count] : partition.left) left.push_back(fmt::format("{} {}", count, op));
  std::string text = left.empty() ? "the whole graph" : counted(partition.taken, "node");
  if (partition.parts > 0) text += " in " + counted(partition.parts, "part");
  return left.empty() ? text : fmt::format("{}, and leaves {}", text, listed(left, 8));
}

}  // namespace quantscope
