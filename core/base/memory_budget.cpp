#include "core/base/memory_budget.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

constexpr int64_t kCopiesOfAModel = 3;  // the float one, a changed one, and their tensors at work
constexpr int64_t kLeastForCheap = 320'000'000;
constexpr int64_t kMostWhenStreaming = 800'000'000;  // its sessions are not needed twice
constexpr int64_t kWorthTrimming = 32'000'000;

}  // namespace

// Evicted values are freed after the lock is released: that may take long, and may close other accounts.

MemoryBudget::Reservation::Reservation(int64_t bytes, MemoryBudget& budget) : bytes_(bytes), budget_(budget) {
  {
    std::list<Entry> evicted;
    const std::scoped_lock lock(budget_.mutex_);
    budget_.used_ += bytes_;
    budget_.cheap_ += bytes_;
    budget_.shrink(evicted);
  }
  if (bytes_ > kWorthTrimming) returnFreedMemory();
}

MemoryBudget::Reservation::~Reservation() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.used_ -= bytes_;
  budget_.cheap_ -= bytes_;
}

MemoryBudget& MemoryBudget::shared() {
  // Never destroyed, since a cache may outlive any static.
  static auto* const budget = new MemoryBudget(usualLimit());
  return *budget;
}

int64_t MemoryBudget::usualLimit() {
  static const int64_t kLimit = std::min<int64_t>(6'000'000'000, availableMemory() / 2);
  return kLimit;
}

bool MemoryBudget::holds(int64_t modelBytes) const {
  return kCopiesOfAModel * modelBytes <= limit();
}

void MemoryBudget::suit(int64_t modelBytes) {
  const std::scoped_lock lock(mutex_);
  modelBytes_ = modelBytes;
}

int64_t MemoryBudget::cheapLimit() const {
  const std::scoped_lock lock(mutex_);
  return roomForCheap();
}

int64_t MemoryBudget::roomForCheap() const {
  const int64_t wanted = kCopiesOfAModel * modelBytes_;
  if (wanted > limit_) return std::min(limit_ / 3, kMostWhenStreaming);
  return wanted == 0 ? limit_ : std::min(limit_, std::max(wanted, kLeastForCheap));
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

MemoryBudget::Owner MemoryBudget::open(Priority priority, size_t mostEntries) {
  const std::scoped_lock lock(mutex_);
  return accounts_.emplace(++clock_, Account{priority, mostEntries}).first->first;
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
  if (account.priority == Priority::Low) cheap_ += bytes;
  if (account.entries.size() > account.mostEntries) evictOldest(account, evicted);
  shrink(evicted);
  return value;
}

void MemoryBudget::evictOldest(Account& account, std::list<Entry>& evicted) {
  used_ -= account.entries.back().bytes;
  if (account.priority == Priority::Low) cheap_ -= account.entries.back().bytes;
  account.byKey.erase(account.entries.back().key);
  evicted.splice(evicted.end(), account.entries, std::prev(account.entries.end()));
}

void MemoryBudget::shrink(std::list<Entry>& evicted) {
  const auto turnOf = [](const Account& account) {
    return std::pair(account.priority, account.entries.back().lastUse);
  };
  while (used_ > limit_ || cheap_ > roomForCheap()) {
    Account* first = nullptr;
    for (auto& [owner, account] : accounts_) {
      if (account.entries.empty() || account.entries.back().lastUse == clock_) continue;
      if (!first || turnOf(account) < turnOf(*first)) first = &account;
    }
    if (!first || (first->priority == Priority::High && used_ <= limit_)) return;
    evictOldest(*first, evicted);
  }
}

int64_t parseMemoryBudget(std::string_view text) {
  constexpr int64_t kLeastBytes = 1'000'000;
  const int64_t bytes = parseBytes(text);
  if (bytes < kLeastBytes)
    throw InputError("A memory budget is at least 1 MB. Give it with its unit, as in 4GB.");
  return bytes;
}

}  // namespace quantscope
