#include "core/study/references.h"

#include "core/quantize/quantizer.h"
#include "core/study/trial.h"
#include "core/tensor/spill.h"

namespace quantscope {

std::shared_ptr<const Network> exposed(const Workspace& workspace, std::shared_ptr<const Network> network) {
  const auto hasChoices = [&] { return withScoresExposed(*workspace.model().network) != nullptr; };
  auto more = *workspace.previewCaches().exposures.get(0, hasChoices) ? withScoresExposed(*network) : nullptr;
  return more ? std::move(more) : std::move(network);
}

References::References(const Workspace& workspace, std::shared_ptr<const Calibration> calibration)
    : workspace_(workspace) {
  const Model& model = workspace.model();
  // A float16 model is calibrated in float32.
  const auto isHalf = [](const Layer& layer) { return layer.source.type == ElementType::Float16; };
  if (std::ranges::none_of(model.layers, isHalf) && exposed(workspace, model.network) == model.network)
    calibration_ = std::move(calibration);
}

bool References::wereCalibratedOn(const Samples& samples) const {
  return calibration_ && !calibration_->outputs.empty() &&
         samples.identity == workspace_.quantizer().calibrator().samples().identity;
}

Fingerprint References::keyOf(const Samples& samples, int64_t sample) const {
  return fingerprint(samples.identity, sample, optimization_);
}

void References::prepare(const SampleRange& range, const Progress& progress) {
  if (wereCalibratedOn(*range.samples)) return;
  std::vector<int64_t> missing = range.indices();
  std::erase_if(missing, [&](int64_t sample) {
    return workspace_.previewCaches().references.find(keyOf(*range.samples, sample)) != nullptr;
  });
  if (!missing.empty()) pipeline(progress).prepareRuns(*range.samples, missing, 0, progress);
}

std::shared_ptr<const std::vector<Tensor>> References::of(const Samples& samples, int64_t sample,
                                                          const Progress& progress) {
  if (wereCalibratedOn(samples)) return {calibration_, &calibration_->outputs[sample]};
  int64_t bytes = 0;
  const auto run = [&] {
    std::vector<Tensor> outputs = pipeline(progress).run(samples, sample, 0, progress).outputs;
    bytes = spillIfPossible(outputs);
    return outputs;
  };
  return workspace_.previewCaches().references.get(keyOf(samples, sample), run,
                                                   [&](const auto&) { return bytes; });
}

const Pipeline& References::pipeline(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  if (pipeline_) return *pipeline_;
  const Preparer& preparer = workspace_.quantizer().preparer();
  const auto prepared = preparer.prepare({}, progress);
  return pipeline_.emplace(exposed(workspace_, prepared->network), prepared->cuts, preparer.runCaches(),
                           std::vector<std::string>(), optimization_);
}

}  // namespace quantscope
