#pragma once

#include <mutex>

#include "core/base/memory_budget.h"
#include "core/runtime/session.h"

namespace quantscope {

struct Model;

// The most that the runtime holds as it loads the network: each tensor twice, and every value that it
// computes from constants.
int64_t loadingBytes(const Network& network);

// Why the budget has no room to deploy this changed copy of the model, or else the model itself, beside a
// copy; empty if it has.
std::string whyNotDeployable(const Model& model, const Network* changed = nullptr);
void requireDeployable(const Model& model, const Network* changed = nullptr);  // throws InputError with that

// Whether it is so large that nothing else should be loaded beside it, for a moment's work.
bool deploysAlone(const Model& model);

// The clock of all timings. On the CPU it is the thread's own time, which other work on the machine does not
// add to.
double runtimeMilliseconds();

// Room for one whole model in a runtime. Only one thread at a time holds any, since jobs side by side would
// add up their memory, and spoil each other's timings.
class DeploymentLock {
 public:
  // Waits for it, and throws Cancelled.
  DeploymentLock(const Model& model, const Progress& progress, const Network* changed = nullptr);

 private:
  std::unique_lock<std::recursive_timed_mutex> lock_;
  MemoryBudget::Reservation reservation_;
};

// A whole model in ONNX Runtime, as its users load it. It must end on the thread that made it.
class Deployed {
 public:
  // From the file itself, unless `network` stands in for it or it has random draws to fix.
  Deployed(const Model& model, Optimization optimization, const Progress& progress,
           const Network* network = nullptr);

  const Session& session() const { return session_; }
  double milliseconds(const Feed& feed, const Progress& progress) const;  // of one run

  double loadMilliseconds() const { return loadTime_; }

 private:
  DeploymentLock lock_;
  double loadTime_;
  Session session_;
};

}  // namespace quantscope
