#include "core/evaluate/trial.h"

#include <atomic>
#include <mutex>
#include <optional>

#include "core/execute/in_order.h"
#include "core/execute/runtime.h"
#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

// Samples that a thread takes between two looks at the total; their readings are tiny.
constexpr int64_t kSamplesAStep = 4;
constexpr int64_t kSamplesUnwatched = 16;

// The float model's outputs. Its pipeline is made only if one of them is not cached.
class References {
 public:
  explicit References(const Workspace& workspace) : workspace_(workspace) {}

  std::shared_ptr<const std::vector<Tensor>> of(const Samples& samples, int64_t sample,
                                                const Progress& progress) {
    const auto run = [&] { return pipeline(progress).run(samples, sample, 0, progress).outputs; };
    const auto weigh = [](const std::vector<Tensor>& outputs) {
      int64_t bytes = 0;
      for (const Tensor& output : outputs) bytes += output.byteSize();
      return bytes;
    };
    return workspace_.previewCaches().references.get(fingerprint(samples.identity, sample), run, weigh);
  }

 private:
  const Pipeline& pipeline(const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    const Preparer& preparer = workspace_.quantizer().preparer();
    if (!pipeline_) pipeline_.emplace(preparer.pipeline(*preparer.prepare({}, progress)));
    return *pipeline_;
  }

  const Workspace& workspace_;
  std::mutex mutex_;
  std::optional<Pipeline> pipeline_;
};

// A quantized activation turns the slightest change in rounding into a whole step, and a few of those
// can move a model's SQNR by decibels.
Optimization optimizationFor(const Encoding& encoding, Preparation preparation) {
  if (!preparation.quick && !Runtime::current().isOnCpu()) return Optimization::Default;
  const bool roundsActivations = std::ranges::any_of(
      encoding.nodes, [](const auto& entry) { return entry.second.dynamic || !entry.second.reads.empty(); });
  return roundsActivations && !preparation.quick ? Optimization::Exact : Optimization::Faithful;
}

}  // namespace

Trial::Trial(const Workspace& workspace, const Plan& plan, const Progress& progress, Preparation atLeast)
    : workspace_(workspace),
      applied_(workspace.quantizer().apply(plan, progress, atLeast)),
      pipeline_({applied_, &applied_->network}, encoding().prepared->cuts,
                workspace.quantizer().preparer().runCaches(), {}, optimizationFor(encoding(), atLeast)) {}

int64_t Trial::fileBytes() const {
  return writtenSize(applied_->network);
}

Quality Trial::measure(const SampleRange& range, const Progress& progress) const {
  return run(range, 0, progress, {});
}

Quality Trial::measureBeside(const Trial& base, const SampleRange& range, const Progress& progress) const {
  return run(range, pipeline_.boundariesSharedWith(base.pipeline_), progress, {});
}

Quality Trial::measureLive(const SampleRange& range, const Progress& progress,
                           const std::function<void(const Quality&)>& onPartial) const {
  return run(range, pipeline_.boundaryCount(), progress, onPartial);
}

Quality Trial::run(const SampleRange& range, size_t keep, const Progress& progress,
                   const std::function<void(const Quality&)>& onPartial) const {
  const Samples& samples = *range.samples;
  Cache<Quality>& known = workspace_.previewCaches().qualities;
  const auto key =
      fingerprint(pipeline_.identity(), samples.identity, range.count, range.first, range.stride);
  if (const auto quality = known.find(key)) return *quality;

  // Keeping more than the budget holds would push the first samples out, again and again.
  std::atomic<int64_t> room = MemoryBudget::shared().limit() / 4;
  References references(workspace_);
  QualityMeter meter(workspace_.model(), samples);
  Stage stage(progress, "Measuring samples", range.count);
  const auto compare = [&](int64_t i) {
    const int64_t sample = range.at(i);
    const Pipeline::Run done = pipeline_.run(samples, sample, room > 0 ? keep : 0, progress);
    room -= done.keptBytes;
    return meter.compare(sample, *references.of(samples, sample, progress), done.outputs);
  };
  const auto pool = [&](int64_t i, const std::vector<QualityMeter::Reading>& readings) {
    meter.add(range.at(i), readings);
    stage.advance();
    if (onPartial && i % (kSamplesAStep * threadCount()) == 0) onPartial(meter.result());
  };
  const int64_t early = onPartial ? 1 : 0;
  mapInOrder(0, early, 1, compare, pool);
  mapInOrder(early, range.count, onPartial ? kSamplesAStep : kSamplesUnwatched, compare, pool);
  return *known.insert(key, meter.result());
}

void dropActivations(Scheme& scheme) {
  scheme.activations = Activations::Float;
}

void dropWeights(Scheme& scheme) {
  // Dynamic activations exist only beside 8-bit weights, so there the two cannot be parted.
  if (scheme.activations != Activations::Dynamic) scheme.format = Format::Float;
}

}  // namespace quantscope
