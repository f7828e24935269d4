#include "core/base/time_left.h"

#include <fmt/format.h>

namespace quantscope {

std::string TimeLeft::after(const std::string& stage, int64_t done, int64_t total, Time now) {
  constexpr double kLeastSeconds = 2;
  if (stage != stage_ || total != total_ || done < first_) {
    stage_ = stage;
    total_ = total;
    first_ = latest_ = done;
    start_ = advanced_ = now;
  }
  if (done > latest_) {
    latest_ = done;
    advanced_ = now;
  }
  const double spent = std::chrono::duration<double>(advanced_ - start_).count();
  if (spent < kLeastSeconds || latest_ >= total) return {};
  const double left = spent * static_cast<double>(total - latest_) / static_cast<double>(latest_ - first_);
  // Coarsely, so that it does not flicker.
  return left < 57.5 ? fmt::format(", about {:.0f} s left", 5 * std::max(1.0, std::round(left / 5)))
                     : fmt::format(", about {:.0f} min left", left / 60);
}

}  // namespace quantscope
