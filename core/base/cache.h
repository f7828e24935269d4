#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/base/memory_budget.h"

namespace quantscope {

// Immutable values within the memory budget, under fingerprints of what they were made from. Safe from any
// thread.
template <class Value>
class Cache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit Cache(Priority priority = Priority::High, size_t mostEntries = SIZE_MAX,
                 MemoryBudget& budget = MemoryBudget::shared())
      : budget_(budget), owner_(budget.open(priority, mostEntries)) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache() { budget_.close(owner_); }

  Pointer find(Fingerprint key) { return std::static_pointer_cast<const Value>(budget_.find(owner_, key)); }

  template <class IsKept>
  void retain(const IsKept& isKept) {
    budget_.retain(owner_, [&](const void* value) { return isKept(*static_cast<const Value*>(value)); });
  }

  // `heapBytes` is what the value holds beyond its own size.
  Pointer insert(Fingerprint key, Value value, int64_t heapBytes = 0) {
    constexpr int64_t kEntryBytes = sizeof(Value) + 256;
    return std::static_pointer_cast<const Value>(budget_.insert(
        owner_, key, std::make_shared<const Value>(std::move(value)), kEntryBytes + heapBytes));
  }

  // The cached value, or make()'s, which holds weigh(value) bytes. Threads that want the same
  // key wait for one computation; if that throws, the next of them tries.
  template <class Make, class Weigh>
  Pointer get(Fingerprint key, const Make& make, const Weigh& weigh) {
    if (auto found = find(key)) return found;
    const std::shared_ptr<std::mutex> mutex = mutexFor(key);
    const std::scoped_lock lock(*mutex);
    if (auto found = find(key)) return found;
    Value value = make();
    const int64_t bytes = weigh(value);
    return insert(key, std::move(value), bytes);
  }

  // For small values.
  template <class Make>
  Pointer get(Fingerprint key, const Make& make) {
    return get(key, make, [](const Value&) { return 0; });
  }

 private:
  std::shared_ptr<std::mutex> mutexFor(Fingerprint key) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(keyMutexes_, [](const auto& mutex) { return mutex.second.expired(); });
    auto mutex = keyMutexes_[key].lock();
    if (!mutex) keyMutexes_[key] = mutex = std::make_shared<std::mutex>();
    return mutex;
  }

  MemoryBudget& budget_;
  MemoryBudget::Owner owner_;
  std::mutex mutex_;
  std::unordered_map<Fingerprint, std::weak_ptr<std::mutex>> keyMutexes_;
};

}  // namespace quantscope
