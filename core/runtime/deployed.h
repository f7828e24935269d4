#pragma once

#include <mutex>
#include <string>

#include "core/base/memory_budget.h"
#include "core/base/progress.h"
#include "core/model/model.h"

// A session of a whole model, or of a changed copy, against the memory budget.
namespace quantscope {

int64_t wholeSessionBytes(const Model& model);  // with its arena

// Why the budget has no room for two of them; empty if it has.
std::string whyNotWhole(const Model& model);

// Jobs take turns at whole sessions: side by side they would add up their memory, and spoil each other's
// timings. A thread holds one turn at a time.
class WholeSessionTurn {
 public:
  WholeSessionTurn(int64_t bytes, const Progress& progress);  // waits for it; throws Cancelled

 private:
  std::unique_lock<std::timed_mutex> lock_;
  MemoryBudget::Reservation claim_;
};

// For one session. Throws InputError if whyNotWhole() has a reason.
WholeSessionTurn claimWholeSession(const Model& model, const Progress& progress);

}  // namespace quantscope
