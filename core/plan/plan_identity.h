#pragma once

#include "core/base/fingerprint.h"
#include "core/plan/plan.h"

namespace quantscope {

Fingerprint identityOf(const Scheme& scheme);

// Equal for plans that ask the same of a model. Pins, samples, the goal and the headline metric play no part.
Fingerprint identityOf(const Plan& plan);

}  // namespace quantscope
