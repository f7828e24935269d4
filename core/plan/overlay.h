#pragma once

#include "core/plan/data_settings.h"

namespace quantscope {

// What is not given stays as remembered. Other samples displace the remembered evaluation samples, and
// either displaces the remembered labels.
DataSettings overlaid(DataSettings remembered, const DataSettings& given);

}  // namespace quantscope
