#include "ui/document/outliers.h"

namespace quantscope {

Outliers::Outliers(Document& document) : document_(document) {
  const auto forget = [this] {
    document_.jobs().workers().discard(std::exchange(inputs_, std::make_shared<const Inputs>()));
    maps_.clear();
    channel_.reset();
    wanted_ = false;
  };
  // Views hear of a new model before its workspace is announced.
  connect(&document, &Document::modelChanged, this, forget);
  connect(&document, &Document::workspaceChanged, this, [this, forget] {
    forget();
    Q_EMIT mapChanged();
  });
  document.jobs().provide(JobKind::Outliers, [this] { mapActivations(); });
}

const OutlierMap* Outliers::map(OutlierMap::Of of) const {
  return maps_.contains(of) ? &maps_.at(of) : nullptr;
}

void Outliers::want(OutlierMap::Of of) {
  Jobs& jobs = document_.jobs();
  if (of == OutlierMap::Of::Activations) {
    if (!std::exchange(wanted_, true)) jobs.offerTurn(JobKind::Outliers);
  } else if (!map(of) && !jobs.isRunning(JobKind::WeightOutliers)) {
    jobs.start(JobKind::WeightOutliers, "Reading weights",
               [this, workspace = document_.workspace()](const Job& job) {
                 job.post([this, made = mapWeightOutliers(*workspace, job.progress)]() mutable {
                   maps_[OutlierMap::Of::Weights] = std::move(made);
                   Q_EMIT mapChanged();
                 });
               });
  }
}

void Outliers::mapActivations() {
  if (map(OutlierMap::Of::Activations) || (!wanted_ && document_.workspace()->data().calibration->synthetic))
    return;
  document_.jobs().start(
      JobKind::Outliers, "Finding channel peaks", [this, workspace = document_.workspace()](const Job& job) {
        const auto inputs = std::make_shared<const Inputs>(describeActivations(*workspace, job.progress));
        job.post([this, inputs, made = mapActivationOutliers(*inputs)]() mutable {
          inputs_ = inputs;
          maps_[OutlierMap::Of::Activations] = std::move(made);
          Q_EMIT mapChanged();
        });
      });
}

void Outliers::inspect(OutlierMap::Of of, size_t layer, size_t channel) {
  document_.jobs().start(
      JobKind::Channel, "Plotting the channel", [=, this, workspace = document_.workspace()](const Job& job) {
        job.post([this, found = Channel{of, layer, channel,
                                        channelHistogram(*workspace, of, layer, channel, job.progress)}] {
          channel_ = found;
          Q_EMIT channelChanged();
        });
      });
}

}  // namespace quantscope
