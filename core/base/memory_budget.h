#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "core/base/fingerprint.h"

namespace quantscope {

// What it takes to make a cached value again. Cheap values give way first.
enum class Remaking { Cheap, Dear };

// The bytes that all caches of the process share. Safe from any thread.
class MemoryBudget {
 public:
  using Owner = uint64_t;
  using Pointer = std::shared_ptr<const void>;

  explicit MemoryBudget(int64_t limit) : limit_(limit) {}
  // Starts at 4 GB, or at a third of the free memory if that is less.
  static MemoryBudget& shared();

  int64_t limit() const;
  int64_t used() const;
  void setLimit(int64_t bytes);

  // An owner's least recently used values go once it has more than `mostEntries`.
  Owner open(Remaking remaking, size_t mostEntries);
  void close(Owner owner);  // drops its values

  Pointer find(Owner owner, Fingerprint key);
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
    Remaking remaking;
    size_t mostEntries;
    std::list<Entry> entries;  // the latest used first
    std::map<Fingerprint, std::list<Entry>::iterator> byKey;
  };

  void evictOldest(Account& account, std::list<Entry>& evicted);
  void shrink(std::list<Entry>& evicted);

  mutable std::mutex mutex_;
  std::map<Owner, Account> accounts_;
  uint64_t clock_ = 0;
  int64_t limit_;
  int64_t used_ = 0;
};

}  // namespace quantscope
