#include "core/base/memory_budget.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

constexpr int64_t kCopiesOfAModel = 3;  // the float one, a changed one, and their tensors at work
constexpr int64_t kLeastForRuns = 320'000'000;
constexpr int64_t kMostWhenStreaming = 800'000'000;  // its sessions are not needed twice

}  // namespace

// Evicted values are freed after the lock is released: that may take long, and may close other accounts.

MemoryBudget::Reservation::Reservation(int64_t bytes, MemoryBudget& budget) : bytes_(bytes), budget_(budget) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(budget_.mutex_);
  budget_.bytesAt(Priority::Low) += bytes_;
  budget_.shrink(evicted);
}

MemoryBudget::Reservation::~Reservation() {
  const std::scoped_lock lock(budget_.mutex_);
  budget_.bytesAt(Priority::Low) -= bytes_;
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

int64_t MemoryBudget::runLimit() const {
  const std::scoped_lock lock(mutex_);
  return roomForRuns();
}

int64_t MemoryBudget::roomForRuns() const {
  const int64_t wanted = kCopiesOfAModel * modelBytes_;
  if (wanted > limit_) return std::min(limit_ / 3, kMostWhenStreaming);
  return wanted == 0 ? limit_ : std::min(limit_, std::max(wanted, kLeastForRuns));
}

int64_t MemoryBudget::limit() const {
  const std::scoped_lock lock(mutex_);
  return limit_;
}

int64_t MemoryBudget::used() const {
  const std::scoped_lock lock(mutex_);
  return std::reduce(bytes_.begin(), bytes_.end());
}

void MemoryBudget::setLimit(int64_t bytes) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  limit_ = bytes;
  shrink(evicted);
}

void MemoryBudget::evictLowPriority() {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  for (auto& [owner, account] : accounts_) {
    while (account.priority == Priority::Low && !account.entries.empty())
      evict(account, account.entries.begin(), evicted);
  }
}

MemoryBudget::Owner MemoryBudget::open(Priority priority, size_t mostEntries) {
  const std::scoped_lock lock(mutex_);
  return accounts_.emplace(++clock_, Account{priority, mostEntries}).first->first;
}

void MemoryBudget::close(Owner owner) {
  retain(owner, [](const void*) { return false; });
  const std::scoped_lock lock(mutex_);
  accounts_.erase(owner);
}

void MemoryBudget::retain(Owner owner, const std::function<bool(const void*)>& isKept) {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  Account& account = accounts_.at(owner);
  for (auto next = account.entries.begin(); next != account.entries.end();) {
    if (const auto entry = next++; !isKept(entry->value.get())) evict(account, entry, evicted);
  }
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
  bytesAt(account.priority) += bytes;
  if (account.entries.size() > account.mostEntries) evict(account, std::prev(account.entries.end()), evicted);
  shrink(evicted);
  return value;
}

void MemoryBudget::evict(Account& account, std::list<Entry>::iterator entry, std::list<Entry>& evicted) {
  bytesAt(account.priority) -= entry->bytes;
  account.byKey.erase(entry->key);
  evicted.splice(evicted.end(), account.entries, entry);
}

void MemoryBudget::shrink(std::list<Entry>& evicted) {
  const auto& [low, resident, high] = bytes_;
  const auto orderOf = [](const Account& account) {
    return std::pair(account.priority, account.entries.back().lastUse);
  };
  while (low + resident + high > limit_ || low + resident > roomForRuns()) {
    const Priority highest = low + resident + high > limit_ ? Priority::High
                             : resident > roomForRuns()     ? Priority::Resident
                                                            : Priority::Low;
    Account* first = nullptr;
    for (auto& [owner, account] : accounts_) {
      if (account.entries.empty() || account.entries.back().lastUse == clock_) continue;
      if (!first || orderOf(account) < orderOf(*first)) first = &account;
    }
    if (!first || first->priority > highest) return;
    evict(*first, std::prev(first->entries.end()), evicted);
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
