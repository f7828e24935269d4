#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

namespace quantscope {

// Puts vertices on two sides at the least cost: a minimum cut, by Edmonds and Karp's method.
class FlowNetwork {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  static constexpr double kUncuttable = std::numeric_limits<double>::infinity();

  size_t addVertex();
  // The cost is paid if `from` is on the side of the source and `to` is not.
  void connect(size_t from, size_t to, double cost);
  // The cost is paid once unless all are on one side.
  void join(std::span<const size_t> vertices, double cost);

  // The smallest side of the source that a minimum cut has.
  std::vector<bool> cut();

 private:
  struct Edge {
    size_t to;
    double room;
  };
  struct Tree {
    std::vector<bool> reached;
    std::vector<size_t> via;
  };

  Tree search() const;

  std::vector<Edge> edges_;  // each at an even place, and its reverse behind it
  std::vector<std::vector<size_t>> leaving_{2};
};

}  // namespace quantscope
