#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "core/base/fingerprint.h"

namespace quantscope {

// Which cached values are evicted first.
enum class Priority {
  Low,       // quick to make again
  Resident,  // what the next edit starts from; it makes no room for a Reservation
  High,      // evicted only at the limit
};

// The bytes that all caches and sessions of the process share. Safe from any thread.
class MemoryBudget {
 public:
  using Owner = uint64_t;
  using Pointer = std::shared_ptr<const void>;

  // Memory that is in use outside the caches, which make room for it.
  class Reservation {
   public:
    explicit Reservation(int64_t bytes, MemoryBudget& budget = shared());
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

   private:
    int64_t bytes_;
    MemoryBudget& budget_;
  };

  explicit MemoryBudget(int64_t limit) : limit_(limit) {}
  static MemoryBudget& shared();
  static int64_t usualLimit();  // 6 GB, or half of the memory that was free at the start if that is less

  int64_t limit() const;
  int64_t used() const;
  void setLimit(int64_t bytes);
  void evictLowPriority();

  // Whether a model with this many bytes of float32 weights can be loaded whole, beside a changed copy.
  bool holds(int64_t modelBytes) const;
  // Sessions and their tensors are worth a few times the open model's size, whatever the limit.
  void suit(int64_t modelBytes);
  int64_t runLimit() const;
  // What one step of a job may hold outside the caches.
  int64_t workingBytes() const { return limit() / 10; }

  // An owner's least recently used values go once it has more than `mostEntries`.
  Owner open(Priority priority, size_t mostEntries);
  void close(Owner owner);  // drops its values

  Pointer find(Owner owner, Fingerprint key);
  void retain(Owner owner, const std::function<bool(const void*)>& isKept);
  // Returns the value that the key then has. The newest stays even if it alone exceeds the limit.
  Pointer insert(Owner owner, Fingerprint key, Pointer value, int64_t bytes);

 private:
  struct Entry {
    Fingerprint key;
    Pointer value;
    int64_t bytes;
    uint64_t lastUse;
  };
  struct Account {
    Priority priority;
    size_t mostEntries;
    std::list<Entry> entries;  // the latest used first
    std::map<Fingerprint, std::list<Entry>::iterator> byKey;
  };

  int64_t roomForRuns() const;
  int64_t& bytesAt(Priority priority) { return bytes_.at(static_cast<size_t>(priority)); }
  void evict(Account& account, std::list<Entry>::iterator entry, std::list<Entry>& evicted);
  void shrink(std::list<Entry>& evicted);

  mutable std::mutex mutex_;
  std::map<Owner, Account> accounts_;
  uint64_t clock_ = 0;
  int64_t limit_;
  int64_t modelBytes_ = 0;          // 0 if none is open
  std::array<int64_t, 3> bytes_{};  // by priority; reservations count as low
};

int64_t parseMemoryBudget(std::string_view text);  // throws InputError

}  // namespace quantscope
