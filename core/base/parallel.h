#pragma once

#include <cstdint>
#include <functional>

namespace quantscope {

// Calls body(0) to body(count - 1) on the shared threads, and passes on the first exception.
// Calls may nest, and may be made with a lock held: a waiting thread takes no unrelated work.
void parallelFor(int64_t count, const std::function<void(int64_t)>& body);

// The process's one thread budget. ONNX Runtime's shared pool takes its size from it when the library is
// loaded.
void setThreadCount(int threads);
int threadCount();

}  // namespace quantscope
