#include "core/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/advise/guidance.h"
#include "core/backend/backend.h"
#include "core/base/file_hash.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/quantize/quantizer.h"
#include "core/study/error_budget.h"
#include "core/study/layer_output.h"

namespace quantscope {
namespace {

constexpr size_t kHighlights = 6;
constexpr int64_t kCopiesInAReview = 4;  // of a layer

auto hashFiles(const std::vector<std::filesystem::path>& files, const Progress& progress) {
  std::vector<std::pair<std::string, std::string>> hashes;
  for (const std::filesystem::path& file : files) {
    if (std::filesystem::exists(file))
      hashes.emplace_back(file.filename().string(), sha256Of(file, progress));
  }
  return hashes;
}

void measureErrors(const Workspace& workspace, Report& report, const Progress& progress) {
  const Verdict* verdict = report.verdict();
  report.preview = verdict && verdict->previewed
                       ? Preview{*verdict->previewed, verdict->previewed->sampleCount}
                       : previewPlan(workspace, report.plan, progress);
  if (!report.previewed()) return;
  report.layerOutputs = measureLayerOutputs(workspace, report.plan, progress);
  report.errorShares = measureErrorShares(workspace, report.plan, progress);
}

// Allotting takes a pass of gradients, which only a report that shows the suggestions is worth.
void fitSuggestions(const Workspace& workspace, Report& report, bool allots, const Progress& progress) {
  const std::optional<Sensitivity>& sensitivity = report.findings.sensitivity;
  Suggestions allotted = allots ? allotSuggestions(workspace, report.plan, progress,
                                                   sensitivity ? sensitivity->predictedBy : nullptr)
                                : Suggestions();
  allotted.resize(report.reviews.size());
  for (size_t i = 0; i < report.reviews.size(); ++i)
    report.reviews[i].suggestion =
        suggestScheme(report.model->layers[i], report.reviews[i], report.plan, allotted[i]);
}

Diagnostics gatherWarnings(const Report& report) {
  // The gravest first, since the PDF's first page has room for only a few.
  Diagnostics all;
  if (report.preview && !report.preview->notRun.empty())
    all.push_back({Diagnostic::Kind::NotRun, "Unverified: the model was not run. " + report.preview->notRun});
  if (report.verdict()) append(all, report.verdict()->warnings);
  if (const Quality* quality = report.previewed(); quality && quality == report.quality()) {
    if (quality->ruined()) all.push_back({Diagnostic::Kind::Task, report.advice.front().message});
    append(all, quality->warnings);
  }
  // A search tells of its own goal.
  for (const GoalCheck::Part& part : report.goal().parts) {
    if (part.standing == Standing::Missed && report.findings.frontier.empty())
      all.push_back({Diagnostic::Kind::Goal, describe(part)});
  }
  append(all, report.findings.warnings);
  append(all, report.estimate.warnings);
  if (!report.data.calibration->synthetic || report.previewed() || report.estimate.usesSamples)
    append(all, sampleNotes(report.data));
  // The estimate already speaks of weights that it had to leave in float.
  append(all, diagnoses(*report.model, report.reviews, /*withKept=*/false));
  return all;
}

// That on the measured result comes first.
void addAdvice(const Workspace& workspace, Report& report, const Progress& progress) {
  const Result result{report.goal(), report.quality()};
  report.advice = adviseOnCosts(report.plan, result);
  if (auto lost = result.quality
                      ? adviseOnLoss(workspace, report.plan, *result.quality, progress, result.missedLoss())
                      : std::nullopt)
    report.advice.insert(report.advice.begin(), std::move(*lost));
  const auto reviewOf = [&](size_t layer) {
    return report.reviews.empty() ? nullptr : &report.reviews[layer];
  };
  std::ranges::move(advise(workspace, report.plan, report.estimate, reviewOf),
                    std::back_inserter(report.advice));
}

void addHighlights(const Workspace& workspace, Report& report, const Progress& progress) {
  std::optional<Sensitivity> sensitivity = report.findings.sensitivity;
  if (!sensitivity && report.previewed() && !report.data.calibration->synthetic)
    sensitivity = predictSensitivity(errorBudgetOf(workspace, report.plan, progress), report.plan,
                                     SensitivityMode::Alone);
  auto [ranked, basis] =
      rankByHarm({report.estimate, report.layerOutputs, sensitivity ? &*sensitivity : nullptr});
  report.highlightBasis = basis;
  ranked.resize(std::min(ranked.size(), kHighlights));
  Stage stage(progress, "Drawing histograms", std::ssize(ranked));
  for (const size_t layer : ranked) {
    report.highlights.push_back({layer, describeLayer(*workspace.quantizer().apply(report.plan, progress),
                                                      layer, progress.silent())});
    stage.advance();
  }
}

template <class T>
const T* entryOf(const std::vector<std::optional<T>>& entries, size_t index) {
  return index < entries.size() && entries[index] ? &*entries[index] : nullptr;
}

}  // namespace

std::string qualifiedName(const Model& model, size_t layer) {
  const Layer& own = model.layers[layer];
  const auto isNamesake = [&](const Layer& other) {
    return other.title == own.title && other.id.graph != own.id.graph;
  };
  const bool ambiguous = !own.id.graph.empty() && std::ranges::any_of(model.layers, isNamesake);
  return ambiguous ? fmt::format("{} ({})", own.title, own.id.graph) : own.title;
}

std::vector<LayerRow> Report::rows() const {
  std::vector<LayerRow> result;
  result.reserve(model->layers.size());
  for (size_t i = 0; i < model->layers.size(); ++i) {
    result.push_back({&model->layers[i], &estimate.layers[i], reviews.empty() ? nullptr : &reviews[i],
                      entryOf(layerOutputs, i), entryOf(activations, i), nullptr});
  }
  if (findings.sensitivity) {
    for (const LayerSensitivity& one : findings.sensitivity->layers) result[one.layer].sensitivity = &one;
  }
  return result;
}

const Quality* Report::previewed() const {
  return preview && preview->notRun.empty() ? &preview->quality : nullptr;
}

const Quality* Report::quality() const {
  return verdict() && verdict()->quality() ? verdict()->quality() : previewed();
}

Verdict Report::outcome() const {
  Verdict known =
      findings.verdict.value_or(Verdict{.floatBytes = model->fileBytes, .bytes = estimate.fileBytes});
  if (!known.quality() && previewed()) known.optimized = *previewed();
  return known;
}

std::vector<MetricValue> Report::metrics() const {
  std::vector<MetricValue> all = outcome().figures();
  for (const MetricValue& figure : findings.figures) {
    if (!findValue(all, *figure.metric)) all.push_back(figure);
  }
  if (!plan.judging.metric.empty()) {
    const Metric* headline = &findMetric(plan.judging.metric);
    std::ranges::stable_partition(all, [&](const MetricValue& figure) { return figure.metric == headline; });
  }
  return all;
}

GoalCheck Report::goal() const {
  const std::vector<MetricValue> figures = metrics();
  const bool ranThere = verdict() && verdict()->proof && verdict()->proof->kind == Proof::Kind::Ran;
  GoalCheck check =
      holdToGoal(plan.goal, figures, quality(), ranThere || backendOf(findTarget(plan.target)).runsHere);
  for (GoalCheck::Part& part : check.parts) {
    if (part.standing != Standing::Met || !verdict()) continue;
    const bool passed = verdict()->passed();
    if (passed && applyLimits({&part.limit, 1}, figures, *verdict()).misses.empty()) continue;
    part.standing = Standing::NotSettled;
    part.evidence += passed ? ", which was not confirmed as its users will run it"
                            : ", but the export failed its verification";
  }
  return check;
}

bool LayerRow::isUnreached() const {
  return output && output->noise == 0 && estimate->error.noise > 0;
}

Report buildReport(const Workspace& workspace, const Plan& plan, Findings findings, const Progress& progress,
                   ReportDepth depth) {
  Report report{.model = workspace.sharedModel(),
                .plan = plan,
                .findings = std::move(findings),
                .data = workspace.data(),
                .estimate = estimatePlan(workspace, plan, progress)};
  if (depth >= ReportDepth::Reviews) report.reviews = reviewEveryLayer(*report.model, progress);
  if (depth >= ReportDepth::Errors) measureErrors(workspace, report, progress);
  // What synthetic inputs leave in a layer matters only where the plan depends on it. A plan that
  // calibrates has the figures already.
  const bool calibrates = std::ranges::any_of(
      report.estimate.layers, [](const LayerEstimate& layer) { return layer.scheme.isCalibrated(); });
  if (calibrates || (depth >= ReportDepth::Activations &&
                     (!report.data.calibration->synthetic || report.estimate.usesSamples)))
    report.activations = describeActivations(workspace, progress);
  fitSuggestions(workspace, report, depth >= ReportDepth::Activations || report.findings.sensitivity,
                 progress);
  if (depth >= ReportDepth::Activations) {
    if (report.previewed() && !report.data.calibration->synthetic)
      report.costs = costsOf(*errorBudgetOf(workspace, plan, progress), plan);
    report.costs = withExactBytes(std::move(report.costs), report.estimate);
  }
  addAdvice(workspace, report, progress);
  report.warnings = gatherWarnings(report);
  if (depth >= ReportDepth::Explanation && report.quality())
    report.explanation = explain(workspace, {plan}, *report.quality(), progress);
  if (depth == ReportDepth::Everything) {
    std::vector<std::filesystem::path> files = report.model->dataFiles;
    files.insert(files.begin(), report.model->path);
    report.sha256 = hashFiles(files, progress);
    if (report.verdict()) report.exportSha256 = hashFiles(report.verdict()->files, progress);
    addHighlights(workspace, report, progress);
  }
  return report;
}

std::vector<LayerReview> reviewEveryLayer(const Model& model, const Progress& progress) {
  std::vector<LayerReview> reviews(model.layers.size());
  Stage stage(progress, "Reviewing layers", std::ssize(reviews));
  const auto review = [&](size_t layer) {
    reviews[layer] = reviewLayer(model.layers[layer]);
    stage.advance();
  };
  // A large layer goes alone: its kernels use all threads by themselves.
  std::vector<size_t> small;
  for (size_t i = 0; i < reviews.size(); ++i) {
    if (model.layers[i].source.byteSize() >
        MemoryBudget::shared().workingBytes() / kCopiesInAReview / threadCount()) {
      review(i);
    } else {
      small.push_back(i);
    }
  }
  parallelFor(std::ssize(small), [&](int64_t i) { review(small[i]); });
  return reviews;
}

Diagnostics diagnoses(const Model& model, std::span<const LayerReview> reviews, bool withKept) {
  std::map<Defect, std::vector<size_t>> affected;
  for (size_t i = 0; i < reviews.size(); ++i) {
    if (reviews[i].defect != Defect::None && (withKept || reviews[i].quantizable))
      affected[reviews[i].defect].push_back(i);
  }
  Diagnostics lines;
  lines.reserve(affected.size());
  for (const auto& [defect, layers] : affected) {
    std::vector<std::string> names;
    names.reserve(layers.size());
    for (const size_t layer : layers) names.push_back(qualifiedName(model, layer));
    lines.push_back({Diagnostic::Kind::Values, layers.size() == 1 ? reviews[layers.front()].diagnosis
                                                                  : diagnoseTogether(defect, names)});
  }
  return lines;
}

Diagnostics sampleNotes(const Data& data) {
  Diagnostics notes;
  for (const auto& samples : {data.calibration, data.evaluation})
    append(notes, Diagnostic::Kind::Samples, samples->notes);
  return notes;
}

}  // namespace quantscope
