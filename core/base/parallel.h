#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace quantscope {

// Calls body(0) to body(count - 1) on the shared threads, and passes on the first exception.
// Calls may nest, and may be made with a lock held: a waiting thread takes no unrelated work.
void parallelFor(int64_t count, const std::function<void(int64_t)>& body);

// The process's one thread budget. ONNX Runtime's shared pool takes its size from it when the library is
// loaded.
void setThreadCount(int threads);
int threadCount();

// Computes produce(i) for i in [first, end) side by side, and hands the results to consume(i, result)
// in order, on the calling thread. At most `perThread` results a thread wait in memory.
template <class Produce, class Consume>
void mapInOrder(int64_t first, int64_t end, int64_t perThread, const Produce& produce,
                const Consume& consume) {
  const int64_t batch = perThread * threadCount();
  for (int64_t start = first; start < end; start += batch) {
    std::vector<decltype(produce(start))> results(std::min(batch, end - start));
    parallelFor(std::ssize(results), [&](int64_t i) { results[i] = produce(start + i); });
    for (int64_t i = 0; i < std::ssize(results); ++i) consume(start + i, std::move(results[i]));
  }
}

}  // namespace quantscope
