#pragma once

#include <optional>
#include <string>

#include "core/runtime/runtime.h"
#include "core/runtime/session.h"
#include "core/score/quality.h"

namespace quantscope {

// How far a file is known to work in its target's own runtime.
struct Proof {
  enum class Kind { Documented, Compiled, Ran };

  Kind kind = Kind::Documented;
  std::string target;                     // the runtime's name
  std::optional<RuntimeInfo> runtime;     // that compiled or ran it
  std::optional<Partition> partition;     // as compiled
  std::string obstacle;                   // to a stronger proof
  std::optional<Quality> onSoftware;      // a software device is slow, so it ran only a few samples
  std::optional<double> tokensPerSecond;  // as it generated
};

// Whether a provider leaves more than the arithmetic on shapes and indices, which belongs on the CPU.
bool leavesFloatWork(const Partition& partition, const Network& network);

std::string nameOf(Proof::Kind kind);  // "documented", "compiled" or "ran"
std::string describe(const Proof& proof);
std::string describe(const Partition& partition);  // "52 nodes in 2 parts, and leaves 1 Erf"

}  // namespace quantscope
