#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/graph.h"

namespace quantscope {

// Appends nodes and constants to one graph of a network. The names that it makes follow from what they
// stand for, never from a count over the graph, so that an edit elsewhere leaves them as they were.
class GraphWriter {
 public:
  GraphWriter(Network& network, onnx::GraphProto& graph, FreshNames& names);

  // Values made from now on are called after this.
  void setTopic(const std::string& topic);

  // Returns the output's name: `output`, or a new one.
  std::string add(const std::string& op, const std::vector<std::string>& inputs,
                  const std::string& output = {});
  // One of ONNX Runtime's own.
  std::string addRuntimeOperator(const std::string& op, const std::vector<std::string>& inputs);
  std::string append(onnx::NodeProto node);
  std::string cast(const std::string& value, ElementType type);
  std::string reshape(const std::string& value, const Shape& shape);
  // A one-input Sum, which ONNX Runtime keeps and matches no pattern across.
  std::string barrier(const std::string& value) { return add("Sum", {value}); }
  // The same for a compiler that takes no Sum, and computes floats in 16 bits anyway.
  std::string clipToHalf(const std::string& value) {
    return add("Clip", {value, floats({}, {-65504}), floats({}, {65504})});
  }

  std::string newName();
  std::string newName(const std::string& wanted) { return names_.take(wanted); }
  onnx::NodeProto& last() { return *graph_.mutable_node()->rbegin(); }
  // Gives the last node's output this name.
  void finishAs(const std::string& name) { last().set_output(0, name); }

  // A constant value that several layers need is made once, under names that follow from its identity.
  std::string shared(Fingerprint identity, const std::function<std::string()>& make);

  std::string store(const std::string& wantedName, const TensorSource& source);
  // Equal constants are stored once.
  std::string constant(const Tensor& tensor);
  std::string floats(Shape shape, const std::vector<float>& values);
  std::string integers(ElementType type, Shape shape, const std::vector<int64_t>& values);
  std::string list(const std::vector<int64_t>& values) {
    return integers(ElementType::Int64, {std::ssize(values)}, values);
  }

 private:
  Network& network_;
  onnx::GraphProto& graph_;
  FreshNames& names_;
  std::string prefix_;
  int made_ = 0;
  std::unordered_map<Fingerprint, std::string> constants_;
};

}  // namespace quantscope
