#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace quantscope {

// Follows a job's reports, and tells how long its present stage has left at its pace so far.
class TimeLeft {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // ", about 40 s left"; empty until the stage has run long enough to tell.
  std::string after(const std::string& stage, int64_t done, int64_t total,
                    Time now = std::chrono::steady_clock::now());

 private:
  std::string stage_;
  int64_t total_ = 0;
  int64_t first_ = 0;
  int64_t latest_ = 0;
  Time start_;
  Time advanced_;
};

}  // namespace quantscope
