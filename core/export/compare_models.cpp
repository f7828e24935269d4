#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/evaluate/objective.h"
#include "core/execute/fixed_draws.h"
#include "core/execute/in_order.h"
#include "core/export/prove.h"
#include "core/export/verdict.h"
#include "core/formats/convert.h"
#include "core/model/graph.h"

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

std::string namesOf(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(fmt::format("{} ({})", port.name, describe(port)));
  return names.empty() ? "none" : listed(names, 6);
}

bool shapesAgree(const Port& a, const Port& b) {
  if (!a.shape || !b.shape) return true;
  return std::ranges::equal(*a.shape, *b.shape,
                            [](int64_t x, int64_t y) { return x < 0 || y < 0 || x == y; });
}

// For each port of the original, the index of its counterpart: by name, and the rest in their order.
std::vector<size_t> pairPorts(const Model& original, const Model& changed, std::vector<Port> Model::* side,
                              std::string_view noun) {
  const std::vector<Port>& ours = original.*side;
  const std::vector<Port>& theirs = changed.*side;
  const auto placeIn = [](const std::vector<Port>& ports, const Port& port) -> size_t {
    return std::ranges::find(ports, port.name, &Port::name) - ports.begin();
  };
  std::vector<size_t> pairs;
  pairs.reserve(ours.size());
  size_t renamed = 0;
  for (const Port& port : ours) {
    size_t place = placeIn(theirs, port);
    if (place == theirs.size()) {
      while (renamed < theirs.size() && placeIn(ours, theirs[renamed]) < ours.size()) ++renamed;
      place = renamed++;
    }
    pairs.push_back(place);
  }
  bool agree = ours.size() == theirs.size();
  for (size_t i = 0; agree && i < ours.size(); ++i)
    agree = pairs[i] < theirs.size() && shapesAgree(ours[i], theirs[pairs[i]]);
  if (agree) return pairs;
  throw InputError(
      fmt::format("The models cannot be compared, because their {} differ. {} has {}; {} has {}.", noun,
                  original.path.string(), namesOf(ours), changed.path.string(), namesOf(theirs)));
}

// Lets the changed model be fed and read as if it were the original.
class Correspondence {
 public:
  Correspondence(const Model& original, const Model& changed)
      : original_(original),
        changed_(changed),
        inputs_(pairPorts(original, changed, &Model::inputs, "inputs")),
        outputs_(pairPorts(original, changed, &Model::outputs, "outputs")) {
    const std::vector<OutputRole> theirs = findOutputRoles(changed);
    const std::vector<OutputRole> ours = findOutputRoles(original);
    for (size_t i = 0; i < ours.size(); ++i) {
      if (ours[i].scores) outputs_.push_back(theirs[outputs_[i]].scores.value_or(SIZE_MAX));
    }
  }

  Feed feedFor(const Feed& feed) const {
    Feed result;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Port& port = changed_.inputs[inputs_[i]];
      const Tensor& tensor = feed.at(original_.inputs[i].name);
      result[port.name] = isFloat(port.type) && isFloat(tensor.type()) ? convert(tensor, port.type) : tensor;
    }
    return result;
  }

  std::vector<Tensor> inOriginalOrder(const std::vector<Tensor>& outputs) const {
    std::vector<Tensor> result;
    result.reserve(outputs_.size());
    for (const size_t index : outputs_) result.push_back(index < outputs.size() ? outputs[index] : Tensor());
    return result;
  }

 private:
  const Model& original_;
  const Model& changed_;
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;  // the scores behind choices too
};

// From the file itself, unless it has to be changed to be measured.
Session sessionOf(const Model& model, Optimization optimization) {
  if (const auto exposed = withScoresExposed(*model.network)) return {*exposed, optimization};
  return drawsAtRandom(*model.network) ? Session(*model.network, optimization)
                                       : Session(model.path, optimization);
}

// The changed model at one level of optimization. Its failures are findings, so they are kept, not thrown.
struct Level {
  struct Result {
    SampleReading reading;
    std::string problem;
  };

  Level(const Model& changed, Optimization optimization) {
    try {
      session.emplace(sessionOf(changed, optimization));
    } catch (const Error& error) {
      problem = error.what();
    }
  }

  void add(Result result) {
    if (problem.empty()) problem = result.problem;
    if (problem.empty()) readings.push_back(std::move(result.reading));
  }

  std::optional<Session> session;
  std::vector<SampleReading> readings;
  std::string problem;
};

class Comparison {
 public:
  Comparison(const Model& original, const Model& changed, const Samples& samples, const Judging& judging,
             const Progress& progress)
      : original_(original),
        changed_(changed),
        samples_(samples),
        judging_(judging),
        progress_(progress),
        correspondence_(original, changed),
        verdict_(compareSizes(original, changed)) {}

  Verdict run(bool forThisRuntime) {
    forThisRuntime_ = forThisRuntime;
    // At the defaults, the changed model may unpack its weights to the original's size.
    verdict_.notRun = memoryShortfall(2 * original_.fileBytes + changed_.fileBytes);
    if (verdict_.notRun.empty()) measure();
    return verdict_;
  }

 private:
  void measure() {
    progress_.report("Loading both files");
    std::optional<Session> reference;
    try {
      // As it was opened: another file may have its name by now.
      const auto exposed = withScoresExposed(*original_.network);
      reference.emplace(exposed ? *exposed : *original_.network, Optimization::Off);
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      verdict_.notRun = error.what();
      return;
    }
    Level plain(changed_, Optimization::Off);
    Level optimized(changed_, Optimization::Default);
    if (plain.problem.empty()) runSamples(*reference, plain, optimized);
    reference.reset();
    plain.session.reset();

    if (!plain.problem.empty()) {
      verdict_.fail(fmt::format("{} does not load or run. {}", changedName(), plain.problem));
      return;
    }
    if (verdict_.notRun.empty()) verdict_.unoptimized = objective_->pool(plain.readings, samples_.synthetic);
    verdict_.runtime = Runtime::current().info();
    judgeAtDefaults(optimized);
  }

  void runSamples(const Session& reference, Level& plain, Level& optimized) {
    const auto runFloat = [&](int64_t sample) {
      const Feed feed = samples_.read(sample);
      try {
        return std::pair(feed, reference.run(feed, progress_, sample));
      } catch (const Error& error) {
        if (samples_.synthetic) throw;
        throw InputError(fmt::format("{} cannot run on {}. {}", original_.path.filename().string(),
                                     samples_.nameOf(sample), error.what()));
      }
    };
    std::vector<Tensor> first;
    if (!tolerating([&] { first = runFloat(0).second; })) return;
    objective_.emplace(original_, judging_, samples_, first);
    Stage stage(progress_, "Verifying on samples", samples_.count());
    const auto runSample = [&](int64_t sample) {
      const auto [feed, expected] = sample == 0 ? std::pair(samples_.read(0), first) : runFloat(sample);
      return std::pair(runAt(plain, sample, feed, expected), runAt(optimized, sample, feed, expected));
    };
    tolerating([&] {
      mapInOrder(0, samples_.count(), /*perThread=*/8, runSample, [&](int64_t, auto results) {
        plain.add(std::move(results.first));
        optimized.add(std::move(results.second));
        stage.advance();
      });
    });
  }

  Level::Result runAt(const Level& level, int64_t sample, const Feed& feed,
                      const std::vector<Tensor>& expected) const {
    if (!level.problem.empty()) return {};
    try {
      const std::vector<Tensor> actual = level.session->run(correspondence_.feedFor(feed), progress_, sample);
      return {objective_->read(samples_, sample, expected, correspondence_.inOriginalOrder(actual)), ""};
    } catch (const Error& error) {
      return {{}, error.what()};
    }
  }

  // The user's own samples must suit the float model; ours need not.
  bool tolerating(const std::function<void()>& run) {
    try {
      run();
    } catch (const Error& error) {
      if (!samples_.synthetic) throw;
      verdict_.notRun =
          fmt::format("The float model does not run on synthetic inputs; give it samples. {}", error.what());
    }
    return verdict_.notRun.empty();
  }

  void judgeAtDefaults(const Level& optimized) {
    std::optional<Session> baseline;
    try {
      baseline.emplace(*original_.network, Optimization::Default);
      if (verdict_.notRun.empty()) baseline->run(samples_.read(0), progress_);
    } catch (const Error&) {
      baseline.reset();
    }
    if (!optimized.problem.empty()) {
      (baseline && forThisRuntime_ ? verdict_.failures : verdict_.warnings)
          .push_back(
              {Diagnostic::Kind::Runtime,
               fmt::format("{} does not load or run at the runtime's default settings{}. {}", changedName(),
                           baseline ? "" : ", and neither does the float model", optimized.problem)});
      return;
    }
    if (verdict_.notRun.empty())
      verdict_.optimized = objective_->pool(optimized.readings, samples_.synthetic);
    if (verdict_.notRun.empty() && baseline) measureLatency(*baseline, *optimized.session);
    baseline.reset();
    if (!Runtime::current().isOnCpu()) {
      verdict_.partition = optimized.session->partition();
      return;  // the kernels that could be counted are the CPU's
    }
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

  const Model& original_;
  const Model& changed_;
  const Samples& samples_;
  const Judging& judging_;
  const Progress& progress_;
  Correspondence correspondence_;
  std::optional<Objective> objective_;
  Verdict verdict_;
  bool forThisRuntime_ = true;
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
    const double optimized = verdict.optimized->leastSqnrDb();
    if (decibelsLost(plain, optimized, original) > kToleratedLossDb) {
      verdict.warnings.push_back(
          {Diagnostic::Kind::Runtime,
           fmt::format("At the runtime's default settings the output SQNR falls from {} to {}. {}",
                       formatDecibels(plain), formatDecibels(optimized),
                       onIntegers ? "Integer kernels can overflow on x86 processors without VNNI; a reduced "
                                    "range (--reduce-range) prevents that."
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

Verdict compareModels(const Model& original, const Model& changed, const Samples& samples,
                      const Judging& judging, const Progress& progress, const Backend* backend) {
  const bool forThisRuntime =
      !backend || backend->runsHere || backend->isProvider(Runtime::current().info().provider);
  Verdict verdict = Comparison(original, changed, samples, judging, progress).run(forThisRuntime);
  if (backend) proveInTarget(verdict, *backend, original, changed, samples, judging, progress);
  warnOfRuns(verdict, original, forThisRuntime || (verdict.proof && verdict.proof->kind == Proof::Kind::Ran));
  return verdict;
}

}  // namespace quantscope
