#pragma once

#include <cstdint>

namespace quantscope {

// Bytes that this process can still take without swapping, within its container's limit.
int64_t availableMemory();

}  // namespace quantscope
