#pragma once

#include <span>

#include "core/stats/confidence.h"

namespace quantscope {

// Spearman's, where equal values share their mean rank. The interval is on Fisher's z, with the variance
// 1.06 / (n − 3) of Fieller, Hartley and Pearson (1957). NaN if `truth` does not vary; values that do not
// vary, or hold NaN, have no order and give 0.
Mean rankCorrelation(std::span<const double> truth, std::span<const double> values);

}  // namespace quantscope
