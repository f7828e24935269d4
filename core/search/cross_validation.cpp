#include "core/search/cross_validation.h"

#include "core/plan/edits.h"
#include "core/quantize/quantizer.h"
#include "core/score/sequel.h"

namespace quantscope {
namespace {

class SequelOfHalf : public Sequel {
 public:
  SequelOfHalf(std::shared_ptr<const Sequel> all, int64_t first) : all_(std::move(all)), first_(first) {}

  std::string description() const override { return all_->description(); }
  size_t output() const override { return all_->output(); }
  SampleStatistics read(int64_t sample, const Tensor& expected, const Tensor& actual) const override {
    return all_->read(first_ + 2 * sample, expected, actual);
  }

  std::map<int64_t, Tensor> directions(std::span<const int64_t> samples,
                                       const Progress& progress) const override {
    std::vector<int64_t> theirs;
    for (const int64_t sample : samples) theirs.push_back(first_ + 2 * sample);
    std::map<int64_t, Tensor> own;
    for (const auto& [sample, direction] : all_->directions(theirs, progress)) own[sample / 2] = direction;
    return own;
  }

 private:
  std::shared_ptr<const Sequel> all_;
  int64_t first_;
};

// Every second sample, so that a sorted set splits evenly. A lone sample has to serve as both halves.
class Half : public Samples {
 public:
  Half(std::shared_ptr<const Samples> all, int64_t first)
      : all_(std::move(all)), first_(first % all_->count()) {
    origin = all_->origin;
    identity = fingerprint(all_->identity, "half", first_);
    synthetic = all_->synthetic;
    labelKind = all_->labelKind;
    streams.feedback = all_->streams.feedback;  // it only calibrates, on the float model's states
    if (all_->sequel) sequel = std::make_shared<SequelOfHalf>(all_->sequel, first_);
  }

  int64_t count() const override { return (all_->count() - first_ + 1) / 2; }
  Feed read(int64_t index) const override { return all_->read(first_ + 2 * index); }
  std::string nameOf(int64_t index) const override { return all_->nameOf(first_ + 2 * index); }

  bool isHeldOut(int64_t /*index*/) const override { return false; }  // the other half is

 private:
  std::shared_ptr<const Samples> all_;
  int64_t first_;
};

// Of all the samples, since a step of a stream is reached only through those of the other half.
Subset halfOf(const Samples& all, int64_t first, int64_t mostSamples) {
  Subset half{&all};
  if (!all.streams.empty()) {
    half = Subset::of(all, Subset::Role::Test, {mostSamples});
    std::erase_if(half.picks, [&](int64_t index) { return index % 2 != first; });
    return half;
  }
  const int64_t count = (all.count() - first + 1) / 2;
  const int64_t most = std::min(count, (mostSamples + 1) / 2);
  for (int64_t i = 0; i < most; ++i) half.picks.push_back(first + 2 * (i * count / most));
  return half;
}

}  // namespace

CrossValidation::CrossValidation(const Workspace& whole, const Plan& plan, const Preparation& preparation,
                                 bool calibrates, const Progress& progress)
    : all_(*whole.data().calibration),
      objective_(preparation.has(Pass::Fold) ? objectiveOf(whole, plan.judging, progress) : nullptr) {
  const auto& samples = whole.data().calibration;
  for (const int first : {0, 1}) {
    const Data data{std::make_shared<Half>(samples, first), samples};
    auto workspace = std::make_unique<Workspace>(whole.sharedModel(), data);
    Prober prober(*workspace, floatPlan(plan), preparation, calibrates, objective_, progress);
    folds_.push_back({std::move(workspace), std::move(prober)});
  }
}

Quality CrossValidation::measure(const Plan& plan, int64_t mostSamples, const Progress& progress) const {
  std::vector<SampleStatistics> statistics;
  for (const int fold : {0, 1}) {
    const Subset half = halfOf(all_, 1 - fold, mostSamples);
    if (half.count() > 0)
      std::ranges::move(folds_[fold].prober.read(plan, half, progress), std::back_inserter(statistics));
  }
  return objective_->pool(statistics, {&all_});
}

}  // namespace quantscope
