#pragma once

#include <vector>

#include "core/study/time_model.h"

namespace quantscope {

// Of the layers with calibrated activations, those that the quickest plan has in float. A layer can
// lose by its own kernel, or by the conversions around it and its neighbours, so this is a minimum cut.
std::vector<size_t> quickerInFloat(const TimeModel& time, const Settings& settings);

}  // namespace quantscope
