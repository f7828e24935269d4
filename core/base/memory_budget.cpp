#include "core/base/memory_budget.h"

#include <algorithm>

#include "core/base/memory.h"

namespace quantscope {

// Evicted values are freed after the lock is released: that may take long, and may close other accounts.

MemoryBudget& MemoryBudget::shared() {
  constexpr int64_t kUsualLimit = 4'000'000'000;
  // Never destroyed, since a cache may outlive any static.
  static auto* const budget = new MemoryBudget(std::min(kUsualLimit, availableMemory() / 3));
  return *budget;
}

int64_t MemoryBudget::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

int64_t MemoryBudget::used() const {
  const std::scoped_lock lock(mutex_);
  return used_;
}

void MemoryBudget::setLimit(int64_t bytes) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
  shrink(evicted);
}

MemoryBudget::Owner MemoryBudget::open(Remaking remaking, size_t mostEntries) {
  const std::scoped_lock lock(mutex_);
  return accounts_.emplace(++clock_, Account{remaking, mostEntries}).first->first;
}

void MemoryBudget::close(Owner owner) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  for (Account& account = accounts_.at(owner); !account.entries.empty();) evictOldest(account, evicted);
  accounts_.erase(owner);
}

MemoryBudget::Pointer MemoryBudget::find(Owner owner, Fingerprint key) {
  const std::scoped_lock lock(mutex_);
  Account& account = accounts_.at(owner);
  const auto found = account.byKey.find(key);
  if (found == account.byKey.end()) return nullptr;
  account.entries.splice(account.entries.begin(), account.entries, found->second);
  found->second->lastUse = ++clock_;
  return found->second->value;
}

MemoryBudget::Pointer MemoryBudget::insert(Owner owner, Fingerprint key, Pointer value, int64_t bytes) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  Account& account = accounts_.at(owner);
  if (const auto found = account.byKey.find(key); found != account.byKey.end()) return found->second->value;
  account.entries.push_front({key, value, bytes, ++clock_});
  account.byKey[key] = account.entries.begin();
  used_ += bytes;
  if (account.entries.size() > account.mostEntries) evictOldest(account, evicted);
  shrink(evicted);
  return value;
}

void MemoryBudget::evictOldest(Account& account, std::list<Entry>& evicted) {
  used_ -= account.entries.back().bytes;
  account.byKey.erase(account.entries.back().key);
  evicted.splice(evicted.end(), account.entries, std::prev(account.entries.end()));
}

void MemoryBudget::shrink(std::list<Entry>& evicted) {
  const auto turnOf = [](const Account& account) {
    return std::pair(account.remaking, account.entries.back().lastUse);
  };
  while (used_ > limit_) {
    Account* first = nullptr;
    for (auto& [owner, account] : accounts_) {
      if (account.entries.empty() || account.entries.back().lastUse == clock_) continue;
      if (!first || turnOf(account) < turnOf(*first)) first = &account;
    }
    if (!first) return;
    evictOldest(*first, evicted);
  }
}

}  // namespace quantscope
