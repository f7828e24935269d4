#include "core/run/cuts.h"

#include <algorithm>

#include "core/model/graph.h"
#include "core/model/slicer.h"

namespace quantscope {
namespace {

constexpr size_t kUsualSegments = 48;
constexpr size_t kMostLayersASegment = 100;  // so that loading one again stays quick

// Only numeric tensors can pass between sessions.
bool mayYieldOtherThanNumbers(const onnx::NodeProto& node) {
  const std::string& op = node.op_type();
  const auto mentions = [&](const char* word) { return op.find(word) != std::string::npos; };
  if (mentions("Sequence") || mentions("Optional") || mentions("String") || node.domain() == "ai.onnx.ml")
    return true;
  if (isOp(node, "Cast")) return intAttribute(node, "to", 0) == onnx::TensorProto::STRING;
  return std::ranges::any_of(node.attribute(), [](const onnx::AttributeProto& attribute) {
    return std::ranges::any_of(attribute.g().output(),
                               [](const auto& port) { return !port.type().has_tensor_type(); });
  });
}

struct Crossing {
  int tensors = 0;
  int others = 0;
};

// For each variable node, the values that are made before it and still needed.
std::vector<Crossing> countCrossings(const onnx::GraphProto& graph, const Slicer& slicer) {
  const std::vector<int>& nodes = slicer.variableNodes();
  std::unordered_map<std::string, size_t> lastRead;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& value : slicer.readsOf(nodes[i])) lastRead[value] = i;
  }
  std::vector<Crossing> crossings(nodes.size() + 1);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const onnx::NodeProto& node = graph.node(nodes[i]);
    const auto kind = mayYieldOtherThanNumbers(node) ? &Crossing::others : &Crossing::tensors;
    for (const std::string& output : node.output()) {
      const auto last = lastRead.find(output);
      if (last == lastRead.end()) continue;
      ++(crossings[i + 1].*kind);
      --(crossings[last->second + 1].*kind);
    }
  }
  for (size_t i = 1; i < crossings.size(); ++i) {
    crossings[i].tensors += crossings[i - 1].tensors;
    crossings[i].others += crossings[i - 1].others;
  }
  return crossings;
}

}  // namespace

Cuts chooseCuts(const Network& network, const std::unordered_set<std::string>& weights) {
  const Slicer slicer(network);
  const std::vector<Crossing> crossings = countCrossings(network.proto.graph(), slicer);
  std::vector<std::pair<int, std::string>> places;
  std::unordered_set<std::string> seen;
  for (size_t i = 0; i < slicer.variableNodes().size(); ++i) {
    for (const std::string& value : network.proto.graph().node(slicer.variableNodes()[i]).input()) {
      if (weights.contains(value) && seen.insert(value).second && i > 0 && crossings[i].others == 0) {
        places.emplace_back(crossings[i].tensors, value);
      }
    }
  }

  Cuts cuts;
  const size_t window = std::min(places.size() / kUsualSegments + 1, kMostLayersASegment);
  for (size_t start = 0; start < places.size(); start += window) {
    const auto candidates = std::span(places).subspan(start, std::min(window, places.size() - start));
    cuts.insert(std::ranges::min_element(candidates, {}, &std::pair<int, std::string>::first)->second);
  }
  return cuts;
}

}  // namespace quantscope
