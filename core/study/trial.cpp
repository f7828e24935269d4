#include "core/study/trial.h"

#include <atomic>

#include "core/base/in_order.h"
#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"
#include "core/runtime/runtime.h"

namespace quantscope {
namespace {

// Samples that a thread takes between two looks at the total; their readings are tiny.
constexpr int64_t kSamplesAStep = 4;
constexpr int64_t kSamplesUnwatched = 16;

// A quantized activation turns the slightest change in rounding into a whole step, and a few of those
// can move a model's SQNR by decibels.
Optimization optimizationFor(const Encoding& encoding, const Preparation& preparation) {
  if (!preparation.quick && !Runtime::current().isOnCpu()) return Optimization::Default;
  const bool roundsActivations = std::ranges::any_of(
      encoding.nodes, [](const auto& entry) { return entry.second.dynamic || !entry.second.reads.empty(); });
  return roundsActivations && !preparation.quick ? Optimization::Exact : Optimization::Faithful;
}

Pipeline pipelineOf(const std::shared_ptr<const AppliedPlan>& applied, const Workspace& workspace,
                    Optimization optimization) {
  const PreparedModel& prepared = *applied->encoding.prepared;
  RunCaches& caches = workspace.quantizer().preparer().runCaches();
  if (applied->isSeparable() && optimization != Optimization::Default &&
      exposed(workspace, prepared.network) == prepared.network)
    return {prepared.segmentation, caches, optimization, revisionOf(applied)};
  return {exposed(workspace, {applied, &applied->network()}), prepared.cuts, caches, {}, optimization};
}

}  // namespace

std::shared_ptr<const Objective> objectiveOf(const Workspace& workspace, const Judging& judging,
                                             const Progress& progress) {
  return workspace.previewCaches().objectives.get(identityOf(judging), [&] {
    const auto& [calibration, evaluation] = workspace.data();
    const auto outputs =
        References(workspace).of(calibration->synthetic ? *evaluation : *calibration, 0, progress);
    return Objective(workspace.model(), judging, *evaluation, *outputs);
  });
}

Quality measureFloat(const Workspace& workspace, const Judging& judging, const SampleRange& range,
                     const Progress& progress) {
  const auto objective = objectiveOf(workspace, judging, progress);
  References references(workspace);
  references.prepare(range, progress);
  Readings readings(range.count);
  Stage stage(progress, "Running the float model", range.count);
  parallelFor(range.count, [&](int64_t i) {
    const auto outputs = references.of(*range.samples, range.at(i), progress);
    readings[i] = objective->read(*range.samples, range.at(i), *outputs, *outputs);
    stage.advance();
  });
  return objective->pool(readings, range);
}

Trial::Trial(const Workspace& workspace, const Plan& plan, const Progress& progress,
             const Preparation& atLeast)
    : workspace_(workspace),
      judging_(plan.judging),
      calibrates_(atLeast.calibrate || preparationFor(plan, workspace.model()).calibrate),
      applied_(workspace.quantizer().apply(plan, progress, atLeast)),
      pipeline_(pipelineOf(applied_, workspace, optimizationFor(encoding(), atLeast))) {}

References Trial::references(const Progress& progress) const {
  if (!calibrates_ || encoding().prepared->fixedIdentity != 0) return References(workspace_);
  return {workspace_, workspace_.quantizer().calibrator().calibration(progress)};
}

int64_t Trial::fileBytes() const {
  return writtenSize(applied_->network());
}

Quality Trial::measure(const SampleRange& range, const Progress& progress, const Trial* base) const {
  const auto objective = objectiveOf(workspace_, judging_, progress);
  return objective->pool(*read(*objective, range, progress, base), range);
}

std::shared_ptr<const Readings> Trial::read(const Objective& objective, const SampleRange& range,
                                            const Progress& progress, const Trial* base) const {
  return run(objective, range, base ? pipeline_.boundariesSharedWith(base->pipeline_) : 0, progress, {});
}

Quality Trial::measureLive(const SampleRange& range, const Progress& progress,
                           const OnPartial& onPartial) const {
  const auto objective = objectiveOf(workspace_, judging_, progress);
  return objective->pool(*run(*objective, range, pipeline_.boundaryCount(), progress, onPartial), range);
}

std::shared_ptr<const Readings> Trial::run(const Objective& objective, const SampleRange& range, size_t keep,
                                           const Progress& progress, const OnPartial& onPartial) const {
  const Samples& samples = *range.samples;
  Cache<Readings>& known = workspace_.previewCaches().readings;
  const auto key = fingerprint(pipeline_.identity(), objective.identity(), samples.identity, range.count,
                               range.judgesAFit());
  if (auto found = known.find(key)) return found;

  // Keeping more than the budget holds would push the first samples out, again and again.
  const int64_t models = 2 * workspace_.quantizer().preparer().runCaches().modelBytes;
  const int64_t spare = MemoryBudget::shared().cheapLimit();
  std::atomic<int64_t> room = std::max(spare / 16, (spare - models) / 2);
  References floats = references(progress);
  floats.prepare(range, progress);
  pipeline_.prepareRuns(samples, range.indices(), keep, progress);
  Stage stage(progress, "Measuring samples", range.count);
  const auto compare = [&](int64_t i) {
    const int64_t sample = range.at(i);
    const auto expected = floats.of(samples, sample, progress);
    Pipeline::Run done = pipeline_.run(samples, sample, room > 0 ? keep : 0, progress);
    room -= done.keptBytes;
    done.outputs.resize(expected->size());
    SampleStatistics reading = objective.read(samples, sample, *expected, done.outputs);
    stage.advance();  // not as they are gathered, which for a large model is half a minute apart
    return reading;
  };
  Readings readings;
  int64_t nextPartial = 0;
  const auto gather = [&](int64_t i, SampleStatistics reading) {
    readings.push_back(std::move(reading));
    if (!onPartial || i < nextPartial) return;
    onPartial(objective.pool(readings, range));
    nextPartial = i + std::max(kSamplesAStep * threadCount(), i / 8);  // pooling takes longer as they grow
  };
  const int64_t early = onPartial ? 1 : 0;
  mapInOrder(0, early, 1, compare, gather);
  mapInOrder(early, range.count, onPartial ? kSamplesAStep : kSamplesUnwatched, compare, gather);
  const size_t each = readings.front().outputs.size() * sizeof(OutputStatistics) +
                      metricTable().size() * sizeof(Metric::Sums);
  return known.insert(key, std::move(readings),
                      range.count * static_cast<int64_t>(each + sizeof(SampleStatistics)));
}

void dropActivations(Scheme& scheme) {
  scheme.activations = Activations::Float;
}

void dropWeights(Scheme& scheme) {
  // Dynamic activations exist only beside 8-bit weights, so there the two cannot be parted.
  if (scheme.activations != Activations::Dynamic) scheme.format = Format::Float;
}

}  // namespace quantscope
