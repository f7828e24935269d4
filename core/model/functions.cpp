#include "core/model/functions.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/limits.h"

namespace quantscope {

Functions::Functions(const onnx::ModelProto& model) {
  for (const auto& function : model.functions()) {
    byKey_[{function.domain(), function.name(), function.overload()}] = &function;
  }
  if (!byKey_.empty()) inlinedNodes(model.graph().node(), 0);
}

const onnx::FunctionProto* Functions::calledBy(const onnx::NodeProto& node) const {
  const auto found = byKey_.find({node.domain(), node.op_type(), node.overload()});
  return found == byKey_.end() ? nullptr : found->second;
}

int64_t Functions::inlinedNodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, int depth) {
  int64_t count = nodes.size();
  for (const auto& node : nodes) {
    if (const auto* function = calledBy(node)) count += inlinedNodes(*function, depth + 1);
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) count += inlinedNodes(attribute.g().node(), depth);
      for (const auto& graph : attribute.graphs()) count += inlinedNodes(graph.node(), depth);
    }
    if (count > limits::kNodes) failAsTooManyNodes();
  }
  return count;
}

int64_t Functions::inlinedNodes(const onnx::FunctionProto& function, int depth) {
  constexpr int64_t kBeingCounted = -1;
  if (depth > limits::kCallDepth) failAsCalledTooDeeply();
  const auto [entry, isNew] = sizes_.try_emplace(&function, kBeingCounted);
  if (isNew) entry->second = inlinedNodes(function.node(), depth);
  if (entry->second != kBeingCounted) return entry->second;
  throw InputError(
      fmt::format("The function \"{}\" is recursive: its calls form a cycle, which ONNX does not allow.",
                  printable(function.name())));
}

void failAsTooManyNodes() {
  throw InputError(fmt::format("With its functions inlined, it is too large: the limit is {} nodes in 2 GB.",
                               limits::kNodes));
}

void failAsCalledTooDeeply() {
  throw InputError(
      fmt::format("Its function calls are nested beyond the limit of {} levels.", limits::kCallDepth));
}

}  // namespace quantscope
