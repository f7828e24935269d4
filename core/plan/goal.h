#pragma once

#include <map>
#include <string>

namespace quantscope {

// What the user needs of the export: limits by the names of their metrics, spelled as on the command line. It
// changes no export. core/score/goal_check.h gives it its meaning.
struct Goal {
  using Limits = std::map<std::string, std::string>;

  Limits atMost;
  Limits atLeast;

  bool empty() const { return atMost.empty() && atLeast.empty(); }
  bool operator==(const Goal&) const = default;
};

}  // namespace quantscope
