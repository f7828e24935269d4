#include <fmt/format.h>

#include "core/base/error.h"
#include "core/data/readers.h"
#include "core/model/network.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// A tensor that bears no input's name goes to the input at its position.
NamedArray readTensor(const fs::path& path, size_t position, const std::vector<Port>& inputs) {
  const ByteSource bytes = fileBytes(path);
  checkSampleFits(static_cast<double>(bytes.size));
  onnx::TensorProto proto;
  if (!proto.ParseFromString(bytes.text(0, bytes.size)) || proto.data_type() == 0) {
    throw InputError(fmt::format("{} is damaged, or is no ONNX tensor. Save it with onnx.save_tensor.",
                                 path.filename().string()));
  }
  const bool named = std::ranges::find(inputs, proto.name(), &Port::name) != inputs.end();
  return namedArray(named || position >= inputs.size() ? proto.name() : inputs[position].name,
                    arrayOf(tensorFromProto(proto)));
}

}  // namespace

SampleFile readTensorProtos(const fs::path& path, const ReadRequest& request) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return {.arrays = {readTensor(path, 0, request.inputs)}};
  SampleFile file;
  for (size_t position = 0;; ++position) {
    const fs::path tensor = path / fmt::format("input_{}.pb", position);
    if (!fs::exists(tensor, ignored)) return file;
    file.arrays.push_back(readTensor(tensor, position, request.inputs));
  }
}

}  // namespace quantscope
