#include "core/base/flow_network.h"

#include <algorithm>

namespace quantscope {

size_t FlowNetwork::addVertex() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void FlowNetwork::connect(size_t from, size_t to, double cost) {
  leaving_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  leaving_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

// Any path from one of them to another leads through one edge that can be cut.
void FlowNetwork::join(std::span<const size_t> vertices, double cost) {
  const size_t entry = addVertex();
  const size_t exit = addVertex();
  connect(entry, exit, cost);
  for (const size_t vertex : vertices) {
    connect(vertex, entry, kUncuttable);
    connect(exit, vertex, kUncuttable);
  }
}

std::vector<bool> FlowNetwork::cut() {
  Tree tree = search();
  for (; tree.reached[kSink]; tree = search()) {
    double flow = kUncuttable;
    for (size_t at = kSink; at != kSource; at = edges_[tree.via[at] ^ 1].to)
      flow = std::min(flow, edges_[tree.via[at]].room);
    for (size_t at = kSink; at != kSource; at = edges_[tree.via[at] ^ 1].to) {
      edges_[tree.via[at]].room -= flow;
      edges_[tree.via[at] ^ 1].room += flow;
    }
  }
  return tree.reached;
}

FlowNetwork::Tree FlowNetwork::search() const {
  Tree tree{std::vector<bool>(leaving_.size()), std::vector<size_t>(leaving_.size())};
  std::vector<size_t> queue{kSource};
  tree.reached[kSource] = true;
  for (size_t next = 0; next < queue.size() && !tree.reached[kSink]; ++next) {
    for (const size_t edge : leaving_[queue[next]]) {
      const auto [to, room] = edges_[edge];
      if (room <= 0 || tree.reached[to]) continue;
      tree.reached[to] = true;
      tree.via[to] = edge;
      queue.push_back(to);
    }
  }
  return tree;
}

}  // namespace quantscope
