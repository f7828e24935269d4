#include "core/study/diagnose/graph_outline.h"

#include <fmt/format.h>

#include <map>

#include "core/base/parse.h"
#include "core/model/graph.h"
#include "core/model/layer_titles.h"
#include "core/model/model_traits.h"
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
  explicit Outliner(const Model& model) : model_(model), constants_(constantValues(*model.network)) {
    for (size_t i = 0; i < model.layers.size(); ++i) {
      if (model.layers[i].quantizable) weights_[model.layers[i].value] = {i};
    }
    outline_.blocks.push_back({titleOfModel(model.path)});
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
    if (parts.size() > 1) return path;
    // torch.export names the module apart. A number stays with its list, as in "layers.0".
    const std::string module = moduleOf(node);
    const size_t outer = path.size();
    for (const std::string_view part : split(module, ".")) {
      if (path.size() > outer && parseNumber<int>(part)) {
        path.back() += fmt::format(".{}", part);
      } else if (!part.empty() && path.size() < kDeepestPath) {
        path.emplace_back(part);
      }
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
    if (members.size() > kMostMembers) members = gatherLooseNodes(members);
    while (members.size() > kMostMembers) members = cutIntoRuns(members);
    outline_.blocks[block].members = std::move(members);
  }

  // The modules stay in sight, and the nodes between them go into runs.
  std::vector<Member> gatherLooseNodes(std::span<const Member> members) {
    const auto isLoose = [&](const Member& member) {
      return !member.isBlock && outline_.nodes[member.index].kind == GraphOutline::Node::Kind::Operator;
    };
    const auto kindOf = [&](const Member& member) { return outline_.nodes[member.index].kind; };
    std::vector<Member> gathered;
    for (auto first = members.begin(); first != members.end();) {
      const auto end = std::find_if(first + 1, members.end(), [&](const Member& member) {
        return first->isBlock || member.isBlock || kindOf(member) != kindOf(*first);
      });
      // A few inputs or outputs are worth their boxes.
      const std::span run(first, end);
      const bool gathers = run.size() > (isLoose(*first) ? 1 : kRunLength / 4);
      std::ranges::copy(gathers ? cutIntoRuns(run) : std::vector(first, end), std::back_inserter(gathered));
      first = end;
    }
    return gathered;
  }

  // By its first and last module or layer, or else by its operators.
  std::string titleOfRun(const GraphOutline::Block& run) const {
    std::vector<std::string> names;
    std::vector<std::string> operators;
    const std::function<void(const GraphOutline::Block&)> collect = [&](const GraphOutline::Block& block) {
      for (const auto [isBlock, index] : block.members) {
        if (isBlock) {
          runs_.contains(index) ? collect(outline_.blocks[index])
                                : names.push_back(outline_.blocks[index].title);
          continue;
        }
        const GraphOutline::Node& node = outline_.nodes[index];
        if (node.kind != GraphOutline::Node::Kind::Operator) names.push_back(node.name);
        if (!node.layers.empty()) names.push_back(model_.layers[node.layers.front()].title);
        if (std::ranges::count(operators, node.op) == 0) operators.push_back(node.op);
      }
    };
    // A cache has dozens of these, under names too long for a title.
    for (const auto& [kind, noun] : {std::pair{GraphOutline::Node::Kind::Input, "inputs"},
                                     std::pair{GraphOutline::Node::Kind::Output, "outputs"}}) {
      const auto isOfKind = [&, wanted = kind](size_t node) { return outline_.nodes[node].kind == wanted; };
      if (run.nodes.size() > 1 && std::ranges::all_of(run.nodes, isOfKind))
        return std::to_string(run.nodes.size()) + " " + noun;
    }
    collect(run);
    if (names.empty()) return listed(operators, 2);
    return names.front() == names.back() ? names.front() : names.front() + " – " + names.back();
  }

  std::vector<Member> cutIntoRuns(std::span<const Member> members) {
    std::vector<Member> runs;
    for (size_t first = 0; first < members.size(); first += kRunLength) {
      const auto run = members.subspan(first, std::min(kRunLength, members.size() - first));
      runs_.insert(outline_.blocks.size());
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
    if (runs_.contains(index)) block.title = titleOfRun(block);
  }

  const Model& model_;
  std::unordered_set<size_t> runs_;  // the blocks that are no module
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
