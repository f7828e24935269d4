#include "core/runtime/deployed.h"

#include <fmt/format.h>

#include <chrono>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/units.h"
#include "core/model/model.h"
#include "core/runtime/fixed_draws.h"
#include "core/runtime/runtime.h"

namespace quantscope {
namespace {

std::recursive_timed_mutex deploying;

// With the session's arena.
int64_t deployedBytes(const Model& model) {
  return loadedBytes(model) / 2 * 3;
}

double runtimeMilliseconds() {
  if (Runtime::current().isOnCpu()) return threadMilliseconds();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

}  // namespace

std::string whyNotDeployable(const Model& model) {
  const MemoryBudget& budget = MemoryBudget::shared();
  if (budget.holds(loadedBytes(model))) return {};
  return fmt::format(
      "Loading the whole model beside its export takes a memory budget (--memory) of {}, and it is {}.",
      formatBytes(2 * deployedBytes(model)), formatBytes(budget.limit()));
}

void requireDeployable(const Model& model) {
  if (const std::string reason = whyNotDeployable(model); !reason.empty()) throw InputError(reason);
}

bool deploysAlone(const Model& model) {
  return 2 * deployedBytes(model) > MemoryBudget::shared().workingBytes();
}

DeploymentLock::DeploymentLock(const Model& model, const Progress& progress)
    : lock_(awaitLock(deploying, progress)), reservation_(deployedBytes(model)) {
  if (deploysAlone(model)) MemoryBudget::shared().evictLowPriority();
  returnFreedMemory();
}

Deployed::Deployed(const Model& model, Optimization optimization, const Progress& progress,
                   const Network* network)
    : lock_(model, progress),
      loadTime_(-runtimeMilliseconds()),
      session_(network || drawsAtRandom(*model.network)
                   ? Session(network ? *network : *model.network, optimization, progress)
                   : Session(model.path, optimization, progress)) {
  loadTime_ += runtimeMilliseconds();
  returnFreedMemory();  // loading frees as much as it keeps
}

double Deployed::milliseconds(const Feed& feed, const Progress& progress) const {
  const double start = runtimeMilliseconds();
  session_.run(feed, progress);
  return std::max(runtimeMilliseconds() - start, 1e-6);
}

}  // namespace quantscope
