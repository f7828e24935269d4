#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/parallel.h"

// Work on long arrays is cut at fixed places, so that its result does not depend on the thread count.
namespace quantscope {

inline constexpr int64_t kChunkSize = int64_t{1} << 16;

constexpr int64_t divideUp(int64_t amount, int64_t divisor) {
  return (amount + divisor - 1) / divisor;
}

// Calls body(first, count) for each chunk of 0..size, on the shared threads.
template <class Body>
void forEachChunk(int64_t size, int64_t chunkSize, const Body& body) {
  parallelFor(divideUp(size, chunkSize),
              [&](int64_t chunk) { body(chunk * chunkSize, std::min(chunkSize, size - chunk * chunkSize)); });
}

// Adds up what measure(first, count) gives for each chunk, in order.
template <class Measure>
auto sumOverChunks(int64_t size, int64_t chunkSize, const Measure& measure) {
  using Sum = decltype(measure(0, 0));
  if (size <= chunkSize) return measure(0, size);
  std::vector<Sum> parts(divideUp(size, chunkSize));
  forEachChunk(size, chunkSize,
               [&](int64_t first, int64_t count) { parts[first / chunkSize] = measure(first, count); });
  Sum total = std::move(parts.front());
  for (const Sum& part : std::span(parts).subspan(1)) total += part;
  return total;
}

}  // namespace quantscope
