#include "core/plan/overlay.h"

namespace quantscope {
namespace {

void overlayImages(ImageSettings& images, const ImageSettings& given) {
  if (given.resize) images.resize = given.resize;
  if (given.crop) images.crop = given.crop;
  if (!given.mean.empty()) images.mean = given.mean;
  if (!given.deviation.empty()) images.deviation = given.deviation;
  images.bgr = images.bgr || given.bgr;
  images.ignoresPreprocessor = images.ignoresPreprocessor || given.ignoresPreprocessor;
  if (given.interpolation) images.interpolation = given.interpolation;
}

}  // namespace

DataSettings overlaid(DataSettings remembered, const DataSettings& given) {
  if (!given.samples.empty()) remembered.samples = given.samples;
  if (!given.samples.empty() || !given.evaluation.empty()) {
    remembered.evaluation = given.evaluation;
    remembered.labels.clear();
  }
  if (!given.labels.empty()) remembered.labels = given.labels;
  for (const auto& [name, shape] : given.inputShapes) remembered.inputShapes[name] = shape;
  overlayImages(remembered.images, given.images);
  if (!given.textColumns.empty()) remembered.textColumns = given.textColumns;
  for (const auto amount : {&DataSettings::sequenceLength, &DataSettings::sampleRate,
                            &DataSettings::maxSamples, &DataSettings::maxEvaluationSamples}) {
    if (given.*amount > 0) remembered.*amount = given.*amount;
  }
  return remembered;
}

}  // namespace quantscope
