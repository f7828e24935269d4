#pragma once

#include <cstdint>
#include <span>

#include "core/base/progress.h"
#include "core/plan/plan.h"
#include "core/study/workspace.h"

// One limit on the size of several models, which are searched one by one.
namespace quantscope {

// A file's bytes with the layers that a search may change at their narrowest, and in float.
struct SizeRange {
  int64_t least = 0;
  int64_t most = 0;
};
SizeRange sizeRangeOf(const Workspace& workspace, const Plan& plan, const Progress& progress);

// The first model's share of these bytes. Each model gets what it cannot shed, and the same part of its
// range, and so about the same bits a weight.
double firstShareOf(double bytes, std::span<const SizeRange> models);

}  // namespace quantscope
