#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/model/network.h"

namespace quantscope {

// The values, in any graph, that do not depend on what the model is fed.
std::unordered_set<std::string> constantValues(const Network& network);

// Some nodes of the main graph, with all the constants that they need.
struct Slice {
  std::vector<int> nodes;  // ascending
  std::vector<int> initializers;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// Cuts parts out of a network's main graph. The network must outlive it.
class Slicer {
 public:
  explicit Slicer(const Network& network);

  // The nodes that depend on the inputs, in order.
  const std::vector<int>& variableNodes() const { return variableNodes_; }
  bool isConstant(const std::string& value) const { return constants_.contains(value); }
  const std::vector<std::string>& readsOf(int node) const { return reads_[node]; }

  Slice slice(std::span<const int> variableNodes, std::vector<std::string> outputs) const;

  // Equal for slices that compute the same, whichever network they come from.
  Fingerprint identityOf(const Slice& slice) const;

  // The slice as a network of its own. Its inputs get the types that they have in `example`.
  Network extract(const Slice& slice, const Feed& example) const;

 private:
  const Network& network_;
  std::unordered_set<std::string> constants_;
  std::unordered_map<std::string, int> producers_;
  std::unordered_map<std::string, int> initializers_;
  std::vector<std::vector<std::string>> reads_;
  std::vector<int> variableNodes_;
};

}  // namespace quantscope
