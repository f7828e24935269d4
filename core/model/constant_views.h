#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/graph.h"

namespace quantscope {

// An initializer, or a value that only rearranges, repeats or converts the values of initializers, or that
// constant arithmetic makes of each of them.
struct ConstantView {
  Shape shape;
  bool isExact = true;  // false where an argument is known only at run time and `shape` is a guess
  bool isFloat = false;
  std::vector<std::string> inputs;  // the views that it is made of; none for an initializer
  // For each axis, the inputs' axis that it runs along, or -1. None if the values keep their order.
  std::optional<std::vector<int64_t>> inputAxes;
  std::optional<std::vector<int64_t>> integers;  // the values of a short integer tensor
  bool isComputed = false;                       // some arithmetic lies on the way
  int depth = 0;
};

// Every constant view of a network, in any graph. A float initializer counts even if it is a default.
class ConstantViews {
 public:
  ConstantViews(const Network& network, const GraphIndex& index);

  const ConstantView* find(const std::string& value) const;

  // Whether the value is the same in every run. A slice of a constant by the input's length is not.
  bool isFixed(const std::string& value) const;

 private:
  void addResults(const onnx::NodeProto& node);
  void addComputed(const onnx::NodeProto& node);
  void addScanSlices(const onnx::NodeProto& scan);

  std::unordered_map<std::string, ConstantView> views_;
  std::unordered_set<std::string> derived_;  // other values that follow from constants alone
};

}  // namespace quantscope
