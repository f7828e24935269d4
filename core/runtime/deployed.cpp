#include "core/runtime/deployed.h"

#include <fmt/format.h>

#include <chrono>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/units.h"
#include "core/model/graph.h"
#include "core/model/model.h"
#include "core/model/slicer.h"
#include "core/model/value_types.h"
#include "core/runtime/fixed_draws.h"
#include "core/runtime/runtime.h"

namespace quantscope {
namespace {

std::recursive_timed_mutex deploying;

// With the session's arena.
int64_t deployedBytes(const Model& model) {
  return loadedBytes(model) / 2 * 3;
}

// A reservation that filled the budget would evict the results, such as GPTQ's codes, that took an hour to
// make.
int64_t makeRoomFor(const Model& model, const Network* changed) {
  MemoryBudget& budget = MemoryBudget::shared();
  const int64_t bytes =
      !changed || budget.holds(loadedBytes(model)) ? deployedBytes(model) : loadingBytes(*changed);
  if (deploysAlone(model)) budget.evictLowPriority();
  return std::clamp<int64_t>(budget.limit() - budget.used() - budget.workingBytes(), 0, bytes);
}

}  // namespace

double runtimeMilliseconds() {
  if (Runtime::current().isOnCpu()) return threadMilliseconds();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

int64_t loadingBytes(const Network& network) {
  const GraphIndex index(network);
  const ValueTypes types = inferValueTypes(network);
  int64_t bytes = 0;
  for (const std::string& name : constantValues(network)) {
    const auto found = types.find(name);
    const onnx::NodeProto* maker = index.producer(name);
    if (found == types.end() || !found->second.shape || std::ranges::count(*found->second.shape, -1) > 0 ||
        (maker && isAnyOp(*maker, {"Identity", "DequantizeLinear"})))
      continue;
    bytes += (maker ? 1 : 2) * elementCount(*found->second.shape) * bitsOf(found->second.type) / 8;
  }
  return bytes;
}

std::string whyNotDeployable(const Model& model, const Network* changed) {
  const MemoryBudget& budget = MemoryBudget::shared();
  if (budget.holds(loadedBytes(model))) return {};
  const int64_t needed = std::min(2 * deployedBytes(model), changed ? loadingBytes(*changed) : INT64_MAX);
  if (changed && needed <= budget.limit()) return {};
  return fmt::format("Loading the whole model takes a memory budget (--memory) of {}, and it is {}.",
                     formatBytes(needed), formatBytes(budget.limit()));
}

void requireDeployable(const Model& model, const Network* changed) {
  if (const std::string reason = whyNotDeployable(model, changed); !reason.empty()) throw InputError(reason);
}

bool deploysAlone(const Model& model) {
  return 2 * deployedBytes(model) > MemoryBudget::shared().workingBytes();
}

DeploymentLock::DeploymentLock(const Model& model, const Progress& progress, const Network* changed)
    : lock_(awaitLock(deploying, progress)), reservation_(makeRoomFor(model, changed)) {
  returnFreedMemory();
}

Deployed::Deployed(const Model& model, Optimization optimization, const Progress& progress,
                   const Network* network)
    : lock_(model, progress, network),
      loadTime_(-runtimeMilliseconds()),
      session_(network || drawsAtRandom(*model.network)
                   ? Session(network ? *network : *model.network, optimization, progress)
                   : Session(model.path, optimization, progress, hasQdqPairs(*model.network))) {
  loadTime_ += runtimeMilliseconds();
  returnFreedMemory();  // loading frees as much as it keeps
}

double Deployed::milliseconds(const Feed& feed, const Progress& progress) const {
  const double start = runtimeMilliseconds();
  session_.run(feed, progress);
  return std::max(runtimeMilliseconds() - start, 1e-6);
}

}  // namespace quantscope
