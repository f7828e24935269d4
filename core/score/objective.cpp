#include "core/score/objective.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// Past this an output is noise anyway, and an infinite figure could not be compared or added.
constexpr double kMostNoise = 100;

// The first that a model has is its headline, or its steady metric.
constexpr std::array kHeadlines{&kAccuracy,      &kPerplexity, &kBoxAgreement, &kMaskIou,
                                &kSequenceError, &kCosine,     &kAgreement,    &kSqnr};
constexpr std::array kSteady{&kDivergence, &kCosine, &kSqnr};
// The first that a model has tells whether a sample's answer changed.
constexpr std::array kAnswers{&kBoxAgreement, &kSequenceError, &kAgreement};

size_t placeOf(const Metric& metric) {
  return std::ranges::find(metricTable(), &metric) - metricTable().begin();
}

const MetricValue* firstOf(std::span<const Metric* const> metrics, const std::vector<MetricValue>& figures) {
  for (const Metric* metric : metrics) {
    if (const MetricValue* figure = findValue(figures, *metric)) return figure;
  }
  return nullptr;
}

void markJudged(std::vector<OutputRule>& rules, const std::vector<std::string>& globs) {
  const bool allStates = std::ranges::all_of(rules, [](const OutputRule& rule) { return rule.role.isState; });
  std::vector<std::string> names;
  for (OutputRule& rule : rules) {
    rule.judged = globs.empty() && (allStates || !rule.role.isState);
    names.push_back(rule.name);
  }
  for (const std::string& glob : globs) {
    const auto matches = [&](const OutputRule& rule) {
      return rule.name == glob || matchesGlob(glob, rule.name);
    };
    if (std::ranges::none_of(rules, matches))
      throw InputError(fmt::format("No output matches \"{}\". The model has {}.", glob, listed(names, 6)));
    for (OutputRule& rule : rules) rule.judged = rule.judged || matches(rule);
  }
}

Diagnostics warningsAbout(const Quality& quality) {
  std::vector<std::string> unmeasured;
  std::vector<std::string> reshaped;
  int64_t changed = 0;
  int64_t leftOut = 0;
  for (const OutputQuality& output : quality.outputs) {
    if (!output.isMeasured() && output.judged) unmeasured.push_back(output.name);
    if (output.changedShapes > 0) reshaped.push_back(output.name);
    changed = std::max(changed, output.changedShapes);
    leftOut = std::max(leftOut, output.rowsLeftOut);
  }
  std::vector<std::string> messages;
  if (!unmeasured.empty())
    messages.push_back(fmt::format("Not measured, since these samples left no finite value to compare: {}.",
                                   listed(unmeasured)));
  if (changed > 0) {
    messages.push_back(
        fmt::format("On {} of {}, the length of {} differs from the float model's. What only one of them "
                    "gave counts as error.",
                    changed, basisOf(&quality), listed(reshaped)));
  }
  if (leftOut > 0) {
    messages.push_back(fmt::format(
        "The SQNR leaves out {} that only one of the models selected, at most a tenth of each sample's.",
        counted(leftOut, "row")));
  }
  Diagnostics warnings;
  append(warnings, Diagnostic::Kind::Outputs, messages);
  return warnings;
}

}  // namespace

Fingerprint identityOf(const Judging& judging) {
  Fingerprint identity = fingerprint(judging.task ? nameOf(*judging.task) : "", judging.metric);
  for (const std::string& glob : judging.outputs) identity = fingerprint(identity, glob);
  return identity;
}

Objective::Objective(const Model& model, const Judging& judging, bool labelled,
                     std::span<const Tensor> outputs)
    : identity_(fingerprint(identityOf(judging), labelled)) {
  const std::vector<OutputRole> roles = findOutputRoles(model, outputs);
  std::vector<ClassScores> scores = findClassScores(model);
  // Labels say that it is a classifier, even where its graph does not.
  if (labelled && std::ranges::count(scores, ClassScores::None) == std::ssize(scores))
    std::ranges::fill(scores, ClassScores::PerPosition);
  for (size_t i = 0; i < roles.size(); ++i) rules_.push_back({model.outputs[i].name, roles[i], scores[i]});
  markJudged(rules_, judging.outputs);
  std::vector<size_t> judged;
  for (size_t i = 0; i < rules_.size(); ++i) {
    if (rules_[i].judged) judged.push_back(i);
  }
  task_ = recognizeTask({model, roles, judged, outputs, labelled}, judging.task);
  if (!judging.metric.empty()) headline_ = &findMetric(judging.metric);
  // The files beside the model have a say in these, and may change between two runs.
  identity_ = fingerprint(identity_, describe(task_), task_.output, task_.blank,
                          task_.embedding ? task_.embedding->pooling : EmbeddingLayout::Pooling());
}

bool Objective::comparesValuesOf(size_t output) const {
  const OutputRule& rule = rules_[output];
  return rule.judged && !rule.role.isChoice && !rule.role.isSelection;
}

SampleStatistics Objective::read(const Samples& samples, int64_t sample, std::span<const Tensor> expected,
                                 std::span<const Tensor> actual) const {
  const size_t batch = samples.labels.size() / samples.count();
  const auto labels = std::span(samples.labels).subspan(sample * batch, batch);
  SampleStatistics stats{sample};
  stats.outputs.reserve(rules_.size());
  for (size_t i = 0; i < rules_.size(); ++i)
    stats.outputs.push_back(readOutput(i, rules_[i], expected, actual, labels));

  const bool readsInputs = !task_.tokens.empty() || !task_.mask.empty();
  const Observation seen(task_, readsInputs ? samples.read(sample) : Feed(), labels, expected, actual);
  for (const Metric* metric : metricTable())
    stats.metrics.push_back(metric->read ? metric->read(seen) : Metric::Sums());
  const Share& distance = stats.metrics[placeOf(kCosine)].changed;
  stats.taskNoise = seen.scores
                        ? Share{seen.scores->noise, static_cast<double>(seen.scores->expected.choices.size())}
                        : Share{kCosine.lossPerUnit * distance.part, distance.whole};
  return stats;
}

Quality Objective::pool(std::span<const SampleStatistics> statistics, const Subset& subset) const {
  const Samples& samples = *subset.samples;
  Quality all = poolAll(statistics, samples.synthetic);
  if (!subset.judgesAFit) return all;
  const auto isHeldOut = [&](const SampleStatistics& one) { return samples.isHeldOut(one.sample); };
  Quality heldOut =
      poolAll({statistics.begin(), std::ranges::partition_point(statistics, isHeldOut)}, samples.synthetic);
  heldOut.heldOut = true;
  return all.steady.loss() > heldOut.steady.loss() && all.sqnrDb() < heldOut.sqnrDb() ? all : heldOut;
}

Quality Objective::poolAll(std::span<const SampleStatistics> statistics, bool synthetic) const {
  Quality quality{.task = task_.kind,
                  .taskDescription = describe(task_),
                  .sampleCount = std::ssize(statistics),
                  .synthetic = synthetic};
  std::vector<std::pair<int64_t, const OutputStatistics*>> ofOutput(statistics.size());
  for (size_t i = 0; i < rules_.size(); ++i) {
    std::ranges::transform(statistics, ofOutput.begin(), [&](const SampleStatistics& one) {
      return std::pair(one.sample, &one.outputs[i]);
    });
    quality.outputs.push_back(poolOutput(rules_[i], ofOutput));
  }
  std::vector<Metric::Sums> ofMetric(statistics.size());
  for (size_t i = 0; i < metricTable().size(); ++i) {
    std::ranges::transform(statistics, ofMetric.begin(),
                           [&](const SampleStatistics& one) { return one.metrics[i]; });
    if (const MetricValue figure = poolSums(*metricTable()[i], ofMetric); !std::isnan(figure.floatValue))
      quality.figures.push_back(figure);
  }
  poolSqnr(statistics, quality);
  quality.warnings = warningsAbout(quality);
  chooseHeadline(quality);
  addNoises(statistics, quality);
  return quality;
}

void Objective::poolSqnr(std::span<const SampleStatistics> statistics, Quality& quality) const {
  std::optional<MetricValue> worst;
  std::vector<Metric::Sums> shares(statistics.size());
  for (size_t i = 0; i < rules_.size(); ++i) {
    const OutputQuality& output = quality.outputs[i];
    if (!output.judged || std::isnan(output.sqnrDb)) continue;
    const auto figureOf = [&](const auto& shareOf) {
      std::ranges::transform(statistics, shares.begin(), [&](const SampleStatistics& one) {
        return Metric::Sums{shareOf(one.outputs[i])};
      });
      return poolSums(kSqnr, shares);
    };
    MetricValue figure = figureOf([&](const OutputStatistics& one) {
      return Share{one.parts[output.worstPart].noise, one.parts[output.worstPart].signal};
    });
    figure.value = output.sqnrDb;
    if (!worst || figure.value < worst->value) worst = figure;
    // An error that a confident sample hides would show on a new one that is a near-tie.
    const MetricValue roots =
        output.klDivergence
            ? figureOf([](const OutputStatistics& one) { return Share{one.rootNoise, one.divergence.whole}; })
            : figure;
    MetricValue& cautious = quality.cautiousSqnr;
    cautious.value = std::fmin(cautious.value, std::fmin(figure.value, roots.value));
    cautious.low = std::fmin(cautious.low, std::fmin(figure.low, roots.low));
  }
  if (worst) quality.figures.push_back(*worst);
}

void Objective::chooseHeadline(Quality& quality) const {
  std::vector<MetricValue>& figures = quality.figures;
  // What a model makes of random numbers says nothing of its task.
  const auto usual = [&](std::span<const Metric* const> order) {
    return firstOf(quality.synthetic ? order.last(1) : order, figures);
  };
  if (const MetricValue* steady = usual(kSteady)) quality.steady = *steady;
  const MetricValue* first = headline_ ? findValue(figures, *headline_) : nullptr;
  if (!first && headline_ && headline_->response != Metric::Response::None) {
    quality.warnings.push_back({Diagnostic::Kind::Task, whyUnmeasured(*headline_, quality)});
  }
  if (!first) first = usual(kHeadlines);
  if (first)
    std::rotate(figures.begin(), figures.begin() + (first - figures.data()),
                figures.begin() + (first - figures.data()) + 1);
}

void Objective::addNoises(std::span<const SampleStatistics> statistics, Quality& quality) const {
  const MetricValue* answer = firstOf(kAnswers, quality.figures);
  const auto ownFigure = [](const SampleStatistics& one, const Metric& metric) {
    return poolSums(metric, {&one.metrics[placeOf(metric)], 1});
  };
  Share task;
  for (const SampleStatistics& one : statistics) {
    task.part += std::min(one.taskNoise.part, kMostNoise * one.taskNoise.whole);
    task.whole += one.taskNoise.whole;
    Quality::Sample& sample = quality.samples.emplace_back(Quality::Sample{one.sample});
    sample.flipped = answer && ownFigure(one, *answer->metric).loss() > 1e-9;
    if (quality.steady.metric != &kSqnr) sample.loss = ownFigure(one, *quality.steady.metric).loss();
    for (size_t i = 0; i < rules_.size() && quality.steady.metric == &kSqnr; ++i) {
      const ErrorMetrics& part = one.outputs[i].parts[quality.outputs[i].worstPart];
      if (rules_[i].judged) sample.loss = std::max(sample.loss, kSqnr.lossAt(part.sqnrDb(), 0));
    }
  }
  const bool byTask = task.whole > 0 && !quality.synthetic;
  if (byTask) quality.taskNoise = task.part / task.whole;
  for (size_t i = 0; i < rules_.size(); ++i) {
    const double noise = rules_[i].judged ? std::min(kMostNoise, quality.outputs[i].steadyNoise) : 0;
    quality.outputNoise += noise;
    if (!byTask || i != task_.output) quality.taskNoise += noise;
  }
}

}  // namespace quantscope
