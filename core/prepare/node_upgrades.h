#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/model/graph.h"
#include "core/model/value_types.h"

namespace quantscope {

// What all upgrades of one network share.
struct UpgradeContext {
  const Network& source;
  int opset;  // the one to reach
  GraphIndex index;
  FreshNames names;
  std::optional<ValueTypes> types;  // inferred on first use
  bool hasStaleShapes = false;
};

// A node that is being rewritten for a newer opset, with what it needs around it.
struct Upgrade {
  UpgradeContext& context;
  onnx::GraphProto& graph;
  std::map<Fingerprint, std::string>& constants;  // those added to this graph
  onnx::NodeProto& node;
  std::vector<onnx::NodeProto> before;
  std::vector<onnx::NodeProto> after;
};

// How operators changed at one opset. Changes that only admit more types or options need no row.
struct OperatorChange {
  int opset;
  std::vector<std::string_view> ops;
  void (*apply)(Upgrade&);  // throws Error, with the cause alone, if the node has no equivalent
};

// Every change since opset 7, oldest first.
std::span<const OperatorChange> operatorChanges();

}  // namespace quantscope
