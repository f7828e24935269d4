#pragma once

#include <string>
#include <unordered_map>

#include "core/model/model.h"
#include "core/model/network.h"
#include "core/model/tensor_store.h"

namespace quantscope {

struct Flattened {
  Network network;                                   // its nodes are not sorted yet
  std::unordered_map<std::string, LayerId> origins;  // where the file has each initializer
};

// Copies a stored graph with its functions inlined, its constants as initializers and its value names
// unique. The main graph's values keep their names. Only the graph of the result is set.
// Throws InputError for a value that is defined twice or never.
Flattened flatten(const onnx::ModelProto& stored, TensorStore& store, const Progress& progress);

}  // namespace quantscope
