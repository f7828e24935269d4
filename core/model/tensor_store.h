#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/input_file.h"
#include "core/model/tensor_source.h"

namespace quantscope {

// Finds the values of the tensors that readStructure() returns: in the tensor, in the model file or
// in a data file. Throws InputError where they are missing or do not fit the shape.
class TensorStore {
 public:
  explicit TensorStore(std::shared_ptr<const InputFile> modelFile) : modelFile_(std::move(modelFile)) {}

  static bool isOnDisk(const onnx::TensorProto& tensor);

  TensorSource sourceOf(const onnx::TensorProto& tensor);
  TensorSource denseSourceOf(const onnx::SparseTensorProto& sparse);

  const std::vector<std::shared_ptr<const InputFile>>& dataFiles() const { return dataFiles_; }

 private:
  std::filesystem::path locate(const std::string& location) const;
  std::shared_ptr<const InputFile> open(const std::string& location);

  std::shared_ptr<const InputFile> modelFile_;
  std::vector<std::shared_ptr<const InputFile>> dataFiles_;
  std::map<std::string, std::shared_ptr<const InputFile>> byLocation_;
  std::map<std::filesystem::path, std::shared_ptr<const InputFile>> byRealPath_;
};

}  // namespace quantscope
