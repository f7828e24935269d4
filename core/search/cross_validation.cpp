#include "core/search/cross_validation.h"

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
    const int64_t batch = std::ssize(all_->labels) / all_->count();
    for (int64_t i = first_; i < all_->count(); i += 2)
      labels.insert(labels.end(), all_->labels.begin() + i * batch, all_->labels.begin() + (i + 1) * batch);
  }

  int64_t count() const override { return (all_->count() - first_ + 1) / 2; }
  Feed read(int64_t index) const override { return all_->read(first_ + 2 * index); }
  std::string nameOf(int64_t index) const override { return all_->nameOf(first_ + 2 * index); }

 private:
  std::shared_ptr<const Samples> all_;
  int64_t first_;
};

}  // namespace

CrossValidation::CrossValidation(const Workspace& whole, const Plan& plan, Preparation preparation,
                                 const Progress& progress)
    : whole_(whole), preparation_(std::move(preparation)) {
  const auto& samples = whole.data().calibration;
  for (const int first : {0, 1}) {
    const Data data{std::make_shared<Half>(samples, first), std::make_shared<Half>(samples, 1 - first)};
    auto workspace = std::make_unique<Workspace>(whole.sharedModel(), data);
    Trial unquantized(*workspace, floatPlan(plan), progress, preparation_);
    folds_.push_back({std::move(workspace), std::move(unquantized)});
  }
}

Quality CrossValidation::measure(const Plan& plan, int64_t mostSamples, const Progress& progress) const {
  const auto objective = objectiveOf(whole_, plan.judging, progress);
  const Samples& all = *whole_.data().calibration;
  Readings readings;
  for (const Fold& fold : std::span(folds_).first(all.count() > 1 ? 2 : 1)) {
    const SampleRange range = SampleRange::spread(*fold.workspace->data().evaluation, (mostSamples + 1) / 2);
    const auto half = Trial(*fold.workspace, plan, progress, preparation_)
                          .read(*objective, range, progress, &fold.unquantized);
    readings.insert(readings.end(), half->begin(), half->end());
  }
  return objective->pool(readings, SampleRange::all(all));
}

Quality CrossValidation::probe(const Plan& plan, int64_t mostSamples, const Progress& progress) const {
  const Fold& fold = folds_.front();
  const Samples& heldBack = *fold.workspace->data().evaluation;
  if (heldBack.count() < mostSamples) return measure(plan, mostSamples, progress);
  const auto objective = objectiveOf(whole_, plan.judging, progress);
  const auto readings =
      Trial(*fold.workspace, plan, progress, preparation_)
          .read(*objective, SampleRange::spread(heldBack, mostSamples), progress, &fold.unquantized);
  return objective->pool(*readings, SampleRange::all(heldBack));
}

Encoding CrossValidation::resolve(const Plan& plan, const Progress& progress) const {
  return firstHalf().quantizer().resolve(plan, progress, preparation_);
}

}  // namespace quantscope
