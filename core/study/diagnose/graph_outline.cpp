#include "core/study/diagnose/graph_outline.h"

#include <fmt/format.h>

#include <map>

#include "core/base/parse.h"
#include "core/model/graph.h"
#include "core/model/slicer.h"

namespace quantscope {
namespace {

using Member = GraphOutline::Member;
using Path = std::vector<std::string>;

constexpr size_t kMostMembers = 64;
constexpr size_t kRunLength = 32;
constexpr size_t kDeepestPath = 32;

class Outliner {
 public:
  explicit Outliner(const Model& model) : constants_(constantValues(*model.network)) {
    for (size_t i = 0; i < model.layers.size(); ++i) {
      if (model.layers[i].quantizable) weights_[model.layers[i].value] = {i};
    }
    outline_.blocks.push_back({model.path.filename().string()});
    for (const Port& input : model.inputs)
      makers_[input.name] = add({GraphOutline::Node::Kind::Input, input.name, "Input", input.name}, {}, {});
    addGraph(model.network->proto.graph(), {});
    for (const Port& output : model.outputs)
      add({GraphOutline::Node::Kind::Output, output.name, "Output", output.name}, {output.name}, {});
  }

  GraphOutline finish() && {
    tidy(0);
    adopt(0);
    return std::move(outline_);
  }

 private:
  void addGraph(const onnx::GraphProto& graph, const Path& outer) {
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.output().empty()) continue;
      std::vector<size_t> layers;
      for (const std::string& input : node.input()) {
        if (const auto found = weights_.find(input); found != weights_.end())
          layers.insert(layers.end(), found->second.begin(), found->second.end());
      }
      if (constants_.contains(node.output(0))) {
        for (const std::string& output : node.output()) weights_[output] = layers;
        continue;
      }
      const Path path = pathOf(node, outer);
      std::vector<std::string> reads(node.input().begin(), node.input().end());
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (!attribute.has_g()) continue;
        Path inner = path;
        inner.push_back(
            fmt::format("{} of {}", attribute.name(), node.name().empty() ? node.output(0) : node.name()));
        addGraph(attribute.g(), inner);
        for (const auto& output : attribute.g().output()) reads.push_back(output.name());
      }
      const size_t added = add(
          {.name = node.name(), .op = node.op_type(), .result = node.output(0), .layers = std::move(layers)},
          reads, path);
      for (const std::string& output : node.output()) makers_[output] = added;
    }
  }

  static Path pathOf(const onnx::NodeProto& node, Path path) {
    const auto parts = split(node.name(), "/");
    for (size_t i = 0; i + 1 < parts.size() && path.size() < kDeepestPath; ++i) {
      if (!parts[i].empty()) path.emplace_back(parts[i]);
    }
    return path;
  }

  size_t add(GraphOutline::Node node, const std::vector<std::string>& reads, const Path& path) {
    for (const std::string& value : reads) {
      if (const auto maker = makers_.find(value); !value.empty() && maker != makers_.end())
        node.sources.push_back(maker->second);
    }
    size_t block = 0;
    for (const std::string& part : path) {
      const auto [found, isNew] = children_.try_emplace({block, part}, outline_.blocks.size());
      if (isNew) {
        outline_.blocks[block].members.push_back({true, found->second});
        outline_.blocks.push_back({part});
      }
      block = found->second;
    }
    outline_.blocks[block].members.push_back({false, outline_.nodes.size()});
    outline_.nodes.push_back(std::move(node));
    return outline_.nodes.size() - 1;
  }

  // A block of one member gives way to that member.
  void tidy(size_t block) {
    std::vector<Member> members = outline_.blocks[block].members;
    for (Member& member : members) {
      if (!member.isBlock) continue;
      tidy(member.index);
      const GraphOutline::Block& inner = outline_.blocks[member.index];
      if (inner.members.size() != 1) continue;
      member = inner.members.front();
      if (member.isBlock) outline_.blocks[member.index].title.insert(0, inner.title + "/");
    }
    while (members.size() > kMostMembers) members = cutIntoRuns(members);
    outline_.blocks[block].members = std::move(members);
  }

  std::vector<Member> cutIntoRuns(std::span<const Member> members) {
    std::vector<Member> runs;
    for (size_t first = 0; first < members.size(); first += kRunLength) {
      const auto run = members.subspan(first, std::min(kRunLength, members.size() - first));
      runs.push_back({true, outline_.blocks.size()});
      outline_.blocks.push_back({.members = {run.begin(), run.end()}});
    }
    return runs;
  }

  void adopt(size_t index) {
    GraphOutline::Block& block = outline_.blocks[index];
    for (const auto [isBlock, member] : block.members) {
      if (isBlock) {
        outline_.blocks[member].parent = index;
        adopt(member);
        std::ranges::copy(outline_.blocks[member].nodes, std::back_inserter(block.nodes));
      } else {
        outline_.nodes[member].block = index;
        block.nodes.push_back(member);
      }
    }
    if (block.title.empty() && !block.nodes.empty())
      block.title = fmt::format("Nodes {}–{}", block.nodes.front() + 1, block.nodes.back() + 1);
  }

  std::unordered_set<std::string> constants_;
  std::unordered_map<std::string, std::vector<size_t>> weights_;  // the layers that each constant comes from
  std::unordered_map<std::string, size_t> makers_;
  std::map<std::pair<size_t, std::string>, size_t> children_;
  GraphOutline outline_;
};

}  // namespace

std::optional<Member> GraphOutline::memberHolding(size_t node, size_t block) const {
  Member member{false, node};
  for (size_t holder = nodes[node].block; holder != block; holder = blocks[holder].parent) {
    if (holder == 0) return {};
    member = {true, holder};
  }
  return member;
}

GraphOutline outlineGraph(const Model& model) {
  return Outliner(model).finish();
}

}  // namespace quantscope
