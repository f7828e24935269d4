#pragma once

#include "core/plan/plan.h"

namespace quantscope {

// What is diagnosed: a plan or, in its place, a quantized file from any tool.
struct Subject {
  Plan plan;  // says how it is judged, in either case
  std::shared_ptr<const Model> file;
};

}  // namespace quantscope
