#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/base/fingerprint.h"

namespace quantscope {

// Immutable values within a byte budget; the least recently used go first. Safe from any thread.
template <class Value>
class Cache {
 public:
  using Pointer = std::shared_ptr<const Value>;

  explicit Cache(int64_t budgetBytes) : budget_(budgetBytes) {}

  Pointer find(Fingerprint key) {
    const std::scoped_lock lock(mutex_);
    const auto found = byKey_.find(key);
    if (found == byKey_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  // The newest entry stays even if it alone exceeds the budget.
  Pointer insert(Fingerprint key, Value value, int64_t bytes) {
    auto stored = std::make_shared<const Value>(std::move(value));
    std::list<Entry> evicted;  // freed after the lock is released
    const std::scoped_lock lock(mutex_);
    if (const auto found = byKey_.find(key); found != byKey_.end()) return found->second->value;
    entries_.push_front({key, stored, bytes});
    byKey_[key] = entries_.begin();
    used_ += bytes;
    while (used_ > budget_ && entries_.size() > 1) {
      used_ -= entries_.back().bytes;
      byKey_.erase(entries_.back().key);
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    }
    return stored;
  }

  // The cached value, or make()'s, which weighs weigh(value) bytes. Threads that want the same
  // key wait for one computation; if that throws, the next of them tries.
  template <class Make, class Weigh>
  Pointer get(Fingerprint key, const Make& make, const Weigh& weigh) {
    if (auto found = find(key)) return found;
    const std::shared_ptr<std::mutex> turn = turnFor(key);
    const std::scoped_lock lock(*turn);
    if (auto found = find(key)) return found;
    Value value = make();
    const int64_t bytes = weigh(value);
    return insert(key, std::move(value), bytes);
  }

  // Where the budget counts entries.
  template <class Make>
  Pointer get(Fingerprint key, const Make& make) {
    return get(key, make, [](const Value&) { return 1; });
  }

 private:
  struct Entry {
    Fingerprint key;
    Pointer value;
    int64_t bytes;
  };

  std::shared_ptr<std::mutex> turnFor(Fingerprint key) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(turns_, [](const auto& turn) { return turn.second.expired(); });
    auto turn = turns_[key].lock();
    if (!turn) turns_[key] = turn = std::make_shared<std::mutex>();
    return turn;
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::unordered_map<Fingerprint, typename std::list<Entry>::iterator> byKey_;
  std::unordered_map<Fingerprint, std::weak_ptr<std::mutex>> turns_;
  int64_t budget_;
  int64_t used_ = 0;
};

}  // namespace quantscope
