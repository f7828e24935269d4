#include "core/export/compare_models.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/memory.h"
#include "core/base/parallel.h"
#include "core/base/units.h"
#include "core/export/least_runtime.h"
#include "core/export/prove.h"
#include "core/export/shape_runs.h"
#include "core/model/graph.h"
#include "core/model/slicer.h"
#include "core/quantize/quantizer.h"
#include "core/runtime/deployed.h"
#include "core/runtime/fixed_draws.h"
#include "core/score/correspondence.h"
#include "core/study/preview.h"
#include "core/study/test_samples.h"
#include "core/study/trial.h"

namespace quantscope {
namespace {

constexpr double kSlowerRatio = 1.15;  // less is within the noise of a busy machine

std::set<std::string> runtimeOperatorsOf(const Model& model) {
  std::set<std::string> operators;
  forEachGraph(model.network->proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.domain() == kRuntimeDomain) operators.insert(node.op_type());
    }
  });
  return operators;
}

// From the file itself, unless it has to be changed to be measured.
Session sessionOf(const Model& model, Optimization optimization, const Progress& progress) {
  const auto exposed = withScoresExposed(*model.network);
  Session session = exposed                         ? Session(*exposed, optimization, progress)
                    : drawsAtRandom(*model.network) ? Session(*model.network, optimization, progress)
                                                    : Session(model.path, optimization, progress);
  returnFreedMemory();  // loading frees as much as it keeps
  return session;
}

// A failure of the changed model is a finding, and so is told apart from one of the float model or a sample.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};

auto refusing(const auto& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Refusal(error.what());
  }
}

// What a comparison runs.
struct Scope {
  SampleRange all;
  SampleRange unoptimized;  // among those
  bool forThisRuntime = true;
  bool otherShapes = false;
};

// Loads one copy of the model at a time, but for the latency.
class Comparison {
 public:
  Comparison(const Workspace& workspace, const Model& changed, const Judging& judging, Scope scope,
             const Progress& progress)
      : workspace_(workspace),
        original_(workspace.model()),
        changed_(changed),
        samples_(*workspace.data().evaluation),
        judging_(judging),
        scope_(std::move(scope)),
        progress_(progress),
        correspondence_(original_, changed),
        verdict_(compareSizes(original_, changed)) {}

  Verdict run(References& references) {
    references_ = &references;
    verdict_.notRun = whyNotRunnable(workspace_, progress_);
    const std::string notWhole = whyNotWhole(original_);
    if (!verdict_.notRun.empty() && !(notWhole.empty() && floatLoads())) return verdict_;
    if (verdict_.notRun.empty()) objective_ = objectiveOf(workspace_, judging_, progress_);
    verdict_.runtime = Runtime::current().info();
    try {
      notWhole.empty() ? runUnoptimized(scope_.unoptimized) : runInParts();
    } catch (const Refusal& refusal) {
      verdict_.fail(fmt::format("{} does not load or run. {}", changedName(), refusal.what()));
      return verdict_;
    }
    if (notWhole.empty()) {
      runAtDefaults();
    } else {
      if (scope_.forThisRuntime) verdict_.notAtDefaults = notWhole;
      verdict_.warnings.push_back({Diagnostic::Kind::Runtime,
                                   "The file was run in parts and unoptimized; its error at the runtime's "
                                   "defaults and its latency are "
                                   "not measured. " +
                                       notWhole});
    }
    return verdict_;
  }

 private:
  // Then the changed one must load too, even if there is nothing to run it on.
  bool floatLoads() const {
    try {
      if (!memoryShortfall(original_.fileBytes).empty()) return false;
      const Session session(*original_.network, Optimization::Off, progress_);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Readings read(const SampleRange& range, const RunSample& run) const {
    Readings readings(range.count);
    Stage stage(progress_, "Verifying on samples", range.count);
    parallelFor(range.count, [&](int64_t i) {
      const auto expected = references_->of(samples_, range.at(i), progress_);
      readings[i] = objective_->read(samples_, range.at(i), *expected,
                                     correspondence_.inOriginalOrder(run(range.at(i))));
      stage.advance();
    });
    return readings;
  }

  Readings read(const SampleRange& range, const Session& session) const {
    return read(range, [&](int64_t sample) {
      const Feed feed = correspondence_.feedFor(samples_.read(sample));
      return refusing([&] { return session.run(feed, progress_, sample); });
    });
  }

  void runUnoptimized(const SampleRange& range) {
    progress_.report("Loading the file");
    const WholeSessionTurn turn(wholeSessionBytes(changed_), progress_);
    const Session session = refusing([&] { return sessionOf(changed_, Optimization::Off, progress_); });
    if (objective_) verdict_.unoptimized = objective_->pool(read(range, session), range);
  }

  void runInParts() {
    const SampleRange& range = scope_.unoptimized;
    references_->prepare(range, progress_);
    const auto more = withScoresExposed(*changed_.network);
    const auto network = more ? more : changed_.network;
    const Pipeline pipeline(network, chooseCuts(*network, constantValues(*network)),
                            workspace_.quantizer().preparer().runCaches(), {}, Optimization::Off);
    const auto fed = correspondence_.samplesFor(workspace_.data().evaluation);
    refusing([&] { pipeline.prepareRuns(*fed, range.indices(), 0, progress_); });
    const auto run = [&](int64_t sample) { return pipeline.run(*fed, sample, 0, progress_).outputs; };
    verdict_.unoptimized = objective_->pool(read(range, run), range);
    if (!scope_.otherShapes) return;
    const auto shapes = std::make_shared<const OtherShapes>(original_.inputs, samples_);
    const auto others = correspondence_.samplesFor(shapes);
    verifyOtherShapes(
        verdict_, *objective_, *shapes, [&](int64_t i) { return *references_->of(*shapes, i, progress_); },
        [&](int64_t i) { return pipeline.run(*others, i, 0, progress_).outputs; });
  }

  void runOtherShapes(const Session& baseline, const Session& session) {
    const OtherShapes shapes(original_.inputs, samples_);
    verifyOtherShapes(
        verdict_, *objective_, shapes, [&](int64_t i) { return baseline.run(shapes.read(i), progress_); },
        [&](int64_t i) { return session.run(shapes.read(i), progress_); });
  }

  // None if the float model itself fails there.
  std::optional<Session> loadBaseline() const {
    try {
      Session baseline(*original_.network, Optimization::Default, progress_);
      if (objective_) baseline.run(samples_.read(0), progress_);
      return baseline;
    } catch (const Error&) {
      return {};
    }
  }

  void measureAtDefaults() {
    // The CPU's integer kernels are not another runtime's, and overflow where those do not. They are only
    // timed.
    const bool standsIn = !scope_.forThisRuntime && Runtime::current().isOnCpu() && objective_;
    std::optional<Session> session;
    const auto load = [&](Optimization optimization) {
      session.reset();
      session.emplace(refusing([&] { return sessionOf(changed_, optimization, progress_); }));
    };
    load(standsIn ? Optimization::Faithful : Optimization::Default);
    if (objective_) verdict_.setOptimized(*objective_, read(scope_.all, *session), scope_.all);
    returnFreedMemory();
    if (const std::optional<Session> baseline = objective_ ? loadBaseline() : std::nullopt) {
      if (scope_.otherShapes) runOtherShapes(*baseline, *session);
      if (standsIn) load(Optimization::Default);
      refusing([&] { measureLatency(*baseline, *session); });
    }
    if (!Runtime::current().isOnCpu()) verdict_.partition = session->partition();
  }

  void runAtDefaults() {
    // There the changed model may unpack its weights to the original's size, and the original is timed beside
    // it.
    const WholeSessionTurn turn(2 * wholeSessionBytes(original_), progress_);
    try {
      measureAtDefaults();
    } catch (const Refusal& refusal) {
      if (scope_.forThisRuntime && !verdict_.optimized) verdict_.notAtDefaults = refusal.what();
      const bool floatRuns = loadBaseline().has_value();
      (floatRuns && scope_.forThisRuntime ? verdict_.failures : verdict_.warnings)
          .push_back(
              {Diagnostic::Kind::Runtime,
               fmt::format("{} does not load or run at the runtime's default settings{}. {}", changedName(),
                           floatRuns ? "" : ", and neither does the float model", refusal.what())});
      return;
    }
    if (verdict_.partition) return;  // the kernels that could be counted are the CPU's
    progress_.report("Counting kernels");
    try {
      verdict_.kernels = countKernels(changed_.path);
    } catch (const Error& error) {
      verdict_.warnings.push_back(
          {Diagnostic::Kind::Runtime, fmt::format("The kernels could not be counted. {}", error.what())});
    }
  }

  void measureLatency(const Session& baseline, const Session& session) {
    const auto timeOn = [&](const Feed& feed) {
      return compareLatency(baseline, feed, session, correspondence_.feedFor(feed), progress_);
    };
    verdict_.latency = timeOn(samples_.read(0));
    try {
      if (const auto step = decodingStepOf(original_, samples_))
        verdict_.promptLatency = std::exchange(verdict_.latency, timeOn(*step));
    } catch (const Error& error) {
      verdict_.warnings.push_back(
          {Diagnostic::Kind::Speed,
           fmt::format("The latency is that of a whole sample, since a step of one token does not run. {}",
                       error.what())});
    }
  }

  std::string changedName() const { return changed_.path.filename().string(); }

  const Workspace& workspace_;
  const Model& original_;
  const Model& changed_;
  const Samples& samples_;
  const Judging& judging_;
  Scope scope_;
  const Progress& progress_;
  Correspondence correspondence_;
  References* references_ = nullptr;
  std::shared_ptr<const Objective> objective_;  // null if the float model does not run
  Verdict verdict_;
};

// What is slow or inexact in a runtime that the file is not meant for is no fault.
void warnOfRuns(Verdict& verdict, const Model& original, bool inItsRuntime) {
  const bool onIntegers = verdict.kernels && verdict.kernels->integer > 0;
  if (const Quality* quality = verdict.quality()) {
    if (quality->ruined())
      verdict.warnings.insert(verdict.warnings.begin(), {Diagnostic::Kind::Task, describeLoss(*quality)});
    append(verdict.warnings, quality->warnings);
  }
  if (verdict.partition && !verdict.partition->left.empty()) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Runtime, fmt::format("{} takes only part of the graph: {}.",
                                                verdict.runtime->provider, describe(*verdict.partition))});
  }
  if (!inItsRuntime) return;
  if (verdict.unoptimized && verdict.optimized) {
    const double plain = verdict.unoptimized->leastSqnrDb();
    const double optimized = verdict.optimizedAlike->leastSqnrDb();
    if (decibelsLost(plain, optimized, original) > kToleratedLossDb) {
      verdict.warnings.push_back(
          {Diagnostic::Kind::Runtime,
           fmt::format(
               "At the runtime's default settings the output SQNR falls from {} to {}. {}",
               formatDecibels(plain), formatDecibels(optimized),
               onIntegers
                   ? "Its integer kernels compute otherwise than the file says. On x86 without VNNI they can "
                     "overflow, which a reduced range (--reduce-range) prevents."
                   : "Its fused kernels compute less precisely. Lower the session's "
                     "optimization level, or choose the storage target.")});
    }
  }
  if (const auto ratio = verdict.latencyRatio(); ratio && *ratio > kSlowerRatio) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Speed,
         fmt::format(
             "The file is slower than the float model here: it takes {:.2f}× the time. {}", *ratio,
             onIntegers
                 ? "Converting activations costs more than the integer kernels save."
                 : "The storage target keeps float speed, and the server target uses integer kernels.")});
  }
}

}  // namespace

Verdict compareSizes(const Model& original, const Model& changed) {
  Verdict verdict{.floatBytes = original.fileBytes, .bytes = changed.fileBytes};
  std::ranges::set_difference(runtimeOperatorsOf(changed), runtimeOperatorsOf(original),
                              std::back_inserter(verdict.runtimeOperators));
  verdict.leastRuntime = leastRuntimeFor(*changed.network);
  const double ratio = static_cast<double>(verdict.bytes) / static_cast<double>(verdict.floatBytes);
  if (ratio > 1.01) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Size, fmt::format("The file is larger than the float model: {} against {}.",
                                             formatBytes(verdict.bytes), formatBytes(verdict.floatBytes))});
  } else if (ratio > 0.99) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Size, "The size is unchanged: the file is as large as the float model."});
  }
  return verdict;
}

Verdict compareModels(const Workspace& original, const Model& changed, const Judging& judging,
                      const Progress& progress) {
  References references(original, Optimization::Off);  // so that an unchanged copy is exact
  const SampleRange all = SampleRange::all(*original.data().evaluation);
  Verdict verdict = Comparison(original, changed, judging, {all, all}, progress).run(references);
  warnOfRuns(verdict, original.model(), true);
  return verdict;
}

Verdict compareExport(const Workspace& original, const Model& written, const Plan& plan,
                      int64_t mostUnoptimized, const Progress& progress) {
  const Backend& backend = backendOf(findTarget(plan.target));
  const bool forThisRuntime = backend.runsHere || backend.isProvider(Runtime::current().info().provider);
  References references = Trial(original, plan, progress).references(progress);
  const Scope scope{.all = allTestSamples(original, plan, progress),
                    .unoptimized = testSamples(original, plan, mostUnoptimized, progress),
                    .forThisRuntime = forThisRuntime,
                    .otherShapes = !backend.takesWholeGraphs()};  // whose shapes are fixed
  Verdict verdict = Comparison(original, written, plan.judging, scope, progress).run(references);
  proveInTarget(verdict, original, written, plan, scope.all, references, progress);
  warnOfRuns(verdict, original.model(),
             forThisRuntime || (verdict.proof && verdict.proof->kind == Proof::Kind::Ran));
  return verdict;
}

}  // namespace quantscope
