#include "core/data/thumbnails.h"

#include <algorithm>
#include <cmath>

#include "core/formats/convert.h"

namespace quantscope {

Thumbnails thumbnailsOf(DataSettings settings, const Model& model, int64_t count, const Progress& progress) {
  int64_t batch = 1;
  for (const Port& input : model.inputs) {
    if (input.shape && input.shape->size() > 1) batch = std::max(batch, input.shape->front());
  }
  settings.evaluation.clear();
  settings.labels.clear();
  settings.maxSamples = settings.maxEvaluationSamples = count * batch;
  const std::shared_ptr<const Samples> samples = openData(settings, model, progress).calibration;
  Thumbnails thumbnails{.preprocessing = samples->preprocessing};
  for (int64_t index = 0; index < std::min(count, samples->count()); ++index) {
    progress.throwIfStopped();
    thumbnails.samples.push_back(samples->thumbnail(index));
  }
  return thumbnails;
}

Tensor pictureAmong(const Feed& feed) {
  constexpr int64_t kLeastSide = 8;
  const auto isChannels = [](int64_t size) { return size == 1 || size == 3; };
  for (const auto& [name, tensor] : feed) {
    if (tensor.shape().size() != 4 || tensor.size() == 0 || !isConvertible(tensor.type())) continue;
    const Tensor values =
        isChannels(tensor.shape()[1]) ? transpose(toFloat32(tensor), {0, 2, 3, 1}) : toFloat32(tensor);
    const int64_t channels = values.shape()[3];
    if (!isChannels(channels) || std::min(values.shape()[1], values.shape()[2]) < kLeastSide) continue;
    const std::span<const float> first = values.floats().first(values.size() / values.shape()[0]);
    const auto [least, greatest] = std::ranges::minmax(first);
    Tensor picture(ElementType::UInt8, {values.shape()[1], values.shape()[2], 3});
    const std::span<uint8_t> bytes = picture.fill<uint8_t>();
    for (size_t at = 0; at < bytes.size(); ++at) {
      const float share = (first[channels == 1 ? at / 3 : at] - least) / (greatest - least);
      bytes[at] = share > 0 ? static_cast<uint8_t>(std::lround(255 * share)) : 0;
    }
    return picture;
  }
  return {};
}

}  // namespace quantscope
