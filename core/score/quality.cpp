#include "core/score/quality.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace quantscope {

double Quality::sqnrDb() const {
  const MetricValue* figure = findValue(figures, kSqnr);
  return figure ? figure->value : MetricValue::kUnknown;
}

double Quality::validationError() const {
  if (task == TaskKind::LanguageModel || task == TaskKind::Recognizer) return 2 * taskNoise;
  return outputNoise / std::max<double>(std::ranges::count_if(outputs, &OutputQuality::judged), 1);
}

double Quality::leastSqnrDb() const {
  double least = MetricValue::kUnknown;
  for (const OutputQuality& output : outputs) least = std::fmin(least, output.sqnrDb);
  return least;
}

const MetricValue* Quality::ruined() const {
  if (synthetic) return nullptr;
  const auto found = std::ranges::find_if(figures, [&](const MetricValue& figure) {
    // A model can do its task well with a poor SQNR.
    return figure.isRuinous() && (figure.metric != &kSqnr || task == TaskKind::Other);
  });
  return found == figures.end() ? nullptr : &*found;
}

std::string describeLoss(const Quality& quality) {
  if (quality.ruined()->metric == &kSqnr) {
    return fmt::format(
        "The output is far from the float model's. {}, on {}. A generated signal can be so and still be "
        "good, which only your own evaluation can tell.",
        describe(*quality.ruined()), basisOf(&quality));
  }
  if (quality.ruined()->metric == &kPartSqnr) {
    return fmt::format(
        "The output \"{}\", or a part of it, is lost in noise. {}, on {}. If you have no use for it, leave "
        "it "
        "out of the judged outputs.",
        quality.weakestOutput, describe(*quality.ruined()), basisOf(&quality));
  }
  return fmt::format("The quantized model does its task far worse. {}, on {}.", describe(*quality.ruined()),
                     basisOf(&quality));
}

std::string whyUnmeasured(const Metric& metric, const Quality& quality) {
  if (&metric == &kSqnr) return "No output could be measured.";
  if (metric.standIn && findValue(quality.figures, *metric.standIn))
    return fmt::format("The metric {} needs a label for each sample.", metric.name);
  std::vector<std::string> names;
  names.reserve(quality.figures.size());
  for (const MetricValue& figure : quality.figures) names.emplace_back(figure.metric->name);
  return fmt::format(
      "The metric {} does not apply to this model and these samples. Its task was taken to be {}, and it has "
      "{}.",
      metric.name, quality.taskDescription, names.empty() ? "none" : listed(names, names.size()));
}

std::string countedSamples(int64_t count, bool synthetic, bool heldOut) {
  return counted(count, synthetic ? "synthetic input" : heldOut ? "held-out sample" : "sample");
}

}  // namespace quantscope
