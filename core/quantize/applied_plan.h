#pragma once

#include <memory>
#include <mutex>

#include "core/prepare/references.h"
#include "core/quantize/encoding.h"
#include "core/run/runner.h"

namespace quantscope {

// An encoding, and the graph that it leads to. Safe from any thread.
class AppliedPlan {
 public:
  explicit AppliedPlan(Encoding resolved) : encoding(std::move(resolved)) {}

  Encoding encoding;

  // The one that is sized and written. It is made on the first call.
  const Network& network() const;

  // What a CPU must run to compute as the target does.
  const Network& emulated() const;

  // Whether the prepared graph's segments can be rewritten apart. A QDQ pair or a cast may lie across a cut.
  bool isSeparable() const { return encoding.pairs.empty() && !encoding.precisions; }

 private:
  struct Rewritten {
    std::once_flag once;
    Network network;
  };
  std::unique_ptr<Rewritten> rewritten_ = std::make_unique<Rewritten>();
  std::unique_ptr<Rewritten> emulated_ = std::make_unique<Rewritten>();
};

// For its Runner, with the scores exposed. By default it rounds as the written file does.
Variant variantOf(const std::shared_ptr<const AppliedPlan>& applied, const References& references,
                  std::optional<Optimization> optimization = {});

}  // namespace quantscope
