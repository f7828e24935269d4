#include "core/execute/whole_session.h"

#include <fmt/format.h>

#include "core/base/units.h"

namespace quantscope {

int64_t wholeSessionBytes(const Model& model) {
  return loadedBytes(model) / 2 * 3;
}

std::string whyNotWhole(const Model& model) {
  const MemoryBudget& budget = MemoryBudget::shared();
  if (budget.holds(loadedBytes(model))) return {};
  return fmt::format(
      "Loading the whole model beside its export takes a memory budget (--memory) of {}, and it is {}.",
      formatBytes(2 * wholeSessionBytes(model)), formatBytes(budget.limit()));
}

MemoryBudget::Claim claimWholeSession(const Model& model) {
  if (const std::string reason = whyNotWhole(model); !reason.empty()) throw InputError(reason);
  return MemoryBudget::Claim(wholeSessionBytes(model));
}

}  // namespace quantscope
