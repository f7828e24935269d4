#include "core/runtime/deployed.h"

#include <fmt/format.h>

#include <chrono>

#include "core/base/units.h"

namespace quantscope {
namespace {

std::unique_lock<std::timed_mutex> awaitTurn(const Progress& progress) {
  static std::timed_mutex turn;
  std::unique_lock lock(turn, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(20))) progress.throwIfStopped();
  progress.throwIfStopped();
  return lock;
}

}  // namespace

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

WholeSessionTurn::WholeSessionTurn(int64_t bytes, const Progress& progress)
    : lock_(awaitTurn(progress)), claim_(bytes) {}

WholeSessionTurn claimWholeSession(const Model& model, const Progress& progress) {
  if (const std::string reason = whyNotWhole(model); !reason.empty()) throw InputError(reason);
  return {wholeSessionBytes(model), progress};
}

}  // namespace quantscope
