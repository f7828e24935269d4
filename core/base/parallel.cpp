#include "core/base/parallel.h"

#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>

namespace quantscope {

void parallelFor(int64_t count, const std::function<void(int64_t)>& body) {
  if (count <= 1 || threadCount() == 1) {
    for (int64_t i = 0; i < count; ++i) body(i);
    return;
  }
#ifdef __SANITIZE_THREAD__
  // The sanitizer cannot see how TBB hands work over, but it can follow plain threads.
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) body(i);
  };
  std::future<void> other = std::async(std::launch::async, work);
  work();
  other.get();
#else
  // In a shared context, a failure elsewhere would end this loop early without a word,
  // and its half-made result could be cached.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(int64_t{0}, count, body, context); });
#endif
}

void setThreadCount(int threads) {
  static std::optional<tbb::global_control> limit;
  limit.emplace(tbb::global_control::max_allowed_parallelism, std::max(threads, 1));
}

int threadCount() {
  return static_cast<int>(tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
}

}  // namespace quantscope
