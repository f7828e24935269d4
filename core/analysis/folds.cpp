#include "core/analysis/folds.h"

#include <algorithm>
#include <limits>

#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

// Past this an output is noise anyway, and an infinite figure could not be compared or added.
constexpr double kMostNoise = 100;

// Every second sample, so that a sorted set splits evenly. A lone sample has to serve as both halves.
class Half : public Samples {
 public:
  Half(std::shared_ptr<const Samples> all, int64_t first)
      : all_(std::move(all)), first_(first % all_->count()) {
    origin = all_->origin;
    synthetic = all_->synthetic;
  }

  int64_t count() const override { return (all_->count() - first_ + 1) / 2; }
  Feed read(int64_t index) const override { return all_->read(first_ + 2 * index); }

 private:
  std::shared_ptr<const Samples> all_;
  int64_t first_;
};

}  // namespace

Folds::Folds(const Workspace& whole, const Plan& plan, Preparation preparation, const Progress& progress)
    : preparation_(preparation) {
  const auto& samples = whole.data().calibration;
  for (const int first : {0, 1}) {
    const Data data{std::make_shared<Half>(samples, first), std::make_shared<Half>(samples, 1 - first)};
    auto workspace = std::make_unique<Workspace>(whole.sharedModel(), data);
    Trial unquantized(*workspace, floatPlan(plan), progress, preparation);
    folds_.push_back({std::move(workspace), std::move(unquantized)});
  }
}

Folds::Score Folds::scoreOf(const std::vector<Quality>& parts) {
  Score score;
  Quality pooled;
  for (const Quality& part : parts) {
    pooled.outputs.resize(part.outputs.size());
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      pooled.outputs[i].error += part.outputs[i].error;
      score.steadyNoise +=
          std::min(kMostNoise, part.outputs[i].steadyNoise) / static_cast<double>(parts.size());
    }
  }
  score.sqnrDb = pooled.sqnrDb();
  return score;
}

Folds::Score Folds::measure(const Plan& plan, int64_t mostSamples, const Progress& progress) const {
  std::vector<Quality> parts;
  for (const Fold& fold : folds_) {
    const auto heldBack = SampleRange::spread(*fold.workspace->data().evaluation, mostSamples / 2);
    const Trial trial(*fold.workspace, plan, progress, preparation_);
    parts.push_back(trial.measureBeside(fold.unquantized, heldBack, progress));
  }
  return scoreOf(parts);
}

Encoding Folds::resolve(const Plan& plan, const Progress& progress) const {
  return folds_.front().workspace->quantizer().resolve(plan, progress, preparation_);
}

}  // namespace quantscope
