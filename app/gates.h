#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/export/verdict.h"

namespace quantscope::cli {

class Options;

// What every output must keep for the exit status to be 0.
struct Gates {
  std::optional<double> sqnrDb;
  std::optional<double> cosine;
  std::optional<double> mse;

  bool any() const { return sqnrDb || cosine || mse; }

  // A sentence for each gate that is not met. A file that was run is judged with optimizations off and
  // on; otherwise the preview is. Without a measurement no gate is met. Either argument may be null.
  Diagnostics misses(const Quality* previewed, const Verdict* verdict) const;
};

void addGateOptions(Options& options, Gates& gates);

}  // namespace quantscope::cli
