#include "core/report/figure_tables.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "core/backend/backend.h"
#include "core/base/processor.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/model_traits.h"
#include "core/report/island_tables.h"
#include "core/report/tabulator.h"
#include "core/runtime/runtime.h"
#include "core/score/goal_check.h"

namespace quantscope {
namespace {

using enum FigureTable::Content;

constexpr const char* kUnreached = "not reached";

std::string decibelsOrBlank(std::optional<double> decibels) {
  return decibels && !std::isnan(*decibels) ? formatDecibels(*decibels) : "";
}

std::string percentOrBlank(std::optional<double> share) {
  return share ? formatPercent(*share) : "";
}

void addPorts(Facts& facts, const std::string& label, const std::vector<Port>& ports) {
  constexpr size_t kMostPorts = 4;
  const size_t shown = ports.size() > kMostPorts ? kMostPorts - 1 : ports.size();
  for (size_t i = 0; i < shown; ++i) {
    facts.emplace_back(i > 0 ? "" : label + (ports.size() > 1 ? "s" : ""),
                       printable(ports[i].name + ": " + describe(ports[i])));
  }
  if (shown < ports.size()) facts.emplace_back("", fmt::format("and {} more", ports.size() - shown));
}

std::string describeMix(const Report& report) {
  std::map<std::pair<double, Format>, int64_t> counts;
  for (const LayerRow& row : report.rows()) {
    const Format format = row.estimate->scheme.format;
    if (row.isWeight()) ++counts[{infoOf(format).bits, format}];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [key, count] : counts) parts.push_back(fmt::format("{} in {}", count, nameOf(key.second)));
  if (parts.empty()) return "none can be quantized";
  return fmt::format("{}; {:.2f} bits a weight", fmt::join(parts, ", "), report.estimate.bitsPerWeight);
}

std::string describeSchemes(const Report& report) {
  const Plan& plan = report.plan;
  if (!usesDefaultScheme(report) && !plan.layers.empty()) return "chosen for each layer";
  std::string text = describe(plan.defaults);
  if (!plan.layers.empty()) text += fmt::format("; {} set apart", counted(std::ssize(plan.layers), "layer"));
  const auto safeguarded = std::ranges::count_if(
      report.model->layers, [&](const Layer& layer) { return plan.safeguardOf(layer) != nullptr; });
  return safeguarded > 0 ? fmt::format("{}; {} safeguarded", text, counted(safeguarded, "layer")) : text;
}

std::string describeSamples(const Samples& samples) {
  if (samples.synthetic) return countedSamples(samples.count(), true);
  return fmt::format("{}, {}{}", printable(samples.origin), countedSamples(samples.count(), false),
                     samples.labels.empty() ? "" : " with labels");
}

std::string describeActivationMix(const Report& report) {
  std::map<Activations, int64_t> counts;
  for (const LayerRow& row : report.rows()) {
    if (row.isWeight()) ++counts[row.estimate->scheme.activations];
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [type, count] : counts) parts.push_back(fmt::format("{} in {}", count, nameOf(type)));
  return parts.empty() ? "float" : fmt::format("{}", fmt::join(parts, ", "));
}

void addRuns(Facts& facts, const Report& report) {
  const Target& target = findTarget(report.plan.target);
  const Verdict* verdict = report.verdict();
  facts.emplace_back("Made for", fmt::format("{} ({})", target.place, target.name));
  if (!verdict || !verdict->quality()) {
    if (report.previewed()) facts.emplace_back("Previewed in", describe(Runtime::current().info()));
    facts.emplace_back("Not run", verdict ? printable("The file was written, but not run. " + verdict->notRun)
                                          : "No exported file was run anywhere for this report.");
    return;
  }
  facts.emplace_back("Ran in", describe(verdict->runtime.value_or(Runtime::current().info())) + ", on " +
                                   printable(processorName()) +
                                   (verdict->emulatesFloat16 ? ", made to round as a GPU does" : ""));
  for (const std::optional<Proof>& proof : {verdict->proof, verdict->layoutProof}) {
    if (proof && proof->kind == Proof::Kind::Ran && proof->runtime != verdict->runtime)
      facts.emplace_back("", printable(describe(*proof)));
  }
  std::string label = "Not run";
  for (const std::optional<Proof>& proof : {verdict->proof, verdict->layoutProof}) {
    if (proof && proof->kind != Proof::Kind::Ran)
      facts.emplace_back(std::exchange(label, ""), printable(describe(*proof)));
  }
  if (!label.empty()) facts.emplace_back(label, "In any other runtime, or on any other processor.");
}

bool isKept(const Model& model, std::span<const LayerReview> reviews, size_t layer) {
  return reviews.empty() ? !model.layers[layer].quantizable : !reviews[layer].quantizable;
}

const std::string& whyKept(const Model& model, std::span<const LayerReview> reviews, size_t layer) {
  return reviews.empty() ? model.layers[layer].reason : reviews[layer].reason;
}

}  // namespace

Facts modelFacts(const Model& model) {
  std::vector<std::string> graph;
  if (!model.name.empty()) graph.push_back(model.name);
  if (!model.producer.empty()) graph.push_back("made by " + model.producer);
  graph.push_back(fmt::format("IR {}", model.irVersion));
  for (const auto& [domain, version] : model.opsets) {
    graph.push_back(fmt::format("{} {}", domain == "ai.onnx" ? "opset" : domain, version));
  }
  graph.push_back(counted(model.nodeCount, "node"));
  const std::string dataFiles =
      model.dataFiles.empty() ? "" : " with " + counted(std::ssize(model.dataFiles), "data file");
  Facts facts{{"Model", fmt::format("{}, {}{}", printable(titleOfModel(model.path)),
                                    formatBytes(model.fileBytes), dataFiles)},
              {"Graph", printable(fmt::format("{}", fmt::join(graph, ", ")))}};
  addPorts(facts, "Input", model.inputs);
  addPorts(facts, "Output", model.outputs);
  return facts;
}

bool usesDefaultScheme(const Report& report) {
  return std::ranges::any_of(report.model->layers, [&](const Layer& layer) {
    return layer.quantizable && report.plan.schemeOf(layer) == report.plan.defaults;
  });
}

Facts planFacts(const Report& report) {
  const Plan& plan = report.plan;
  Facts facts{{"Target", plan.target}, {"Scheme", describeSchemes(report)}, {"Layers", describeMix(report)}};
  if (plan.precision == Precision::Float16) facts.emplace_back("Computes in", describePrecision(report));
  if (report.data.calibration != report.data.evaluation) {
    facts.emplace_back("Calibration", describeSamples(*report.data.calibration));
    facts.emplace_back("Evaluation", describeSamples(*report.data.evaluation));
  } else if (!report.data.evaluation->synthetic || report.previewed()) {
    facts.emplace_back("Samples", describeSamples(*report.data.evaluation));
  }
  const std::string& calibrated = report.data.calibration->preprocessing;
  const std::string& evaluated = report.data.evaluation->preprocessing;
  if (!calibrated.empty() && calibrated != evaluated)
    facts.emplace_back("Calibrated on", printable(calibrated));
  if (!evaluated.empty()) facts.emplace_back("Preprocessing", printable(evaluated));
  if (report.quality()) facts.emplace_back("Task", printable(report.quality()->taskDescription));
  if (report.previewed()) facts.emplace_back("Runtime", describe(Runtime::current().info()));
  return facts;
}

Facts outcomeFacts(const Report& report) {
  Facts facts;
  for (const GoalCheck::Part& part : report.goal().parts) {
    facts.emplace_back(facts.empty() ? "Goal" : "", fmt::format("{}: {}. It is {}.", describeWish(part.limit),
                                                                nameOf(part.standing), part.evidence));
  }
  if (facts.empty()) facts.emplace_back("Goal", "None was set.");
  if (const Quality* quality = report.quality(); quality && !quality->figures.empty()) {
    facts.emplace_back("Loss", fmt::format("{}, on {} from {}.", describe(lossAmong(quality->figures)),
                                           basisOf(quality), printable(report.data.evaluation->origin)));
  }
  facts.emplace_back("Weights", describeMix(report));
  facts.emplace_back("Activations", describeActivationMix(report));
  facts.emplace_back("Computes in", describePrecision(report));
  addRuns(facts, report);
  if (!report.sha256.empty()) facts.emplace_back("Source SHA-256", report.sha256.front().second);
  return facts;
}

FigureTable statisticsTable(const Model& model, std::span<const LayerReview> reviews) {
  Tabulator rows(reviews.size(), [&](size_t i) { return reviews[i].quantizable; });
  rows.addIdentity(model);
  rows.add("Shape", Number, [&](size_t i) { return formatShape(model.layers[i].source.shape); });
  rows.addStatistics([&](size_t i) -> const Statistics& { return reviews[i].statistics; });
  rows.add("Suggested", Text, [&](size_t i) { return describe(reviews[i].suggestion); });
  rows.add("Weight SQNR", Number, [&](size_t i) {
    const Suggestion& suggestion = reviews[i].suggestion;
    return suggestion.scheme.format == Format::Float ? "" : decibelsOrBlank(suggestion.sqnrDb);
  });
  return rows.table;
}

FigureTable keptTensorTable(const Model& model, std::span<const LayerReview> reviews) {
  Tabulator rows(model.layers.size(), [&](size_t i) { return isKept(model, reviews, i); });
  rows.addIdentity(model);
  rows.add("Shape", Number, [&](size_t i) { return formatShape(model.layers[i].source.shape); });
  rows.add("Size", Number, [&](size_t i) { return formatBytes(model.layers[i].source.byteSize()); });
  rows.add("Why it stays float", Text, [&](size_t i) { return whyKept(model, reviews, i); });
  return rows.table;
}

FigureTable keptReasonTable(const Model& model, std::span<const LayerReview> reviews) {
  struct Group {
    std::string reason;
    int64_t tensors = 0;
    int64_t bytes = 0;
  };
  std::vector<Group> groups;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!isKept(model, reviews, i)) continue;
    auto group = std::ranges::find(groups, whyKept(model, reviews, i), &Group::reason);
    if (group == groups.end()) group = groups.insert(group, {whyKept(model, reviews, i)});
    ++group->tensors;
    group->bytes += model.layers[i].source.byteSize();
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::bytes);
  Tabulator rows(groups.size());
  rows.add("Why a tensor stays float", Text, [&](size_t i) { return groups[i].reason; });
  rows.add("Tensors", Number, [&](size_t i) { return std::to_string(groups[i].tensors); });
  rows.add("Size", Number, [&](size_t i) { return formatBytes(groups[i].bytes); });
  return rows.table;
}

FigureTable activationTable(const Model& model,
                            std::span<const std::optional<InputActivations>> activations) {
  Tabulator rows(activations.size(), [&](size_t i) { return activations[i].has_value(); });
  rows.addIdentity(model);
  rows.addStatistics([&](size_t i) -> const Statistics& { return activations[i]->statistics; });
  rows.add("Channel spread", Number,
           [&](size_t i) { return fmt::format("{:.1f}×", activations[i]->statistics.channelSpread()); });
  return rows.table;
}

FigureTable planTable(const Report& report) {
  const std::vector<LayerRow> all = report.rows();
  Tabulator rows(all.size(), [&](size_t i) { return all[i].isWeight(); });
  rows.addIdentity(*report.model);
  rows.add("Shape", Number, [&](size_t i) { return formatShape(all[i].layer->source.shape); });
  rows.add("Scheme", Text, [&](size_t i) {
    Scheme weights = all[i].estimate->scheme;
    weights.activations = Activations::Float;
    // Any other note is among the warnings.
    const bool tooSmall = contains(all[i].estimate->notes, Diagnostic::Kind::TooSmall);
    return describe(weights) + (tooSmall ? " (too small)" : "");
  });
  rows.add("Activations", Text, [&](size_t i) {
    const LayerEstimate& estimate = *all[i].estimate;
    if (estimate.scheme.activations == Activations::Float) return std::string();
    return nameOf(estimate.scheme.activations) + (estimate.integerKernel ? "" : ", float kernel");
  });
  rows.add("Size", Number, [&](size_t i) { return formatBytes(all[i].estimate->bytes); });
  rows.add("Weight SQNR", Number, [&](size_t i) {
    return all[i].isQuantized() ? formatDecibels(all[i].estimate->error.sqnrDb()) : "";
  });
  rows.add("Layer output SQNR", Number, [&](size_t i) {
    return all[i].isUnreached() ? kUnreached : all[i].output ? formatDecibels(all[i].output->sqnrDb()) : "";
  });
  return rows.table;
}

std::string valueCell(const MetricValue& figure) {
  const bool isTiming = figure.metric == &kLatency && !std::isnan(figure.value);
  return formatValue(*figure.metric, figure.value) +
         (isTiming ? " (" + describeSpeed(figure.value) + ")" : "");
}

FigureTable metricsTable(std::span<const MetricValue> figures) {
  Tabulator rows(figures.size());
  rows.add("Metric", Text, [&](size_t i) { return std::string(figures[i].metric->title); });
  rows.add("Name", Text, [&](size_t i) { return std::string(figures[i].metric->name); });
  rows.add("Float", Number, [&](size_t i) { return formatValue(*figures[i].metric, figures[i].floatValue); });
  rows.add("Quantized", Number, [&](size_t i) { return valueCell(figures[i]); });
  rows.add("95% interval", Number, [&](size_t i) { return describeInterval(figures[i]); });
  return rows.table;
}

FigureTable outputTable(const Quality* previewed, const Verdict* verdict) {
  const Quality* plain = verdict && verdict->unoptimized ? &*verdict->unoptimized : nullptr;
  const Quality* optimized = verdict && verdict->optimized ? &*verdict->optimized : nullptr;
  if (!plain && !previewed) return {};
  const std::vector<OutputQuality>& outputs = (plain ? verdict->fullest() : previewed)->outputs;
  Tabulator rows(outputs.size());
  const auto addRun = [&](const std::string& title, const Quality* run) {
    rows.add(title, Number, [&](size_t i) {
      return run && i < run->outputs.size() ? formatDecibels(run->outputs[i].sqnrDb) : "";
    });
  };
  rows.add("Model output", Name, [&](size_t i) { return outputs[i].name; });
  rows.add("Judged", Text, [&](size_t i) {
    return !outputs[i].judged                                  ? "no"
           : outputs[i].isChoice && outputs[i].error.count > 0 ? "by its scores"
                                                               : "";
  });
  addRun("Preview SQNR", previewed);
  addRun("File SQNR", plain);
  addRun("Optimized", optimized);
  rows.add("Cosine", Number, [&](size_t i) {
    return outputs[i].error.count > 0 ? fmt::format("{:.6f}", outputs[i].error.cosine()) : "";
  });
  rows.add("Top-1 same", Number, [&](size_t i) { return percentOrBlank(outputs[i].top1Agreement); });
  rows.add("KL", Number, [&](size_t i) {
    return outputs[i].klDivergence ? fmt::format("{:.3g}", *outputs[i].klDivergence) : "";
  });
  rows.add("Accuracy", Number, [&](size_t i) { return percentOrBlank(outputs[i].accuracy); });
  rows.add("Worst sample", Number, [&](size_t i) {
    if (outputs[i].error.count == 0) return std::string();
    return fmt::format("#{}: {}", outputs[i].worstSample, formatDecibels(outputs[i].worstSampleSqnrDb));
  });
  return rows.table;
}

std::string explainSensitivity(const Sensitivity& sensitivity) {
  const char* meaning =
      sensitivity.mode == SensitivityMode::Alone
          ? "quantized and all others in float: the worse, the more that layer harms"
          : "in float and all others quantized: the better, the more it helps to spare that layer";
  std::string text = fmt::format("The model's {}{} on {}, with one layer {}. The whole plan gives {}.",
                                 inSentence(*sensitivity.plan.steady.metric),
                                 sensitivity.predictedBy ? ", predicted from gradients" : "",
                                 countedSamples(sensitivity.sampleCount, sensitivity.synthetic), meaning,
                                 sensitivity.plan.text());
  if (!sensitivity.obstacles.empty())
    text += fmt::format(" No gradient passes {}, so the layers before were run one by one.",
                        printable(listed(sensitivity.obstacles)));
  return text;
}

FigureTable sensitivityTable(const Model& model, const Sensitivity& sensitivity,
                             std::span<const LayerReview> reviews) {
  const bool alone = sensitivity.mode == SensitivityMode::Alone;
  std::vector<const LayerSensitivity*> ofLayer(model.layers.size());
  std::vector<size_t> order;
  for (const LayerSensitivity& measured : sensitivity.layers) {
    ofLayer[measured.layer] = &measured;
    order.push_back(measured.layer);
  }
  std::ranges::stable_sort(order, {},
                           [&](size_t i) { return (alone ? 1 : -1) * ofLayer[i]->whole.decibels(); });
  Tabulator rows(order);
  rows.addIdentity(model);
  rows.add("Weights", Number, [&](size_t i) { return formatCount(model.layers[i].source.size()); });
  rows.add("Scheme", Text, [&](size_t i) { return describe(ofLayer[i]->scheme); });
  const Metric& metric = *sensitivity.plan.steady.metric;
  const auto cellOf = [&](size_t i, const std::optional<Effect>& effect) {
    return effect && ofLayer[i]->reached ? effect->text() : "";
  };
  rows.add(std::string(metric.title), Number,
           [&](size_t i) { return ofLayer[i]->reached ? ofLayer[i]->whole.text() : kUnreached; });
  rows.add(std::string(kSqnr.title), Number, [&](size_t i) {
    return &metric != &kSqnr && ofLayer[i]->reached ? decibelsOrBlank(ofLayer[i]->whole.sqnrDb) : "";
  });
  rows.add("Gain", Number, [&](size_t i) {
    const double gain = ofLayer[i]->whole.decibels() - sensitivity.plan.decibels();
    return alone || !std::isfinite(gain) ? "" : fmt::format("{:+.1f} dB", gain);
  });
  rows.add("Weights only", Number, [&](size_t i) { return cellOf(i, ofLayer[i]->weights); });
  rows.add("Activations only", Number, [&](size_t i) { return cellOf(i, ofLayer[i]->activations); });
  rows.add("Suggested", Text,
           [&](size_t i) { return reviews.empty() ? "" : describe(reviews[i].suggestion); });
  return rows.table;
}

FigureTable frontierTable(const Model& model, std::span<const FrontierPoint> points) {
  Tabulator rows(points.size());
  rows.add("Plan", Text, [&](size_t i) { return points[i].label; });
  rows.add("Size", Number, [&](size_t i) { return formatBytes(points[i].bytes); });
  rows.add("Compression", Number, [&](size_t i) {
    return fmt::format("{:.2f}×",
                       static_cast<double>(model.fileBytes) / static_cast<double>(points[i].bytes));
  });
  const Metric* headline = points.empty() ? &kSqnr : points.front().headline().metric;
  std::vector<const Metric*> shown{headline};
  for (const Metric* more : {&kSqnr, &kLatency, &kCommand}) {
    if (more != headline) shown.push_back(more);
  }
  for (const Metric* metric : shown) {
    rows.add(std::string(metric->title), Number, [&](size_t i) {
      const MetricValue* figure = findValue(points[i].figures, *metric);
      if (!figure || std::isnan(figure->value)) return std::string();
      return (points[i].measured ? "" : "predicted ") + metric->format(figure->value);
    });
  }
  return rows.table;
}

}  // namespace quantscope
