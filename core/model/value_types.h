#pragma once

#include <string>
#include <unordered_map>

#include "core/model/model.h"

namespace onnx {
class ValueInfoProto;
}

namespace quantscope {

Port portOf(const onnx::ValueInfoProto& declaration);

// What onnx's inference and the file's declarations know of each tensor value, in any graph,
// initializers included. Values of unknown type, and those that are no tensors, are absent.
using ValueTypes = std::unordered_map<std::string, Port>;

ValueTypes inferValueTypes(const Network& network);  // never throws over a graph it cannot follow

}  // namespace quantscope
