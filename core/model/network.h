#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <string>
#include <unordered_map>

#include "core/model/tensor_source.h"

namespace quantscope {

// A model in the one form that every pass reads and writes:
//  - local functions are inlined, Constant nodes and sparse tensors have become dense initializers
//    of their own graph, and nodes are in topological order;
//  - no value name occurs in two graphs, however they nest;
//  - the IR version is 4 or more, and an initializer is an input only where it is a real default;
//  - an initializer of kInlineBytes or more is a stub (external data at "#"), whose values are in `sources`.
// Copying one copies no weights.
struct Network {
  static constexpr int64_t kInlineBytes = 1024;

  onnx::ModelProto proto;
  std::unordered_map<std::string, TensorSource> sources;  // by initializer name

  int opset() const;  // of the default domain

  // The values of any numeric initializer of this network, stub or not.
  TensorSource sourceOf(const onnx::TensorProto& initializer) const;

  // Gives a new or existing initializer these values, inline or as a stub.
  void assign(onnx::TensorProto& initializer, const std::string& name, const TensorSource& source);
};

// About what the structure takes in memory, with an index of it.
inline int64_t heldBytes(const Network& network) {
  return 8 * static_cast<int64_t>(network.proto.ByteSizeLong());
}

bool isStub(const onnx::TensorProto& tensor);

// Replaces the tensor's type, shape and values, and keeps its name and metadata.
void storeInline(onnx::TensorProto& proto, const Tensor& tensor);

// The tensor's shape. Throws InputError if no tensor can have it.
Shape checkedShape(const onnx::TensorProto& proto);

// Throws InputError unless this many bytes are what the tensor's type and shape need.
void requireByteCount(const onnx::TensorProto& proto, int64_t bytes);

// The values of a numeric TensorProto that holds them itself, in any field. Throws InputError.
Tensor tensorFromProto(const onnx::TensorProto& proto);

}  // namespace quantscope
