#include "core/data/glimpses.h"

namespace quantscope {

std::vector<Glimpse> glimpsesOf(DataSettings settings, const Model& model, int64_t count,
                                const Progress& progress) {
  int64_t batch = 1;
  for (const Port& input : model.inputs) {
    if (input.shape && input.shape->size() > 1) batch = std::max(batch, input.shape->front());
  }
  settings.evaluation.clear();
  settings.labels.clear();
  settings.maxSamples = count * batch;
  const std::shared_ptr<const Samples> samples = openData(settings, model, progress).calibration;
  std::vector<Glimpse> glimpses;
  for (int64_t index = 0; index < std::min(count, samples->count()); ++index) {
    progress.throwIfStopped();
    glimpses.push_back(samples->glimpse(index));
  }
  return glimpses;
}

}  // namespace quantscope
