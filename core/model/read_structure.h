#pragma once

#include <onnx/onnx_pb.h>

#include "core/base/input_file.h"
#include "core/base/progress.h"

namespace quantscope {

// The external_data keys of a tensor whose values were left in the model file itself.
inline constexpr std::string_view kOwnOffsetKey = "#offset";
inline constexpr std::string_view kOwnLengthKey = "#length";

struct Structure {
  onnx::ModelProto proto;
  int64_t nodeCount = 0;
};

// All of the file but the values of its large tensors. Throws InputError, saying what the file is
// if it is no ONNX model.
Structure readStructure(const InputFile& file, const Progress& progress);

}  // namespace quantscope
