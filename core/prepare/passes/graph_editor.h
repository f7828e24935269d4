#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/model/graph.h"
#include "core/model/value_types.h"

namespace quantscope {

// Edits the main graph in place. Until commit(), nodes stay where they are and index() describes the
// graph as the pass found it. A value that keeps its name must keep its meaning, weights aside.
class GraphEditor {
 public:
  explicit GraphEditor(Network& network);

  const Network& network() const { return network_; }
  const GraphIndex& index() const { return *index_; }
  const auto& nodes() const { return network_.proto.graph().node(); }

  const onnx::TensorProto* floatConstant(const std::string& value) const;  // float32 only
  // The float32 weight of a Conv, ConvTranspose, Gemm or MatMul, if that node alone reads it.
  const onnx::TensorProto* ownWeight(const onnx::NodeProto& node) const;
  // The sole reader of the node's only output, unless it was removed.
  const onnx::NodeProto* successor(const onnx::NodeProto& node) const;
  const Port& portOf(const std::string& value);
  // Whether a constant of this rank is known to broadcast against the value without adding axes.
  bool hasRankOf(const std::string& value, size_t rank);

  onnx::NodeProto& edit(const onnx::NodeProto& node);
  // Keeps the node's name, metadata and outputs, and drops its attributes.
  onnx::NodeProto& replace(const onnx::NodeProto& node, const std::string& op,
                           const std::vector<std::string>& inputs);
  void insertBefore(const onnx::NodeProto& place, onnx::NodeProto node);
  void remove(const onnx::NodeProto& node);
  bool isRemoved(const onnx::NodeProto& node) const { return removed_.contains(&node); }

  std::string freshName(const std::string& wanted) { return names_.take(wanted); }
  std::string addConstant(const std::string& wantedName, const TensorSource& values);
  void assign(const onnx::TensorProto& initializer, const TensorSource& values);

  // Applies insertions and removals, and drops whatever they left without a reader.
  void commit();

 private:
  Network& network_;
  std::optional<GraphIndex> index_;
  FreshNames names_;
  onnx::ModelProto original_;
  std::optional<ValueTypes> types_;  // inferred from original_ on first use
  std::unordered_set<const onnx::NodeProto*> removed_;
  std::unordered_map<const onnx::NodeProto*, std::vector<onnx::NodeProto>> inserted_;
  bool isEdited_ = false;
};

}  // namespace quantscope
