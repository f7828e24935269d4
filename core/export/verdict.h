#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/analysis/output_quality.h"
#include "core/runtime/session.h"

namespace quantscope {

// A written model against the float one, as measured from the two files.
struct Verdict {
  int64_t floatBytes = 0;
  int64_t bytes = 0;
  std::optional<Quality> unoptimized;       // none if the files were not run
  std::optional<Quality> optimized;         // at the runtime's defaults
  std::string notRun;                       // why not
  std::optional<double> floatMilliseconds;  // one sample on one thread, interleaved with the other file
  std::optional<double> milliseconds;
  std::optional<KernelCensus> kernels;
  std::vector<std::string> warnings;  // larger, slower, unchanged, or much worse at the defaults
  std::vector<std::string> failures;  // verification did not hold

  bool passed() const { return failures.empty(); }
};

// The verdict in a few plain lines: size, error, accuracy, speed, kernels.
std::vector<std::string> describe(const Verdict& verdict);

// Any two models, whoever made them. Throws InputError if their inputs or outputs do not correspond.
Verdict compareModels(const Model& original, const Model& changed, const Samples& samples,
                      const Progress& progress = {});

}  // namespace quantscope
