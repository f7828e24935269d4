#pragma once

#include <memory>

#include "core/model/network.h"
#include "core/plan/plan.h"

namespace quantscope {

class Quantizer {
 public:
  // The graph that carries the plan: the one that is previewed, sized and written.
  Network quantizedNetwork(const Plan& plan, const Progress& progress) const;
};

}  // namespace quantscope
