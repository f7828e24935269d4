#include "core/base/memory.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <memory>
#include <string>

#ifdef QUANTSCOPE_JEMALLOC
#include <jemalloc/jemalloc.h>

// Jobs on many threads load and drop sessions, which leaves glibc's heap at three times what is in use.
// With one arena any thread reuses what another freed, and what nobody reuses goes back within a second.
const char* malloc_conf = "narenas:1,dirty_decay_ms:1000,background_thread:true";
#endif

namespace quantscope {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

// The number that follows `key` in a file of words, or the file's first word if `key` is empty.
int64_t readNumber(const char* path, const std::string& key, int64_t fallback) {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) continue;
  int64_t number = 0;
  return file >> number ? number : fallback;
}

}  // namespace

int64_t availableMemory() {
  const int64_t system = 1024 * readNumber("/proc/meminfo", "MemAvailable:", kUnlimited / 1024);
  const int64_t container = readNumber("/sys/fs/cgroup/memory.max", "", kUnlimited) -
                            readNumber("/sys/fs/cgroup/memory.stat", "anon", 0);
  const int64_t olderContainer = readNumber("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", kUnlimited) -
                                 readNumber("/sys/fs/cgroup/memory/memory.stat", "total_rss", 0);
  return std::min({system, container, olderContainer});
}

void preferHugePages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, start, bytes))
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
#endif
}

void returnFreedMemory() {
#ifdef QUANTSCOPE_JEMALLOC
  mallctl(fmt::format("arena.{}.purge", MALLCTL_ARENAS_ALL).c_str(), nullptr, nullptr, nullptr, 0);
#endif
}

}  // namespace quantscope
