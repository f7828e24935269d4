#include "core/search/cross_validation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/parallel.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

// Past this an output is noise anyway, and an infinite figure could not be compared or added.
constexpr double kMostNoise = 100;
constexpr int64_t kParts = 8;

// Every second sample, so that a sorted set splits evenly. A lone sample has to serve as both halves.
class Half : public Samples {
 public:
  Half(std::shared_ptr<const Samples> all, int64_t first)
      : all_(std::move(all)), first_(first % all_->count()) {
    origin = all_->origin;
    identity = fingerprint(all_->identity, "half", first_);
    synthetic = all_->synthetic;
  }

  int64_t count() const override { return (all_->count() - first_ + 1) / 2; }
  Feed read(int64_t index) const override { return all_->read(first_ + 2 * index); }

 private:
  std::shared_ptr<const Samples> all_;
  int64_t first_;
};

// The spread among parts tells how far other samples could differ.
template <class Measure>
void measureInParts(std::vector<Quality>& parts, const SampleRange& range, const Measure& measure) {
  const int64_t count = std::min(kParts, range.count);
  const size_t first = parts.size();
  parts.resize(first + count);
  parallelFor(count, [&](int64_t i) { parts[first + i] = measure(range.share(i, count)); });
}

// The pooled ratio of noise to signal, raised by two standard errors, as an SQNR.
double cautiousDb(const std::vector<ErrorMetrics>& parts) {
  ErrorMetrics pooled;
  for (const ErrorMetrics& part : parts) pooled += part;
  if (!std::isfinite(pooled.sqnrDb()) || parts.size() < 2) return pooled.sqnrDb();
  double squares = 0;
  for (const ErrorMetrics& part : parts)
    squares += std::pow(part.noise - pooled.noise * part.signal / pooled.signal, 2);
  const auto count = static_cast<double>(parts.size());
  pooled.noise += 2 * std::sqrt(squares * count / (count - 1));
  return pooled.sqnrDb();
}

CrossValidation::Score scoreOf(const std::vector<Quality>& parts) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  CrossValidation::Score score{kInfinity, kInfinity};
  for (size_t i = 0; i < parts.front().outputs.size(); ++i) {
    ErrorMetrics pooled;
    std::vector<ErrorMetrics> plain;
    std::vector<ErrorMetrics> steady;
    for (const Quality& part : parts) {
      const OutputQuality& output = part.outputs[i];
      pooled += plain.emplace_back(output.error);
      steady.push_back({.count = 1, .signal = 1, .noise = output.steadyNoise});
      score.steadyNoise += std::min(kMostNoise, output.steadyNoise) / static_cast<double>(parts.size());
    }
    score.sqnrDb = std::min(score.sqnrDb, pooled.sqnrDb());
    score.safeDb = std::min(score.safeDb, cautiousDb(plain));
    // An error that a confident sample hides would show on a new one that is a near-tie.
    if (parts.front().outputs[i].klDivergence) score.safeDb = std::min(score.safeDb, cautiousDb(steady));
  }
  return score;
}

}  // namespace

CrossValidation::CrossValidation(const Workspace& whole, const Plan& plan, Preparation preparation,
                                 const Progress& progress)
    : preparation_(preparation) {
  const auto& samples = whole.data().calibration;
  for (const int first : {0, 1}) {
    const Data data{std::make_shared<Half>(samples, first), std::make_shared<Half>(samples, 1 - first)};
    auto workspace = std::make_unique<Workspace>(whole.sharedModel(), data);
    Trial unquantized(*workspace, floatPlan(plan), progress, preparation);
    folds_.push_back({std::move(workspace), std::move(unquantized)});
  }
}

CrossValidation::Score CrossValidation::score(const Trial& trial, const SampleRange& range,
                                              const Progress& progress) {
  std::vector<Quality> parts;
  measureInParts(parts, range, [&](const SampleRange& part) { return trial.measure(part, progress); });
  return scoreOf(parts);
}

CrossValidation::Score CrossValidation::measure(const Plan& plan, int64_t mostSamples,
                                                const Progress& progress) const {
  std::vector<Quality> parts;
  for (const Fold& fold : folds_) {
    const Trial trial(*fold.workspace, plan, progress, preparation_);
    measureInParts(
        parts, SampleRange::spread(*fold.workspace->data().evaluation, mostSamples / 2),
        [&](const SampleRange& part) { return trial.measureBeside(fold.unquantized, part, progress); });
  }
  return scoreOf(parts);
}

Encoding CrossValidation::resolve(const Plan& plan, const Progress& progress) const {
  return folds_.front().workspace->quantizer().resolve(plan, progress, preparation_);
}

}  // namespace quantscope
