#include "core/export/prove.h"

#include <fmt/format.h>
#include <onnx/defs/parser.h>

#include "core/base/atomic_file.h"
#include "core/base/parallel.h"
#include "core/base/temporary_folder.h"
#include "core/base/units.h"
#include "core/formats/convert.h"
#include "core/model/network_writer.h"
#include "core/runtime/adapter.h"
#include "core/runtime/deployed.h"
#include "core/runtime/fixed_draws.h"
#include "core/score/task/output_roles.h"
#include "core/study/measure.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

bool linksOut(const Model& model) {
  const std::filesystem::path folder = weakly_canonical(absolute(model.path).parent_path());
  return std::ranges::any_of(model.dataFiles, [&](const std::filesystem::path& file) {
    return weakly_canonical(absolute(file)).parent_path() != folder;
  });
}

class TargetRun {
 public:
  TargetRun(Verdict& verdict, const Backend& backend, const Model& original, const Model& written,
            const Progress& progress)
      : verdict_(verdict), backend_(backend), original_(original), written_(written), progress_(progress) {}

  void compile() {
    const AdapterAnswer answer = ask({backend_.adapter, written_.path});
    if (refuses(answer)) return;
    verdict_.proof = {Proof::Kind::Compiled, std::string(backend_.runtime), answer.runtime, answer.partition};
    if (!answer.partition || (answer.partition->left.empty() && answer.partition->parts == 1)) return;
    const std::string finding =
        fmt::format("The file does not compile to one part, and what {} leaves runs on the CPU. It takes {}.",
                    answer.runtime.name, describe(*answer.partition));
    if (answer.partition->taken > 0) {
      verdict_.warnings.push_back({Diagnostic::Kind::Runtime, finding});
    } else {
      verdict_.fail(finding);
    }
  }

  // Whether the device is software. Throws InputError if it cannot run even one node in the file's precision,
  // which is no fault of the file.
  bool probeDevice() const {
    const bool inHalves = verdict_.products.float16 > 0;
    const std::string text = fmt::format(
        R"(<ir_version: 8, opset_import: ["": 17]> probe ({0}[8] x) => ({0}[8] y) {{ y = Mul(x, x) }})",
        inHalves ? "float16" : "float");
    onnx::ModelProto probe;
    onnx::OnnxParser::Parse(probe, text.c_str());
    const TemporaryFolder folder;
    writeFileAtomically(folder.path() / "probe.onnx", probe.SerializeAsString());
    const Feed feed{{"x", Tensor::of(ElementType::Float32, {8}, std::vector<float>(8, 1))}};
    const AdapterAnswer answer = ask({backend_.adapter, folder.path() / "probe.onnx", {}, {&feed, 1}});
    if (answer.problem.empty()) return answer.isEmulated;
    throw InputError(fmt::format("{} finds no device here{}. {}", describe(answer.runtime),
                                 inHalves ? " that computes in float16" : "", answer.problem));
  }

  // The verdict keeps the CPU's figures, which are of all samples.
  void spotCheck(const Scorer& scorer, Subset subset) {
    subset.picks.resize(
        std::min(subset.count(), Subset::of(*subset.samples, Subset::Role::Test, kSpotCheck).count()));
    AdapterAnswer first;
    const std::vector<SampleStatistics> statistics = read(scorer, subset, /*isTimed=*/false, first);
    if (!verdict_.passed()) return;
    const Quality there = scorer.objective->pool(statistics, subset);
    verdict_.proof = {.kind = Proof::Kind::Ran,
                      .target = std::string(backend_.runtime),
                      .runtime = first.runtime,
                      .onSoftware = there};
    // As far as single samples lie apart.
    constexpr double kBeyondChanceDb = 10;
    const Quality& here = *verdict_.quality();
    if (decibelsLost(here.leastSqnrDb(), there.leastSqnrDb(), original_) <= kBeyondChanceDb) return;
    (there.ruined() && !here.ruined() ? verdict_.failures : verdict_.warnings)
        .push_back(
            {Diagnostic::Kind::Runtime,
             fmt::format("In {} the output SQNR is {}, where the CPU gave {}.", describe(first.runtime),
                         formatDecibels(there.leastSqnrDb()), formatDecibels(here.leastSqnrDb()))});
  }

  void run(const Scorer& scorer, const Subset& subset) {
    AdapterAnswer timed;
    const std::vector<SampleStatistics> statistics =
        read(scorer, subset, whyNotDeployable(original_).empty(), timed);
    if (!verdict_.passed()) return;
    verdict_.proof = {Proof::Kind::Ran, std::string(backend_.runtime), timed.runtime};
    verdict_.runtime = timed.runtime;
    verdict_.emulatesFloat16 = false;
    verdict_.partition.reset();
    verdict_.setOptimized(*scorer.objective, statistics, subset);
    verdict_.kernels = timed.kernels;
    verdict_.latency = timed.turns.empty() ? std::nullopt : std::optional(latencyOf(timed.turns));
    verdict_.promptLatency.reset();
  }

 private:
  // `first` gets the answer to the first batch.
  std::vector<SampleStatistics> read(const Scorer& scorer, const Subset& subset, bool isTimed,
                                     AdapterAnswer& first) {
    // Metrics need the scores behind a model's choices, which the file itself does not put out.
    std::optional<StagedModel> staged;
    if (const auto exposed = withScoresExposed(*written_.network))
      staged.emplace(*exposed, written_.path.parent_path() / "scores.onnx", progress_);

    // OpenVINO refuses a data file that links out of the model's folder, as in a hub's cache.
    std::optional<StagedModel> plain;
    if (isTimed && linksOut(original_))
      plain.emplace(*original_.network, written_.path.parent_path() / "float.onnx", progress_);
    const std::filesystem::path& baseline = plain ? plain->path() : original_.path;

    const int64_t batch = batchSize(scorer, subset);
    const auto execution = [&](const Subset& some, const Observer& observer) {
      for (int64_t start = 0; start < some.count(); start += batch) {
        std::vector<Feed> feeds;
        for (int64_t i = start; i < std::min(start + batch, some.count()); ++i)
          feeds.push_back(some.samples->read(some.picks[i]));
        AdapterAnswer answer = ask({backend_.adapter, staged ? staged->path() : written_.path,
                                    isTimed && start == 0 ? baseline : std::filesystem::path(), feeds});
        if (refuses(answer)) return;
        parallelFor(std::ssize(feeds),
                    [&](int64_t i) { observer.onOutputs(start + i, std::move(answer.outputs.at(i))); });
        if (start == 0) first = std::move(answer);
      }
    };
    return scorer.read(execution, subset, progress_);
  }
  // Each batch costs a compilation, and waits in memory with its outputs.
  int64_t batchSize(const Scorer& scorer, const Subset& subset) const {
    const int64_t first = subset.picks.front();
    int64_t bytes =
        1 + bytesOf(*scorer.runner.referenceOutputs(scorer.reference, *subset.samples, first, progress_));
    for (const auto& [name, tensor] : subset.samples->read(first)) bytes += tensor.byteSize();
    return std::max<int64_t>(1, MemoryBudget::shared().workingBytes() / bytes);
  }

  AdapterAnswer ask(const AdapterRequest& request) const {
    return askAdapter(request, fmt::format("Handing the file to {}", backend_.runtime), progress_);
  }

  bool refuses(const AdapterAnswer& answer) {
    if (answer.problem.empty()) return false;
    verdict_.fail(fmt::format("{} does not take the file. {}", describe(answer.runtime), answer.problem));
    return true;
  }

  Verdict& verdict_;
  const Backend& backend_;
  const Model& original_;
  const Model& written_;
  const Progress& progress_;
};

}  // namespace

void proveInTarget(Verdict& verdict, const Backend& backend, const Model& original, const Model& written,
                   const Scorer* scorer, const Subset& subset, const Progress& progress) {
  if (!verdict.passed()) return;
  const bool tookPart = !verdict.partition || verdict.partition->taken > 0;
  const bool ran = verdict.optimized || (verdict.unoptimized && Runtime::current().isOnCpu());
  if (ran && backend.isProvider(verdict.runtime->provider) && tookPart) {
    verdict.proof = {Proof::Kind::Ran, std::string(backend.runtime), verdict.runtime};
    return;
  }
  verdict.proof = {.target = std::string(backend.runtime)};
  if (backend.adapter.empty()) return;
  try {
    requireDeployable(original, written.network.get());
    const DeploymentLock lock(original, progress, written.network.get());
    TargetRun target(verdict, backend, original, written, progress);
    const bool isEmulated = backend.needsDevice && target.probeDevice();
    // Another runtime would not make the same draws.
    if (backend.takesWholeGraphs() || !verdict.unoptimized || drawsAtRandom(*original.network)) {
      target.compile();
    } else if (isEmulated) {
      target.spotCheck(*scorer, subset);
    } else {
      target.run(*scorer, subset);
    }
  } catch (const InputError& error) {
    verdict.proof->obstacle = error.what();
  }
  if (!verdict.passed()) verdict.proof.reset();
}

}  // namespace quantscope
