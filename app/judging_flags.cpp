#include "app/judging_flags.h"

#include "app/options.h"
#include "core/base/units.h"
#include "core/study/user_evaluation.h"

namespace quantscope::cli {
namespace {

using Minimize = TuneGoal::Minimize;

// A later limit on a metric replaces an earlier one, as with any flag.
void addLimit(std::vector<Limit>& limits, const Limit& limit) {
  std::erase_if(limits,
                [&](const Limit& other) { return other.metric == limit.metric && other.side == limit.side; });
  limits.push_back(limit);
}

Minimize parseMinimize(std::string_view text) {
  const std::string word = lowercase(trimmed(text));
  if (word == "size") return Minimize::Size;
  if (word == "latency") return Minimize::Latency;
  if (word == "error") return Minimize::Error;
  throw InputError(fmt::format("\"{}\" is none of size, latency and error.", text));
}

}  // namespace

void addJudgingOptions(Options& options, JudgingFlags& flags) {
  Judging& given = flags.given;
  std::vector<std::string_view> names;
  for (const Metric* metric : metricTable()) names.push_back(metric->name);
  options.group("JUDGING");
  options.set("--task", "KIND", fmt::format("Overrule what was recognized: {}", fmt::join(taskNames(), ", ")),
              given.task, parseTaskKind);
  options.set("--metric", "NAME", fmt::format("The headline: {}", fmt::join(names, ", ")), given.metric,
              [](std::string_view text) { return findMetric(text).name; });
  options.append("--judge-output", "GLOB",
                 "Judge only these outputs; by default all but caches and states. Repeatable", given.outputs,
                 std::identity());
}

void addLimitOptions(Options& options, JudgingFlags& flags) {
  std::vector<Limit>& limits = flags.limits;
  options.value(
      "--at-most", "NAME=VALUE", "A limit on a metric, such as accuracy_drop=0.5. Repeatable",
      [&limits](std::string_view text) { addLimit(limits, parseLimit(text, Limit::Side::AtMost)); });
  options.value(
      "--at-least", "NAME=VALUE", "The same, such as cosine=0.995. Repeatable",
      [&limits](std::string_view text) { addLimit(limits, parseLimit(text, Limit::Side::AtLeast)); });
  options.set("--evaluate", "COMMAND",
              "Your own evaluation of {model}, started without a shell. The number on its last line is the "
              "metric `command`",
              flags.given.command, [](std::string_view text) {
                checkCommand(std::string(text));
                return text;
              });
}

void addOutputLimitOptions(Options& options, std::vector<Limit>& limits) {
  options.group("LIMITS (exit status 1 unless they are met; --require-* by every output)");
  options.value("--require-sqnr", "DB", "The least SQNR", [&limits](std::string_view text) {
    addLimit(limits, {&kOutputSqnr, Limit::Side::AtLeast, parseDecibels(text)});
  });
  options.value("--require-cosine", "C", "The least cosine similarity", [&limits](std::string_view text) {
    addLimit(limits,
             {&kOutputCosine, Limit::Side::AtLeast, parseWithin(text, -1.0, 1.0, "a cosine from -1 to 1")});
  });
  options.value("--require-mse", "E", "The greatest mean squared error", [&limits](std::string_view text) {
    addLimit(limits, {&kOutputMse, Limit::Side::AtMost, parseError(text)});
  });
}

void addGoalOptions(Options& options, TuneGoal& goal, std::vector<Limit>& limits) {
  options.group("GOAL (one or more limits)");
  options.value(
      "--max-size", "SIZE", "The least error within this file size: bytes, kB, MB, GB, KiB, MiB or GiB",
      [&limits](std::string_view text) {
        addLimit(limits, {&kMegabytes, Limit::Side::AtMost, static_cast<double>(parseBytes(text)) / 1e6});
      });
  options.value(
      "--min-sqnr", "DB",
      "The smallest file, or with quantized activations the most work on integers, that keeps this SQNR",
      [&](std::string_view text) {
        addLimit(limits, {&kSqnr, Limit::Side::AtLeast, parseDecibels(text)});
        if (!goal.minimize) goal.minimize = Minimize::FloatWork;
      });
  options.set("--max-weight-error", "RMSE",
              "Instead of a search: for each layer, the lowest width within this weight error",
              goal.weightError, parseError);
  options.set("--minimize", "WHAT",
              "size, latency or error. By default size, or error if only mb and latency are limited",
              goal.minimize, parseMinimize);
  options.set(
      "--time-limit", "SECONDS", "Then take the best plan so far", goal.seconds,
      [](std::string_view text) { return parseWithin(text, 0.001, 1e7, "a positive number of seconds"); });
}

Judging overlayJudging(Judging stored, const JudgingFlags& flags) {
  const Judging& given = flags.given;
  if (given.task) stored.task = given.task;
  if (!given.metric.empty()) stored.metric = given.metric;
  if (!given.outputs.empty()) stored.outputs = given.outputs;
  if (!given.command.empty()) stored.command = given.command;
  return stored;
}

}  // namespace quantscope::cli
