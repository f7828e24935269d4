#pragma once

#include <cstdint>

#include "core/base/json.h"

namespace quantscope {

// Rewrites a plan file of an earlier version as the current version says the same.
void migratePlan(JsonValue& root, int64_t version);

}  // namespace quantscope
