#pragma once

#include "core/advise/review.h"
#include "core/study/sensitivity.h"

namespace quantscope {

// What one layer should get under this plan: a whole scheme, against which advice has nothing. With the
// layer's sensitivity alone, it is wider where that is poor, and narrower where it leaves a wide margin.
// Reads nothing.
Suggestion suggestScheme(const Layer& layer, const LayerReview& review, const Plan& plan,
                         const LayerSensitivity* alone = nullptr, double inputSpread = 1);

// The suggestion's weight settings in words.
std::string describe(const Suggestion& suggestion);

}  // namespace quantscope
