#include "core/gradient/branches.h"

#include "core/model/graph.h"
#include "core/model/slicer.h"

namespace quantscope {
namespace {

using Conditions = std::map<std::string, bool>;

// Names are unique across graphs, so a branch's nodes can simply move up.
Network withBranches(const Network& network, const Conditions& conditions) {
  Network inlined = network;
  onnx::GraphProto& graph = *inlined.proto.mutable_graph();
  graph.clear_node();
  for (const onnx::NodeProto& node : network.proto.graph().node()) {
    if (!isOp(node, "If")) {
      *graph.add_node() = node;
      continue;
    }
    const onnx::GraphProto& branch =
        findAttribute(node, conditions.at(node.input(0)) ? "then_branch" : "else_branch")->g();
    graph.mutable_initializer()->MergeFrom(branch.initializer());
    graph.mutable_node()->MergeFrom(branch.node());
    for (int i = 0; i < node.output_size(); ++i)
      *graph.add_node() = makeNode("Identity", {branch.output(i).name()}, node.output(i));
  }
  removeUnused(inlined);
  return inlined;
}

}  // namespace

std::vector<Path> pathsTaken(const Runner& runner, const Path& whole, const Cuts& cuts,
                             const Progress& progress) {
  std::set<std::string> names;
  for (const onnx::NodeProto& node : whole.network->proto.graph().node()) {
    if (isOp(node, "If")) names.insert(node.input(0));
  }
  if (names.empty()) return {whole};

  // As outputs, since one may be a constant.
  const auto asking = std::make_shared<Network>(*whole.network);
  asking->proto.mutable_graph()->clear_output();
  for (const std::string& name : names) asking->proto.mutable_graph()->add_output()->set_name(name);
  removeUnused(*asking);
  std::vector<Conditions> answers(whole.subset.count());
  const auto take = [&](int64_t place, const Tensors& values) {
    auto value = values.begin();
    for (const std::string& name : names) answers[place][name] = value++->values<bool>().front();
  };
  runner.run({asking, cuts}, whole.subset, {take}, {}, progress);

  std::map<Conditions, std::vector<int64_t>> alike;
  for (size_t place = 0; place < answers.size(); ++place)
    alike[answers[place]].push_back(whole.subset.picks[place]);
  std::vector<Path> paths;
  for (const auto& [conditions, picks] : alike) {
    const Path inlined{std::make_shared<Network>(withBranches(*whole.network, conditions)),
                       {whole.subset.samples, picks}};
    std::ranges::move(pathsTaken(runner, inlined, cuts, progress), std::back_inserter(paths));
  }
  return paths;
}

}  // namespace quantscope
