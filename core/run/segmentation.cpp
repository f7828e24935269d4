#include "core/run/segmentation.h"

#include <algorithm>

namespace quantscope {
namespace {

std::vector<std::vector<int>> groupNodes(const onnx::GraphProto& graph, const Slicer& slicer, Cuts cuts) {
  std::vector<std::vector<int>> groups(1);
  for (const int node : slicer.variableNodes()) {
    size_t reached = 0;
    for (const std::string& input : graph.node(node).input()) reached += cuts.erase(input);
    if (reached > 0 && !groups.back().empty()) groups.emplace_back();
    groups.back().push_back(node);
  }
  return groups;
}

void addDefined(const onnx::NodeProto& node, std::vector<std::string>& names) {
  if (node.output_size() > 0) names.push_back(node.output(0));
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    for (const auto& initializer : attribute.g().initializer()) names.push_back(initializer.name());
    for (const auto& inner : attribute.g().node()) addDefined(inner, names);
  }
}

void identify(Segment& segment, const onnx::GraphProto& graph, const Slicer& slicer) {
  for (const int initializer : segment.slice.initializers)
    segment.defined.push_back(graph.initializer(initializer).name());
  for (const int node : segment.slice.nodes) addDefined(graph.node(node), segment.defined);
  segment.content = slicer.identityOf(segment.slice);
  for (const std::string& name : segment.crossing)
    segment.crossingIdentity = fingerprint(segment.crossingIdentity, name);
  for (const std::string& tap : segment.taps) {
    if (segment.crossing.contains(tap)) continue;
    segment.slice.outputs.push_back(tap);
    segment.tapsIdentity = fingerprint(segment.tapsIdentity, tap);
  }
}

}  // namespace

// Works backwards, since what a segment must yield is what later ones read.
Segmentation::Segmentation(std::shared_ptr<const Network> whole, const Cuts& cuts,
                           const std::vector<std::string>& taps)
    : network(std::move(whole)), slicer(*network) {
  const onnx::GraphProto& graph = network->proto.graph();
  const std::set<std::string> tapped(taps.begin(), taps.end());
  const auto groups = groupNodes(graph, slicer, cuts);
  segments.resize(groups.size());
  std::set<std::string> needed;
  for (const auto& output : graph.output()) needed.insert(output.name());
  for (size_t i = groups.size(); i-- > 0;) {
    Segment& segment = segments[i];
    segment.crossing = needed;
    std::vector<std::string> outputs;
    std::ranges::copy_if(needed, std::back_inserter(outputs),
                         [&](auto& name) { return slicer.isConstant(name); });
    for (const int node : groups[i]) {
      for (const std::string& output : graph.node(node).output()) {
        if (needed.contains(output)) outputs.push_back(output);
        if (tapped.contains(output)) segment.taps.insert(output);
      }
    }
    for (const std::string& output : outputs) needed.erase(output);
    segment.slice = slicer.slice(groups[i], std::move(outputs));
    needed.insert(segment.slice.inputs.begin(), segment.slice.inputs.end());
    identify(segment, graph, slicer);
  }
  for (const auto& input : graph.input()) {
    if (tapped.contains(input.name())) inputTaps.push_back(input.name());
  }
}

}  // namespace quantscope
