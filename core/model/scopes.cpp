#include "core/model/scopes.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace quantscope {
namespace {

using Path = std::vector<std::string>;

constexpr size_t kDeepestPath = 32;
constexpr int64_t kLongestPlainList = 16;  // weights side by side; more are cut into runs
constexpr int64_t kRunLength = 10;

// All but the last part of a name. In a dotted name, an index stays with its list: "layer.3".
Path pathIn(std::string_view name, char separator) {
  Path path;
  for (size_t end = 0; path.size() < kDeepestPath && (end = name.find(separator)) != std::string_view::npos;
       name.remove_prefix(end + 1)) {
    const std::string part(name.substr(0, end));
    if (part.empty()) continue;
    if (separator == '.' && !path.empty() && part.find_first_not_of("0123456789") == std::string::npos) {
      path.back() += "." + part;
    } else {
      path.push_back(part);
    }
  }
  return path;
}

Path pathOf(const Layer& layer) {
  const std::string node = layer.nodes.empty() ? "" : layer.nodes.front();
  // A name such as "/Gemm" is a path too: it places the node at the top.
  if (node.find('/') != std::string::npos) return pathIn(node, '/');
  Path path = pathIn(layer.title, layer.title.find('/') != std::string::npos ? '/' : '.');
  if (!layer.id.graph.empty()) path.insert(path.begin(), layer.id.graph);
  return path;
}

struct Member {
  Layer* layer;
  Path path;
};
using Members = std::vector<Member*>;

int64_t countWeights(const Members& members) {
  return std::ranges::count_if(members, [](const Member* member) { return member->layer->quantizable; });
}

// A group earns its row by holding several weights, or by naming one whose own name does not say as much.
bool isWorthAGroup(const Members& members, const std::string& name) {
  return countWeights(members) > 1 || std::ranges::any_of(members, [&](const Member* member) {
           return member->layer->quantizable && member->layer->title.find(name) == std::string::npos;
         });
}

void placeLoose(const Members& members, const Path& scope) {
  const int64_t weights = countWeights(members);
  int64_t seen = 0;
  for (const Member* member : members) {
    Layer& layer = *member->layer;
    layer.scope = scope;
    if (weights <= kLongestPlainList) continue;
    seen += layer.quantizable ? 1 : 0;
    // The last run also takes a single weight that would be left over.
    const int64_t first = std::clamp<int64_t>(seen - 1, 0, weights - 2) / kRunLength * kRunLength;
    const int64_t last = first + kRunLength + 1 >= weights ? weights : first + kRunLength;
    layer.scope.push_back(fmt::format("Layers {}–{}", first + 1, last));
  }
}

// The members' paths agree before `depth`, and `scope` is the group that they are in.
void place(const Members& members, size_t depth, Path scope) {
  std::unordered_map<std::string, Members> groups;
  for (Member* member : members) {
    if (depth < member->path.size()) groups[member->path[depth]].push_back(member);
  }
  std::erase_if(groups, [](const auto& group) { return !isWorthAGroup(group.second, group.first); });
  Members loose;
  for (Member* member : members) {
    if (depth >= member->path.size() || !groups.contains(member->path[depth])) loose.push_back(member);
  }
  // An only child merges with its parent; at the top, it is a prefix that says nothing.
  if (groups.size() == 1 && countWeights(loose) == 0) {
    if (!scope.empty()) scope.back() += "/" + groups.begin()->first;
    for (Member* member : loose) member->path.clear();
    place(members, depth + 1, scope);
    return;
  }
  placeLoose(loose, scope);
  scope.emplace_back();
  for (const auto& [name, inner] : groups) {
    scope.back() = name;
    place(inner, depth + 1, scope);
  }
}

}  // namespace

void assignScopes(std::vector<Layer>& layers) {
  std::vector<Member> all;
  all.reserve(layers.size());
  Members members;
  for (Layer& layer : layers) members.push_back(&all.emplace_back(Member{&layer, pathOf(layer)}));
  place(members, 0, {});
}

}  // namespace quantscope
