#pragma once

#include "core/model/network.h"

namespace quantscope {

bool drawsAtRandom(const Network& network);

// Replaces each random operator by a table of draws that follows from its output's name alone. Two models
// then differ only by what was done to them, on any thread and in any order.
void fixDraws(onnx::ModelProto& model, int opset);

}  // namespace quantscope
