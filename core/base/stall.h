#pragma once

#include <chrono>
#include <string>

namespace quantscope {

// A job that has reported nothing for this long is said to be slow.
inline constexpr std::chrono::seconds kStallTime{15};

inline std::string describeStall(const std::string& stage) {
  return stage + " is slow: one step has taken over " + std::to_string(kStallTime.count()) +
         " s. The model may be large, or hold a Loop that does not end on these inputs.";
}

}  // namespace quantscope
