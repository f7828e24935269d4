#include "core/prepare/raise_opset.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/prepare/node_upgrades.h"

// onnx's own converter is not used: it loses metadata, and silently changes what Resize and Hardmax compute.
namespace quantscope {
namespace {

constexpr int kOldestOpset = 7;  // the first with NumPy's broadcasting, and ONNX Runtime's first

int64_t irVersionFor(int opset) {
  constexpr std::pair<int, int64_t> kFirstOpsets[] = {{25, 13}, {24, 12}, {23, 11}, {21, 10}, {19, 9},
                                                      {15, 8},  {12, 7},  {11, 6},  {10, 5}};
  for (const auto& [first, version] : kFirstOpsets) {
    if (opset >= first) return version;
  }
  return 4;
}

void setOpset(Network& network, int opset) {
  for (auto& entry : *network.proto.mutable_opset_import()) {
    if (entry.domain().empty()) entry.set_version(opset);
  }
}

// Unless a row of operatorChanges() rewrites them, newer versions of these only admit more types or options.
bool onlyWidens(const onnx::NodeProto& node) {
  return isAnyOp(node, {"Add",    "Sub",      "Mul",     "Div",     "Pow",     "Sqrt",      "Erf",
                        "Neg",    "Relu",     "Sigmoid", "Tanh",    "MatMul",  "Gemm",      "Conv",
                        "Cast",   "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose",
                        "Concat", "Slice",    "Gather",  "Expand",  "Shape",   "Size",      "ConstantOfShape",
                        "Equal",  "Less",     "Greater", "Where",   "If",      "Loop"});
}

class OpsetRaiser {
 public:
  OpsetRaiser(const Network& source, int opset)
      : context_{source, opset, GraphIndex(source), FreshNames(source)}, from_(source.opset()) {}

  Raised run() {
    Network network = context_.source;
    editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) { raise(graph); });
    if (context_.hasStaleShapes) {
      editEachGraph(*network.proto.mutable_graph(),
                    [](onnx::GraphProto& graph) { graph.clear_value_info(); });
    }
    setOpset(network, context_.opset);
    network.proto.set_ir_version(std::max(network.proto.ir_version(), irVersionFor(context_.opset)));
    return {std::move(network), needsCheck_};
  }

 private:
  void raise(onnx::GraphProto& graph) {
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph.mutable_node());
    std::map<Fingerprint, std::string> constants;
    for (onnx::NodeProto& node : nodes) {
      Upgrade upgrade{context_, graph, constants, node};
      try {
        if (node.domain().empty()) raise(upgrade);
      } catch (const std::runtime_error& error) {
        const std::string& name =
            node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
        throw Error(fmt::format("The {} node \"{}\" cannot be raised from opset {} to {}: {}.",
                                printable(node.op_type()), printable(name), from_, context_.opset,
                                printable(error.what())));
      }
      for (auto& added : upgrade.before) *graph.add_node() = std::move(added);
      *graph.add_node() = std::move(node);
      for (auto& added : upgrade.after) *graph.add_node() = std::move(added);
    }
  }

  void raise(Upgrade& upgrade) {
    const onnx::NodeProto& node = upgrade.node;
    const onnx::OpSchema* old = onnx::OpSchemaRegistry::Schema(node.op_type(), from_);
    if (!old) {
      // ONNX Runtime had these in the default domain before ONNX did, and keeps them as they were.
      if (!isAnyOp(node, {"LayerNormalization", "SimplifiedLayerNormalization", "ThresholdedRelu"})) {
        throw Error("ONNX does not define this operator");
      }
      needsCheck_ = true;
      return;
    }
    bool isRewritten = false;
    for (const OperatorChange& change : operatorChanges()) {
      if (change.opset <= from_ || change.opset > context_.opset) continue;
      if (std::ranges::find(change.ops, node.op_type()) == change.ops.end()) continue;
      if (!hasInput(node, 0) && !isOp(node, "Scan")) throw Error("it has no input");
      if (node.output_size() == 0) throw Error("it has no output");
      change.apply(upgrade);
      isRewritten = true;
    }
    const onnx::OpSchema* current = onnx::OpSchemaRegistry::Schema(node.op_type(), context_.opset);
    if (!isRewritten && current == old) return;
    current->Verify(node);
    needsCheck_ = needsCheck_ || isRewritten || !onlyWidens(node);
  }

  UpgradeContext context_;
  int from_;
  bool needsCheck_ = false;
};

}  // namespace

Raised raiseOpset(const Network& network, int opset) {
  if (opset <= network.opset()) return {network, false};
  if (network.opset() < kOldestOpset) {
    throw Error(fmt::format(
        "The model has opset {}, and only opsets from {} on can be raised. Export it again at a newer one.",
        network.opset(), kOldestOpset));
  }
  return OpsetRaiser(network, opset).run();
}

Raised lowerOpset(Network network, int opset) {
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) {
      if (!node.domain().empty() || isOp(node, "SimplifiedLayerNormalization")) continue;
      try {
        const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
        if (!schema) throw Error("it is newer");
        schema->Verify(node);
      } catch (const std::runtime_error& error) {
        throw Error(fmt::format("Its {} does not fit opset {}: {}.", printable(node.op_type()), opset,
                                printable(error.what())));
      }
    }
  });
  setOpset(network, opset);
  network.proto.set_ir_version(std::min(network.proto.ir_version(), irVersionFor(opset)));
  return {std::move(network)};
}

}  // namespace quantscope
