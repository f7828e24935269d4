#pragma once

#include "core/quantize/encoding.h"

// How the layers' schemes and the nodes' precisions bear on each other.
namespace quantscope {

// The results of the nodes that must stay float32 for that.
std::vector<std::string> integerKernelsWithFloatResults(const Encoding& encoding);

// A float layer whose nodes all compute in float16 is stored so.
void storeFloatsAsFloat16(Encoding& encoding, const Plan& plan);

}  // namespace quantscope
