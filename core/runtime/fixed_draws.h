#pragma once

#include "core/model/network.h"

namespace quantscope {

bool drawsAtRandom(const Network& network);

// The input that fixDraws() adds, and its value for a sample: where in the tables the draws start.
inline constexpr const char* kDrawStart = "quantscope/draw_start";
Tensor drawStartFor(int64_t sample);

// Replaces each random operator by a table of draws that follows from its output's name. Two models
// then differ only by what was done to them, on any thread and in any order.
void fixDraws(onnx::ModelProto& model, int opset);

}  // namespace quantscope
