#pragma once

#include <cstddef>
#include <cstdint>

namespace quantscope {

// Bytes that this process can still take without swapping, within its container's limit.
int64_t availableMemory();

// Touching fresh memory in small pages costs more than most kernels do.
void preferHugePages(void* start, size_t bytes);

// Returns what the allocator has kept, before something large is loaded.
void returnFreedMemory();

}  // namespace quantscope
