#include "core/study/diagnose/variant.h"

#include "core/base/parallel.h"
#include "core/model/slicer.h"
#include "core/quantize/quantizer.h"
#include "core/study/preview.h"

namespace quantscope {

VariantRunner::VariantRunner(const Workspace& workspace, const Variant& variant, const Progress& progress)
    : samples_(workspace.data().evaluation) {
  if (const std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    throw InputError(obstacle);
  const Quantizer& quantizer = workspace.quantizer();
  if (!variant.file) {
    const auto applied = quantizer.apply(variant.plan, progress);
    prepared_ = applied->encoding.prepared;
    network_ = {applied, &applied->network()};
    pipeline_.emplace(Trial(workspace, variant.plan, progress).releasePipeline());
    return;
  }
  prepared_ = quantizer.preparer().prepare({}, progress);
  network_ = variant.file->network;
  samples_ = correspondence_.emplace(workspace.model(), *variant.file).samplesFor(samples_);
  pipeline_.emplace(exposed(workspace, network_), chooseCuts(*network_, constantValues(*network_)),
                    quantizer.preparer().runCaches(), std::vector<std::string>(), Optimization::Exact);
}

void VariantRunner::run(std::span<const int64_t> picks,
                        const std::function<void(size_t, std::vector<Tensor>)>& onOutputs,
                        const Progress& progress) const {
  pipeline_->prepareRuns(*samples_, picks, 0, progress);
  parallelFor(std::ssize(picks), [&](int64_t i) {
    const std::vector<Tensor> outputs = pipeline_->run(*samples_, picks[i], 0, progress).outputs;
    onOutputs(i, correspondence_ ? correspondence_->inOriginalOrder(outputs) : outputs);
  });
}

}  // namespace quantscope
