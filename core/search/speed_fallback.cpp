#include "core/search/speed_fallback.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace quantscope {
namespace {

constexpr double kUncuttable = std::numeric_limits<double>::infinity();

// A flow network, cut by Edmonds and Karp's method.
class FlowNetwork {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;

  size_t addVertex() {
    leaving_.emplace_back();
    return leaving_.size() - 1;
  }

  void connect(size_t from, size_t to, double capacity) {
    leaving_[from].push_back(edges_.size());
    edges_.push_back({to, capacity});
    leaving_[to].push_back(edges_.size());
    edges_.push_back({from, 0});
  }

  // The smallest side of the source that a minimum cut has.
  std::vector<bool> cut() {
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

 private:
  struct Edge {
    size_t to;
    double room;
  };
  struct Tree {
    std::vector<bool> reached;
    std::vector<size_t> via;
  };

  Tree search() const {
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

  std::vector<Edge> edges_;  // each at an even place, and its reverse behind it
  std::vector<std::vector<size_t>> leaving_{2};
};

}  // namespace

std::vector<size_t> quickerInFloat(const TimeModel& time, const Settings& settings) {
  constexpr size_t kFloat = FlowNetwork::kSource;
  constexpr size_t kInteger = FlowNetwork::kSink;
  FlowNetwork network;
  std::vector<size_t> vertices;
  for (size_t i = 0; i < settings.size(); ++i) {
    const size_t vertex =
        vertices.emplace_back(settings[i].scheme.isCalibrated() ? network.addVertex() : kFloat);
    if (vertex == kFloat) continue;
    const double saving = time.timeOf(i, Kernel::Float) - time.timeOf(i, settings[i].kernel);
    network.connect(saving > 0 ? vertex : kFloat, saving > 0 ? kInteger : vertex, std::abs(saving));
  }
  // Any path from a float end of a conversion to an integer one leads through its one edge that can be cut.
  for (const TimeModel::Conversion& conversion : time.conversions()) {
    const size_t entry = network.addVertex();
    const size_t exit = network.addVertex();
    network.connect(entry, exit, conversion.time);
    if (conversion.meetsFloat) network.connect(kFloat, entry, kUncuttable);
    for (const size_t layer : conversion.layers) {
      network.connect(vertices[layer], entry, kUncuttable);
      network.connect(exit, vertices[layer], kUncuttable);
    }
  }

  const std::vector<bool> inFloat = network.cut();
  std::vector<size_t> layers;
  for (size_t i = 0; i < settings.size(); ++i) {
    if (vertices[i] != kFloat && inFloat[vertices[i]]) layers.push_back(i);
  }
  return layers;
}

}  // namespace quantscope
