#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/export/proof.h"
#include "core/precision/island.h"
#include "core/run/subset.h"
#include "core/runtime/session.h"
#include "core/score/limits.h"
#include "core/score/quality.h"
#include "core/study/timing.h"

namespace quantscope {

class Objective;
struct SampleStatistics;
struct Subset;

bool wasMeasured(const Quality& quality);  // any of its outputs

// A written model against the float one, as measured from the two files.
struct Verdict {
  enum class Outcome { Passed, Failed, Unverified };  // the last: it shows no fault, but was not run

  // A feed of another shape than the samples have.
  struct ShapeRun {
    std::string name;
    double sqnrDb;  // of the worst output; NaN if none can be compared place by place
  };

  // A language model on the openings of a few passages.
  struct CachedRun {
    Quality stepped;  // token by token, through its own cache
    Quality whole;
    bool doesHarm = false;  // so limits must hold for the steps too
  };

  int64_t floatBytes = 0;
  int64_t bytes = 0;
  std::optional<int64_t> memoryBytes;  // of an export's weights once it is loaded; computed, not measured
  std::vector<std::filesystem::path> files;  // once they are in place, the model first
  std::optional<Quality> unoptimized;        // none if the files were not run; may be of a few samples
  std::optional<Quality> optimized;          // at the runtime's defaults, on all samples
  std::optional<Quality> optimizedAlike;     // the same on the samples of `unoptimized`
  std::optional<Quality> previewed;          // an export's plan, on those samples too
  std::string notRun;                        // why not
  std::string notAtDefaults;  // why `optimized` is missing, where this runtime is the one that counts
  std::vector<ShapeRun> otherShapes;
  std::optional<CachedRun> cached;
  std::optional<Latency> latency;        // of one sample, or of a decoder's one new token
  std::optional<Latency> promptLatency;  // a decoder's, of a whole sample
  std::optional<KernelCensus> kernels;
  ProductPrecisions products;
  bool emulatesFloat16 = false;  // the figures are from a CPU that was made to round as a GPU does
  std::vector<std::string> runtimeOperators;  // ONNX Runtime's own, which the float model did not use
  std::string leastRuntime;  // the oldest release of ONNX Runtime that computes it rightly; empty if unknown
  std::optional<RuntimeInfo> runtime;  // that `optimized` and the latency come from
  std::optional<Partition> partition;  // if its provider is not the CPU
  std::optional<Proof> proof;          // of an export that was verified
  std::optional<Proof> layoutProof;    // the same for the library that its folder is laid out for
  Diagnostics warnings;                // larger, slower, unchanged, or much worse at the defaults
  Diagnostics failures;                // verification did not hold

  void fail(std::string message) { failures.push_back({Diagnostic::Kind::Verification, std::move(message)}); }
  Outcome outcome() const {
    return !passed()                                  ? Outcome::Failed
           : unoptimized && wasMeasured(*unoptimized) ? Outcome::Passed
                                                      : Outcome::Unverified;
  }
  bool passed() const { return failures.empty(); }
  std::optional<double> latencyRatio() const;  // this file's time over the float one's
  const Quality* quality() const;              // what a user of the file gets; null if it was not run
  const Quality* fullest() const;  // of the two runs, the one on more samples; the unoptimized if alike
  void setOptimized(const Objective& objective, std::span<const SampleStatistics> all, const Subset& subset);
  double decibelsLostToOptimizations(const Model& original) const;
  std::vector<MetricValue> figures() const;  // those, with the size and the latency
};

std::string nameOf(Verdict::Outcome outcome);

// None on the error is met by a file that was not run as its users will run it.
LimitFindings applyLimits(std::span<const Limit> limits, std::span<const MetricValue> figures,
                          const Verdict& verdict);

// How many dB an SQNR lies under the expected one. Figures so high that they show only the rounding of
// the model's own float type count as equal.
double decibelsLost(double expected, double measured, const Model& original);
inline constexpr double kToleratedLossDb = 3;

// The verdict in a few plain lines: size, error, accuracy, speed, kernels.
std::vector<std::string> describe(const Verdict& verdict);

}  // namespace quantscope
