#include "core/export/prove.h"

#include <fmt/format.h>

#include "core/backend/backend.h"
#include "core/base/parallel.h"
#include "core/model/network_writer.h"
#include "core/runtime/adapter.h"
#include "core/runtime/deployed.h"
#include "core/runtime/fixed_draws.h"
#include "core/score/task/output_roles.h"
#include "core/study/trial.h"

namespace quantscope {
namespace {

// Samples go to the prover in batches of about this size, with their outputs. Each costs a compilation.
constexpr int64_t kBatchBytes = 400'000'000;

bool linksOut(const Model& model) {
  const std::filesystem::path folder = weakly_canonical(absolute(model.path).parent_path());
  return std::ranges::any_of(model.dataFiles, [&](const std::filesystem::path& file) {
    return weakly_canonical(absolute(file)).parent_path() != folder;
  });
}

class Prover {
 public:
  Prover(Verdict& verdict, const Backend& backend, const Model& original, const Model& written,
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

  void run(const SampleRange& range, const Objective& objective, References& references) {
    const Samples& samples = *range.samples;
    // Metrics need the scores behind a model's choices, which the file itself does not put out.
    std::optional<StagedModel> staged;
    if (const auto exposed = withScoresExposed(*written_.network))
      staged.emplace(*exposed, written_.path.parent_path() / "scores.onnx", progress_);

    // OpenVINO refuses a data file that links out of the model's folder, as in a hub's cache.
    std::optional<StagedModel> plain;
    if (linksOut(original_))
      plain.emplace(*original_.network, written_.path.parent_path() / "float.onnx", progress_);
    const std::filesystem::path& baseline = plain ? plain->path() : original_.path;

    std::vector<SampleStatistics> readings(range.count);
    const int64_t batch =
        batchSize(samples.read(range.at(0)), *references.of(samples, range.at(0), progress_));
    AdapterAnswer timed;
    for (int64_t start = 0; start < range.count; start += batch) {
      std::vector<Feed> feeds;
      for (int64_t i = start; i < std::min(start + batch, range.count); ++i)
        feeds.push_back(samples.read(range.at(i)));
      AdapterAnswer answer = ask({backend_.adapter, staged ? staged->path() : written_.path,
                                  start == 0 ? baseline : std::filesystem::path(), feeds});
      if (refuses(answer)) return;
      parallelFor(std::ssize(feeds), [&](int64_t i) {
        const int64_t sample = range.at(start + i);
        readings[start + i] =
            objective.read(samples, sample, *references.of(samples, sample, progress_), answer.outputs.at(i));
      });
      answer.outputs.clear();
      if (start == 0) timed = std::move(answer);
    }
    verdict_.proof = {Proof::Kind::Ran, std::string(backend_.runtime), timed.runtime};
    verdict_.runtime = timed.runtime;
    verdict_.partition.reset();
    verdict_.setOptimized(objective, readings, range);
    verdict_.kernels = timed.kernels;
    verdict_.latency = timed.turns.empty() ? std::nullopt : std::optional(latencyOf(timed.turns));
    verdict_.promptLatency.reset();
  }

 private:
  static int64_t batchSize(const Feed& feed, const std::vector<Tensor>& outputs) {
    int64_t bytes = 1;
    for (const auto& [name, tensor] : feed) bytes += tensor.byteSize();
    for (const Tensor& tensor : outputs) bytes += tensor.byteSize();
    return std::max<int64_t>(1, kBatchBytes / bytes);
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

void proveInTarget(Verdict& verdict, const Workspace& original, const Model& written, const Plan& plan,
                   const SampleRange& samples, References& references, const Progress& progress) {
  if (!verdict.passed()) return;
  const Backend& backend = backendOf(findTarget(plan.target));
  const bool tookPart = !verdict.partition || verdict.partition->taken > 0;
  const bool ran = verdict.optimized || (verdict.unoptimized && Runtime::current().isOnCpu());
  if (ran && backend.isProvider(verdict.runtime->provider) && tookPart) {
    verdict.proof = {Proof::Kind::Ran, std::string(backend.runtime), verdict.runtime};
    return;
  }
  verdict.proof = {.target = std::string(backend.runtime)};
  if (backend.adapter.empty()) return;
  try {
    const WholeSessionTurn turn = claimWholeSession(original.model(), progress);
    Prover prover(verdict, backend, original.model(), written, progress);
    // Another runtime would not make the same draws.
    if (backend.takesWholeGraphs() || !verdict.unoptimized || drawsAtRandom(*original.model().network)) {
      prover.compile();
    } else {
      prover.run(samples, *objectiveOf(original, plan.judging, progress), references);
    }
  } catch (const InputError& error) {
    verdict.proof->obstacle = error.what();
  }
  if (!verdict.passed()) verdict.proof.reset();
}

}  // namespace quantscope
