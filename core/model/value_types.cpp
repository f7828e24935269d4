#include "core/model/value_types.h"

#include <onnx/shape_inference/implementation.h>

#include "core/model/graph.h"

namespace quantscope {

Port portOf(const onnx::ValueInfoProto& declaration) {
  const auto& tensor = declaration.type().tensor_type();
  Port port{.name = declaration.name(), .type = static_cast<ElementType>(tensor.elem_type())};
  if (!tensor.has_shape()) return port;
  port.shape.emplace();
  for (const auto& dimension : tensor.shape().dim()) {
    port.shape->push_back(dimension.has_dim_value() ? std::max<int64_t>(dimension.dim_value(), -1) : -1);
    port.dimensionNames.push_back(dimension.dim_param());
  }
  return port;
}

ValueTypes inferValueTypes(const Network& network) {
  onnx::ModelProto proto = network.proto;
  try {
    onnx::shape_inference::InferShapes(proto);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): what was inferred until then holds
  }
  ValueTypes types;
  forEachGraph(proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) {
      types[tensor.name()] = {tensor.name(), static_cast<ElementType>(tensor.data_type()),
                              Shape(tensor.dims().begin(), tensor.dims().end()),
                              std::vector<std::string>(tensor.dims_size())};
    }
    for (const auto* declarations : {&graph.input(), &graph.output(), &graph.value_info()}) {
      for (const auto& declaration : *declarations) {
        Port port = portOf(declaration);
        if (port.type == ElementType::Undefined) continue;
        Port& known = types[declaration.name()];
        if (!known.shape) known = std::move(port);
      }
    }
  });
  return types;
}

}  // namespace quantscope
