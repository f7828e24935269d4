#pragma once

#include "core/model/model.h"

namespace quantscope {

// Sets each layer's title. An exporter that has folded a weight gives it a number for a name, but leaves the
// path of its module in the name of its node.
void assignTitles(std::vector<Layer>& layers);

}  // namespace quantscope
