#include "core/search/cross_validation.h"

#include "core/plan/edits.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

// Every second sample, so that a sorted set splits evenly. A lone sample has to serve as both halves.
class Half : public Samples {
 public:
  Half(std::shared_ptr<const Samples> all, int64_t first)
      : all_(std::move(all)), first_(first % all_->count()) {
    origin = all_->origin;
    identity = fingerprint(all_->identity, "half", first_);
    synthetic = all_->synthetic;
    labelKind = all_->labelKind;
    for (int64_t i = first_; i < all_->count(); i += 2)
      std::ranges::copy(all_->labelsOf(i), std::back_inserter(labels));
  }

  int64_t count() const override { return (all_->count() - first_ + 1) / 2; }
  Feed read(int64_t index) const override { return all_->read(first_ + 2 * index); }
  std::string nameOf(int64_t index) const override { return all_->nameOf(first_ + 2 * index); }
  std::optional<PictureFrame> frameOf(int64_t index, int64_t row) const override {
    return all_->frameOf(first_ + 2 * index, row);
  }

  bool isHeldOut(int64_t /*index*/) const override { return false; }  // the other half is

 private:
  std::shared_ptr<const Samples> all_;
  int64_t first_;
};

}  // namespace

CrossValidation::CrossValidation(const Workspace& whole, const Plan& plan, const Preparation& preparation,
                                 bool calibrates, const Progress& progress)
    : all_(*whole.data().calibration),
      objective_(preparation.has(Pass::Fold) ? objectiveOf(whole, plan.judging, progress) : nullptr) {
  const auto& samples = whole.data().calibration;
  for (const int first : {0, 1}) {
    const Data data{std::make_shared<Half>(samples, first), std::make_shared<Half>(samples, 1 - first)};
    auto workspace = std::make_unique<Workspace>(whole.sharedModel(), data);
    Prober prober(*workspace, floatPlan(plan), preparation, calibrates, objective_, progress);
    folds_.push_back({std::move(workspace), std::move(prober)});
  }
}

Quality CrossValidation::measure(const Plan& plan, int64_t mostSamples, const Progress& progress) const {
  std::vector<SampleStatistics> statistics;
  for (const Fold& fold : std::span(folds_).first(all_.count() > 1 ? 2 : 1)) {
    const Subset half =
        Subset::of(*fold.workspace->data().evaluation, Subset::Role::Test, {(mostSamples + 1) / 2});
    std::ranges::move(fold.prober.read(plan, half, progress), std::back_inserter(statistics));
  }
  return objective_->pool(statistics, {&all_});
}

}  // namespace quantscope
