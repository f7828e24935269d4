#pragma once

#include <ctime>

namespace quantscope {

// The processor time of the calling thread, which other work on the machine does not add to.
inline double threadMilliseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
}

}  // namespace quantscope
