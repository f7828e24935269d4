#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/model/network.h"
#include "core/model/operator_traits.h"

// Looking things up in a Network, and small edits to one.
namespace quantscope {

// Whether the node is this operator of the default domain.
bool isOp(const onnx::NodeProto& node, std::string_view op);
bool isAnyOp(const onnx::NodeProto& node, std::initializer_list<std::string_view> ops);
bool hasInput(const onnx::NodeProto& node, int index);  // an optional input may be absent or ""

const onnx::AttributeProto* findAttribute(const onnx::NodeProto& node, std::string_view name);
int64_t intAttribute(const onnx::NodeProto& node, std::string_view name, int64_t fallback);
float floatAttribute(const onnx::NodeProto& node, std::string_view name, float fallback);
std::string stringAttribute(const onnx::NodeProto& node, std::string_view name, const std::string& fallback);
std::vector<int64_t> intsAttribute(const onnx::NodeProto& node, std::string_view name,
                                   const std::vector<int64_t>& fallback = {});

// These replace an attribute of the same name.
void setIntAttribute(onnx::NodeProto& node, const std::string& name, int64_t value);
void setFloatAttribute(onnx::NodeProto& node, const std::string& name, float value);
void setStringAttribute(onnx::NodeProto& node, const std::string& name, const std::string& value);
void setIntsAttribute(onnx::NodeProto& node, const std::string& name, const std::vector<int64_t>& values);

onnx::NodeProto makeNode(const std::string& op, const std::vector<std::string>& inputs,
                         const std::string& output);

// Of ONNX Runtime's own operators.
inline constexpr const char* kRuntimeDomain = "com.microsoft";
void importRuntimeOperators(Network& network);

// Visits the graph, then every graph nested in it.
void forEachGraph(const onnx::GraphProto& graph, const std::function<void(const onnx::GraphProto&)>& visit);
void editEachGraph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& edit);

// All nodes, nested ones too, each after those that it depends on.
std::vector<const onnx::NodeProto*> nodesInOrder(const Network& network);

bool hasQdqPairs(const Network& network);  // or a DequantizeLinear alone

// The node's inputs, then the outer values that its nested graphs read; no empty names.
std::vector<std::string> valuesReadBy(const onnx::NodeProto& node);

// Who makes and who reads each value, over all nested graphs. Points into the network, so it is
// stale once nodes or initializers are added or removed.
class GraphIndex {
 public:
  struct Use {
    const onnx::NodeProto* node;
    int input;
  };

  explicit GraphIndex(const Network& network);

  const onnx::NodeProto* producer(const std::string& value) const;
  std::span<const Use> uses(const std::string& value) const;  // in graph order
  bool isOutput(const std::string& value) const;              // of any graph
  const onnx::GraphProto* graphOf(const onnx::NodeProto& node) const;

  // The one node that reads the value, once, in the graph that makes it; null if anything else sees it.
  const onnx::NodeProto* soleReader(const std::string& value) const;

  // An initializer that no input overrides.
  const onnx::TensorProto* constant(const std::string& value) const;
  // The value of a constant of one element.
  std::optional<float> scalar(const std::string& value) const;

 private:
  struct Value {
    const onnx::GraphProto* graph = nullptr;
    const onnx::NodeProto* producer = nullptr;
    const onnx::TensorProto* initializer = nullptr;
    std::vector<Use> uses;
    bool isInput = false;
    bool isOutput = false;
  };

  const Value& find(const std::string& value) const;

  const Network& network_;
  std::unordered_map<std::string, Value> values_;
  std::unordered_map<const onnx::NodeProto*, const onnx::GraphProto*> graphs_;
};

// Hands out value names that the network does not use yet.
class FreshNames {
 public:
  explicit FreshNames(const Network& network);

  std::string take(const std::string& wanted);

 private:
  std::unordered_set<std::string> taken_;
};

// Removes nodes, initializers, sources and value_info entries that no output depends on.
void removeUnused(Network& network);

}  // namespace quantscope
