#pragma once

#include <chrono>
#include <string>

namespace quantscope {

// A job that has reported nothing for this long is said to be slow.
inline constexpr std::chrono::seconds kStallTime{15};

inline std::string describeStall(const std::string& stage, bool modelHoldsALoop) {
  return stage + " is still at work: one step has taken over " + std::to_string(kStallTime.count()) + " s." +
         (modelHoldsALoop ? " The model holds a Loop, which may not end on these inputs." : "");
}

}  // namespace quantscope
