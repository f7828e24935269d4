#include "core/project/carry_out.h"

#include <fmt/format.h>

#include <cmath>

#include "core/project/tune_together.h"
#include "core/search/safeguards.h"
#include "core/search/size_shares.h"
#include "core/study/measure.h"
#include "core/study/preview.h"
#include "core/study/user_evaluation.h"

namespace quantscope {
namespace {

void fail(ModelResult& result, const Diagnostics& failures) {
  append(result.failures, failures);
  if (result.tuned && !failures.empty()) result.tuned->met = false;
}

// Those that are slow, and so are measured only when something asks for them.
std::vector<MetricValue> askedFigures(const Workspace& workspace, const Plan& plan, const Request& request,
                                      const Findings& findings, const Progress& progress) {
  std::vector<MetricValue> figures;
  if (!request.command.empty()) figures.push_back(evaluatePlan(workspace, request.command, plan, progress));
  const std::optional<TuneGoal>& goal = request.goal;
  const bool wantsLatency =
      findLimit(request.limits, kLatency) || plan.judging.metric == kLatency.name ||
      (goal && (goal->limitOn(kLatency) || goal->minimize == TuneGoal::Minimize::Latency));
  if (wantsLatency && !(findings.verdict && findings.verdict->latency) &&
      whyNotRunnable(workspace, progress).empty())
    figures.push_back(measureLatency(workspace, plan, progress).ratio);
  return figures;
}

// "Met" must hold for what was written. Other samples than the search's may miss a limit by chance, so there
// a miss counts only once it is beyond doubt.
void holdToGoal(ModelResult& result, const TuneGoal& goal) {
  Report& report = result.report;
  Tuned& tuned = *result.tuned;
  if (!tuned.met) result.failures.push_back({Diagnostic::Kind::Goal, tuned.summary});
  if (!tuned.met || !report.quality()) return;
  const bool onOthers = report.data.calibration != report.data.evaluation || report.quality()->heldOut;
  const std::string basis = basisOf(report.quality()) + " of " + report.data.evaluation->origin;
  for (const Limit& limit : goal.limits) {
    LimitFindings found = applyLimits({&limit, 1}, report.metrics(), basis);
    const Verdict* verdict = report.verdict();
    if (found.misses.empty() && limit.isOnError() && verdict && verdict->cached && verdict->cached->doesHarm)
      found = {applyLimits({&limit, 1}, verdict->cached->stepped.figures, "steps through the cache").misses};
    if (onOthers) append(report.warnings, found.doubts);
    if (found.misses.empty() || (onOthers && !found.doubts.empty())) continue;
    tuned.summary += " " + found.misses.front().message;
    fail(result, {{Diagnostic::Kind::Goal, found.misses.front().message}});
  }
}

void requireTested(ModelResult& result, const Workspace& workspace, const Progress& progress) {
  if (const std::string why = whyUntested(workspace, result.report.plan, progress); !why.empty())
    fail(result, {{Diagnostic::Kind::Gate, "No limit on the error is met, since " + why}});
}

void holdToLimits(ModelResult& result, const Workspace& workspace, const Request& request,
                  const Progress& progress) {
  Report& report = result.report;
  if (result.tuned) holdToGoal(result, *request.goal);
  const LimitFindings found = applyLimits(request.limits, report.metrics(), report.outcome());
  append(result.failures, found.misses);
  append(report.warnings, found.doubts);
  if (std::ranges::none_of(request.limits, &Limit::isOnError) &&
      (!request.goal || std::ranges::none_of(request.goal->limits, &Limit::isOnError)))
    return;
  requireTested(result, workspace, progress);
}

void proveLayout(const Layout& layout, const Project::Member& member, const Request& request,
                 Verdict& verdict, const Progress& progress) {
  try {
    layout.prove(member, verdict, progress);
  } catch (const Cancelled&) {
    if (request.verification != Verification::Optional) throw;
  }
}

// `searched` is what a search of several models together has found for this one.
ModelResult carryOutOne(Project::Member& member, const Request& request, const std::optional<Tuned>& searched,
                        Layout* layout, const Progress& progress) {
  const bool verifies = request.verification != Verification::None;
  const auto held =
      member.workspace ? member.workspace : std::make_shared<Workspace>(member.model, member.data, verifies);
  const Workspace& workspace = *held;
  const Plan& plan = member.plan;
  ModelResult result;
  Findings findings;
  if (layout) requireExportable(workspace, plan, progress);
  if (searched || (request.goal && (!request.goal->limits.empty() || request.goal->weightError))) {
    const Tuned& tuned =
        result.tuned.emplace(searched ? *searched : tunePlan(workspace, plan, *request.goal, progress));
    const DataSettings data = plan.data;
    const Goal goal = plan.goal;
    member.plan = tuned.best.plan;
    member.plan.data = data;
    member.plan.goal = goal;
    findings = {.frontier = tuned.frontier, .warnings = tuned.warnings};
  } else {
    member.plan = withSafeguards(workspace, plan, progress);
  }
  if (request.onPlan) request.onPlan(result.tuned);
  if (result.tuned && result.tuned->cancelled) throw Cancelled();

  // What cannot be judged as asked should fail before a long export.
  if (!request.command.empty()) evaluateFile(workspace, request.command, workspace.model().path, progress);
  if (plan.judging != Judging() && verifies && whyNotRunnable(workspace, progress).empty())
    objectiveOf(workspace, plan.judging, progress);
  if (request.predicts) {
    findings.sensitivity = predictSensitivity(workspace, plan, SensitivityMode::Alone, progress);
  } else if (request.sensitivity) {
    findings.sensitivity = measureSensitivity(workspace, plan, SensitivityMode::Alone, progress);
  }
  if (layout) {
    const bool isThorough =
        verifies && std::ranges::any_of(request.limits, &Metric::ofOutput, &Limit::metric);
    result.files = layout->stage(member, workspace.quantizer().apply(plan, progress)->network(), progress);
    findings.verdict = verifyExport(workspace, plan, result.files.front(),
                                    isThorough ? Verification::Thorough : request.verification, progress);
    if (findings.verdict->passed() && findings.verdict->unoptimized)
      proveLayout(*layout, member, request, *findings.verdict, progress);
    findings.verdict->files = result.files;
    result.failures = findings.verdict->failures;
  }
  const Progress rest = request.verification == Verification::Optional ? Progress() : progress;
  findings.figures = askedFigures(workspace, plan, request, findings, rest);
  if (request.otherPlans) {
    findings.uniformPlans = measureUniformPlans(workspace, plan, rest);
    std::ranges::move(measureKeptPlans(workspace, plan, rest), std::back_inserter(findings.uniformPlans));
  }
  result.report = buildReport(workspace, plan, std::move(findings), rest, request.depth);
  holdToLimits(result, workspace, request, rest);
  return result;
}

double megabytesOf(std::span<const ModelResult> results) {
  int64_t bytes = 0;
  for (const ModelResult& result : results) bytes += result.report.outcome().bytes;
  return static_cast<double>(bytes) / 1e6;
}

// A size is the models' total, and the user's evaluation may load them together.
void holdAllToLimits(std::span<ModelResult> results, const Request& request, const Progress& progress) {
  std::vector<Limit> limits = request.limits;
  if (request.goal) std::ranges::copy(request.goal->limits, std::back_inserter(limits));
  for (const Limit& limit : limits) {
    for (ModelResult& result : results) {
      MetricValue value{limit.metric, megabytesOf(results)};
      if (limit.metric == &kCommand && !request.command.empty() && !result.files.empty()) {
        value.value = evaluateApart(request.command, result.files.front(), progress);
      } else if (limit.metric != &kMegabytes) {
        continue;
      }
      for (const Diagnostic& miss : applyLimits({&limit, 1}, {&value, 1}, "").misses)
        fail(result, {{miss.kind, "For the folder's models together: " + miss.message}});
    }
  }
}

// A saved size is the total too, so no one model's report may call it met.
void holdAllToSavedSize(std::span<ModelResult> results) {
  const MetricValue total{&kMegabytes, megabytesOf(results)};
  for (ModelResult& result : results) {
    std::vector<Limit> limits = limitsOf(result.report.plan.goal);
    const Limit* size = findLimit(limits, kMegabytes);
    if (!size) continue;
    if (!size->allows(total.value)) {
      result.report.warnings.push_back(
          {Diagnostic::Kind::Gate,
           fmt::format("The goal of {} is missed: the folder's models together take {}.", describeWish(*size),
                       formatValue(kMegabytes, total.value))});
    }
    std::erase_if(limits, [](const Limit& limit) { return limit.metric == &kMegabytes; });
    result.report.plan.goal = goalOf(limits);
  }
}

// A size, and what an encoder and its decoder write, are not of one model alone.
bool isOfAll(const Limit& limit) {
  return limit.metric == &kMegabytes || limit.isOnTranscripts();
}

// With the goal's limits on all models, or else with the others, if the request requires goals.
Request withGoal(Request request, const Goal& goal, bool ofAll) {
  for (const Limit& limit : request.requiresGoals ? limitsOf(goal) : std::vector<Limit>()) {
    const Limit* asked = findLimit(request.limits, *limit.metric);
    if (isOfAll(limit) == ofAll && (!asked || asked->value != limit.value)) request.limits.push_back(limit);
  }
  return request;
}

std::vector<ModelResult> carryOutSeveral(Project& project, const Request& request,
                                         std::span<const std::optional<Tuned>> searched, Layout* layout,
                                         const Progress& progress) {
  const Limit* size = request.goal ? request.goal->limitOn(kMegabytes) : nullptr;
  std::vector<SizeRange> ranges;
  for (const Project::Member& member : project.members) {
    if (size) ranges.push_back(sizeRangeOf({member.model, member.data, false}, member.plan, progress));
  }
  std::vector<ModelResult> results;
  for (Project::Member& member : project.members) {
    Request own = withGoal(request, member.plan.goal, /*ofAll=*/false);
    std::erase_if(own.limits, [](const Limit& limit) { return limit.metric == &kMegabytes; });
    if (!request.evaluated.empty() && request.evaluated != member.name) own.command.clear();
    if (size) {
      // What the earlier models left unused goes to the later ones.
      const double left = std::round((size->value - megabytesOf(results)) * 1e6);
      const double share = std::floor(firstShareOf(left, std::span(ranges).subspan(results.size())));
      own.goal->limits[size - request.goal->limits.data()].value = (std::max(share, 1.0) + 0.5) / 1e6;
    }
    try {
      results.push_back(carryOutOne(member, own, searched[results.size()], layout, progress));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", member.model->path.string(), error.what()));
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", member.model->path.string(), error.what()));
    }
  }
  holdAllToLimits(results, request, progress);
  holdAllToSavedSize(results);
  return results;
}

// Limits on what an encoder and its decoder write, which neither has alone.
struct JointLimits {
  std::vector<Limit> gates;
  std::vector<Limit> goal;
};

JointLimits takeJointLimits(Request& request) {
  return {takeLimitsOnTranscripts(request.limits),
          request.goal ? takeLimitsOnTranscripts(request.goal->limits) : std::vector<Limit>()};
}

// None if it cannot be measured, which the result then says.
std::optional<Written> writtenBy(const Generation& generation, std::span<ModelResult> results,
                                 ModelResult& teller, const Request& request, const Progress& progress) {
  std::vector<std::filesystem::path> files;
  for (const ModelResult& result : results) {
    if (!result.files.empty()) files.push_back(result.files.front());
  }
  try {
    return generation.judge(files, progress);
  } catch (const Cancelled&) {
    if (request.verification != Verification::Optional) throw;
  } catch (const InputError& error) {
    teller.report.warnings.push_back(
        {Diagnostic::Kind::NotRun, fmt::format("What the models write is not measured. {}", error.what())});
  } catch (const Error& error) {
    const std::string message =
        fmt::format("The quantized models cannot generate, as the float ones do. {}", error.what());
    if (teller.report.findings.verdict) teller.report.findings.verdict->fail(message);
    fail(teller, {{Diagnostic::Kind::Verification, message}});
  }
  return std::nullopt;
}

void judgeTogether(const Project& project, const Generation& generation, std::span<ModelResult> results,
                   const Request& request, const JointLimits& limits, const Progress& progress) {
  std::vector<ModelResult*> writers;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!generation.involves(project.members[i])) continue;
    writers.push_back(&results[i]);
    if (!limits.gates.empty() || !limits.goal.empty())
      requireTested(results[i], *project.members[i].workspace, progress);
  }
  ModelResult& teller = *writers.back();
  const std::optional<Written> written = writtenBy(generation, results, teller, request, progress);
  const auto [figures, basis, names] = written.value_or(Written());
  for (ModelResult* result : writers) {
    result->written = written;
    std::ranges::copy(figures, std::back_inserter(result->report.findings.figures));
  }
  if (std::ranges::any_of(figures, &MetricValue::isRuinous))
    teller.report.warnings.push_back(
        {Diagnostic::Kind::Task, "What the models write has changed much. " + describe(*written)});
  const bool onOthers = generation.calibration().samples() != generation.evaluation().samples();
  for (const std::vector<Limit>* some : {&limits.gates, &limits.goal}) {
    for (const Limit& limit : *some) {
      const LimitFindings found = applyLimits({&limit, 1}, figures, basis);
      append(teller.report.warnings, found.doubts);
      // As in holdToGoal().
      if (some == &limits.gates || !onOthers || found.doubts.empty()) fail(teller, found.misses);
    }
  }
}

void place(std::span<ModelResult> results, Layout& layout, const Progress& progress) {
  const auto failed = std::ranges::find_if_not(results, &Diagnostics::empty, &ModelResult::failures);
  const bool isSound =
      std::ranges::all_of(results, [](const ModelResult& each) { return each.report.verdict()->passed(); });
  const bool keepsEarlier = failed != results.end() && layout.replacesAnExport();
  Layout::Placed placed{std::vector<Layout::Files>(results.size())};
  if (keepsEarlier || (!isSound && !layout.takesFailedModels())) {
    const std::string name = layout.destination().filename();
    fail(*failed, {{isSound ? Diagnostic::Kind::Gate : Diagnostic::Kind::Verification,
                    keepsEarlier ? fmt::format("The earlier {} was kept in its place.", name)
                                 : fmt::format("{} was not written, since a model failed.", name)}});
  } else {
    placed = layout.commit(progress);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    Report& report = results[i].report;
    results[i].files = report.findings.verdict->files = placed.files[i];
    if (placed.files[i].empty()) report.exportSha256.clear();
    append(report.warnings, placed.warnings);
    append(report.findings.verdict->warnings, placed.warnings);
  }
  results.back().companions = placed.companions;
}

}  // namespace

std::vector<ModelResult> carryOut(Project& project, const Request& request, Layout* layout,
                                  const Progress& progress) {
  Request each = request;
  for (Project::Member& member : project.members) {
    checkPlanFits(member.plan, *member.model);
    if (request.goal) aimAt(member.plan.goal, request.goal->limits);
    each = withGoal(std::move(each), member.plan.goal, /*ofAll=*/true);
  }
  const std::optional<Generation> generation =
      request.verification == Verification::None ? std::nullopt : Generation::of(project, progress);
  JointLimits joint = generation ? takeJointLimits(each) : JointLimits();
  // Within a size, each model gets the least error that it can have anyway, and no search meets these limits.
  if (each.goal && each.goal->limitOn(kMegabytes))
    std::ranges::move(std::exchange(joint.goal, {}), std::back_inserter(joint.gates));
  const std::vector<std::optional<Tuned>> searched =
      joint.goal.empty() ? std::vector<std::optional<Tuned>>(project.members.size())
                         : tuneTogether(project, *generation, joint.goal,
                                        std::vector(project.members.size(), *each.goal), progress);
  std::vector<ModelResult> results =
      project.members.size() > 1
          ? carryOutSeveral(project, each, searched, layout, progress)
          : std::vector{carryOutOne(project.members.front(),
                                    withGoal(each, project.members.front().plan.goal, /*ofAll=*/false),
                                    searched.front(), layout, progress)};
  if (generation) judgeTogether(project, *generation, results, request, joint, progress);
  if (layout) place(results, *layout, request.verification == Verification::Optional ? Progress() : progress);
  return results;
}

}  // namespace quantscope
