#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string_view>
#include <tuple>

namespace quantscope {

// A model's local functions. Points into the model.
class Functions {
 public:
  // Throws InputError if a function calls itself, or if inlining the calls would exceed a limit.
  explicit Functions(const onnx::ModelProto& model);

  const onnx::FunctionProto* calledBy(const onnx::NodeProto& node) const;

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;  // domain, name, overload

  int64_t inlinedNodes(const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes, int depth);
  int64_t inlinedNodes(const onnx::FunctionProto& function, int depth);

  std::map<Key, const onnx::FunctionProto*> byKey_;
  std::map<const onnx::FunctionProto*, int64_t> sizes_;
};

[[noreturn]] void failAsTooManyNodes();
[[noreturn]] void failAsCalledTooDeeply();

}  // namespace quantscope
