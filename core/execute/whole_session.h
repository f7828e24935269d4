#pragma once

#include <string>

#include "core/base/memory_budget.h"
#include "core/model/model.h"

// A session of a whole model, or of a changed copy, against the memory budget.
namespace quantscope {

int64_t wholeSessionBytes(const Model& model);  // with its arena

// Why the budget has no room for two of them; empty if it has.
std::string whyNotWhole(const Model& model);

// Throws InputError if there is such a reason.
MemoryBudget::Claim claimWholeSession(const Model& model);

}  // namespace quantscope
