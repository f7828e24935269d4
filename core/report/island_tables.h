#pragma once

#include "core/precision/island.h"
#include "core/report/figure_tables.h"

namespace quantscope {

// The parts of a float16 model that stay in float32.
std::string describe(Float32Cause cause);  // "would overflow"

std::string describePrecision(const Report& report);  // "float16, with 12 nodes in 3 float32 islands"

FigureTable islandCauseTable(std::span<const Island> islands);  // a row for each cause
FigureTable islandTable(std::span<const Island> islands);       // a row for each island

}  // namespace quantscope
