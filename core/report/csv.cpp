#include "core/report/csv.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/base/text.h"
#include "core/report/report.h"

namespace quantscope {
namespace {

// Collects one line. The same calls make the header and the rows, so the two cannot drift apart.
class Line {
 public:
  explicit Line(bool header) : header_(header) {}

  // Names of the columns that follow start with `prefix`; unless `known`, their cells stay empty.
  void group(std::string prefix, bool known) {
    prefix_ = std::move(prefix);
    known_ = known;
  }

  void text(std::string_view name, std::string_view value) { add(name, quoted(spreadsheetSafe(value))); }
  void count(std::string_view name, int64_t value) { add(name, std::to_string(value)); }
  void flag(std::string_view name, bool value) { add(name, value ? "true" : "false"); }
  void number(std::string_view name, std::optional<double> value) {
    add(name, value && !std::isnan(*value) ? fmt::format("{:.9g}", *value) : "");
  }

  std::string finished() const { return fmt::format("{}\r\n", fmt::join(cells_, ",")); }

 private:
  // Semicolons too: where a spreadsheet splits at them, what follows could start a formula.
  static std::string quoted(const std::string& cell) {
    if (cell.find_first_of(",;\"") == std::string::npos) return cell;
    std::string result = "\"";
    for (const char c : cell) result.append(c == '"' ? 2 : 1, c);
    return result + '"';
  }

  void add(std::string_view name, const std::string& cell) {
    cells_.push_back(header_ ? prefix_ + std::string(name) : known_ ? cell : "");
  }

  bool header_;
  bool known_ = true;
  std::string prefix_;
  std::vector<std::string> cells_;
};

template <class T>
const T& orBlank(const T* part) {
  static const T kBlank{};
  return part ? *part : kBlank;
}

void addIdentity(Line& line, const Layer& layer) {
  line.text("name", layer.id.name);
  line.text("graph", layer.id.graph);
  line.text("op", layer.op);
  line.text("type", nameOf(layer.source.type));
  line.text("shape", fmt::format("[{}]", fmt::join(layer.source.shape, " ")));
  line.count("elements", layer.source.size());
  line.number("channel_axis", layer.channelAxis);
  line.count("float_bytes", layer.source.byteSize());
}

void addScheme(Line& line, const LayerEstimate& estimate) {
  const Scheme& scheme = estimate.scheme;
  line.count("bytes", estimate.bytes);
  line.text("format", nameOf(scheme.format));
  line.text("activations", nameOf(scheme.activations));
  line.flag("integer_kernel", estimate.integerKernel);
  line.text("note", joined(estimate.notes));
  line.group("", infoOf(scheme.format).hasScale());
  line.flag("symmetric", scheme.isSymmetric());
  line.text("granularity", nameOf(scheme.granularity));
  line.text("range", nameOf(scheme.weightRange()));
  line.text("rounding", nameOf(scheme.rounding));
  line.flag("reduced_range", scheme.reducedRange);
  line.text("scale_group", scheme.scaleGroup);
  line.number("step", estimate.step);
  line.number("error_bound", estimate.errorBound);
  line.group("", scheme.isCalibrated());
  line.text("activation_range", nameOf(scheme.rangeForActivations()));
}

void addError(Line& line, const std::string& prefix, const ErrorMetrics* part) {
  const ErrorMetrics& error = orBlank(part);
  line.group(prefix, part != nullptr);
  line.number("sqnr_db", error.sqnrDb());
  line.number("mse", error.mse());
  line.number("mae", error.mae());
  line.number("max_error", error.maximum);
  line.number("cosine", error.cosine());
}

void addSensitivity(Line& line, const Report& report, const LayerSensitivity* part) {
  const LayerSensitivity& measured = orBlank(part);
  line.group("sensitivity_", part != nullptr);
  line.text("mode",
            part && report.findings.sensitivity->mode == SensitivityMode::Spared ? "spared" : "alone");
  line.number("sqnr_db", measured.whole.sqnrDb);
  line.number("weights_sqnr_db", measured.weights.value_or(Effect{NAN}).sqnrDb);
  line.number("activations_sqnr_db", measured.activations.value_or(Effect{NAN}).sqnrDb);
}

void addTask(Line& line, const Report& report, const LayerRow& row, std::span<const MetricValue> metrics) {
  line.group("", true);
  line.text("title", row.layer->title);
  const MetricValue& effect = orBlank(row.sensitivity).whole.steady;
  line.group("sensitivity_", row.sensitivity != nullptr);
  line.text("metric", effect.metric->name);
  line.number("value", effect.value);
  line.flag("reached", orBlank(row.sensitivity).reached);

  line.group("model_", report.quality() != nullptr);
  line.text("task", nameOf(orBlank(report.quality()).task));
  line.text("metric", metrics.front().metric->name);
  for (const Metric* metric : metricTable()) {
    const MetricValue* found = findValue(metrics, *metric);
    line.group(fmt::format("metric_{}", metric->name), found != nullptr);
    line.number("", orBlank(found).value);
    line.number("_float", orBlank(found).floatValue);
    line.number("_low", orBlank(found).low);
    line.number("_high", orBlank(found).high);
  }
}

void addStatistics(Line& line, const std::string& prefix, const Statistics* part) {
  const Statistics& statistics = orBlank(part);
  line.group(prefix, part != nullptr);
  line.number("min", statistics.min);
  line.number("max", statistics.max);
  line.number("mean", statistics.mean);
  line.number("std", statistics.standardDeviation);
  line.number("kurtosis", statistics.kurtosis);
  line.number("sparsity", statistics.sparsity);
  line.number("outlier_ratio", statistics.outlierRatio);
  for (size_t i = 0; i < kPercentileRanks.size(); ++i) {
    line.number(fmt::format("p{}", kPercentileRanks[i]), statistics.percentiles[i]);
  }
  line.count("nan_count", statistics.nanCount);
  line.count("inf_count", statistics.infinityCount);
  line.number("channel_spread", statistics.channelSpread());
  line.count("dead_channels", statistics.deadChannels());
}

void addReview(Line& line, const LayerReview* part) {
  const LayerReview& review = orBlank(part);
  addStatistics(line, "", part ? &part->statistics : nullptr);
  line.flag("quantizable", review.quantizable);
  line.text("reason", review.reason);
  line.text("diagnosis", review.diagnosis);
  line.group("suggestion_", review.quantizable);
  line.text("format", nameOf(review.suggestion.scheme.format));
  line.text("scheme", describe(review.suggestion));
  line.number("sqnr_db", review.suggestion.sqnrDb);
  line.text("reason", review.suggestion.reason);
}

std::string lineOf(Line line, const Report& report, const LayerRow& row, const std::string& advice,
                   std::span<const MetricValue> metrics) {
  addIdentity(line, *row.layer);
  addScheme(line, *row.estimate);
  addError(line, "", row.isQuantized() ? &row.estimate->error : nullptr);
  addError(line, "layer_output_", row.output);
  addSensitivity(line, report, row.sensitivity);
  addReview(line, row.review);
  addStatistics(line, "input_", row.input ? &row.input->statistics : nullptr);
  line.group("", true);
  line.text("advice", advice);

  // Figures of the whole model repeat in each row, so that the file stays one plain table.
  const Quality* quality = report.previewed();
  line.count("model_bytes", report.estimate.fileBytes);
  line.group("model_", quality != nullptr);
  line.number("sqnr_db", orBlank(quality).sqnrDb());
  line.count("sample_count", orBlank(quality).sampleCount);
  line.flag("synthetic", orBlank(quality).synthetic);
  line.group("export_", report.verdict() != nullptr);
  const Verdict& exported = orBlank(report.verdict());
  const auto decibels = [](const std::optional<Quality>& run) {
    return run ? run->sqnrDb() : MetricValue::kUnknown;
  };
  line.text("verdict", nameOf(exported.outcome()));
  line.number("sqnr_db", decibels(exported.unoptimized));
  line.number("optimized_sqnr_db", decibels(exported.optimized));
  line.number("latency_ratio", exported.latencyRatio());
  line.text("runtime", exported.runtime ? describe(*exported.runtime) : "");
  line.text("proof", exported.proof ? nameOf(exported.proof->kind) : "");
  addTask(line, report, row, metrics);
  line.group("sensitivity_", row.sensitivity != nullptr);
  line.flag("predicted", row.sensitivity && report.findings.sensitivity->predictedBy);
  return line.finished();
}

std::string shortLineOf(Line line, const std::string& name, const LayerRow& row, const LayerCost& cost,
                        const LayerCost& all) {
  const auto rounded = [](double value) { return std::round(100 * value) / 100; };
  const Scheme& scheme = row.estimate->scheme;
  line.text("Layer", name);
  line.text("Op", row.layer->op);
  line.count("Weights", row.layer->source.size());
  line.text("Format", nameOf(scheme.format));
  line.text("Scales", infoOf(scheme.format).hasScale() ? nameOf(scheme.granularity) : "");
  line.text("Activations", nameOf(scheme.activations));
  line.count("Float bytes", row.layer->source.byteSize());
  line.count("Bytes", row.estimate->bytes);
  line.number("Share of bytes (%)", rounded(100 * cost.bytes / all.bytes));
  line.number("Share of error (%)", rounded(100 * cost.loss() / all.loss()));
  line.number("Weight SQNR (dB)", rounded(row.isQuantized() ? row.estimate->error.sqnrDb() : NAN));
  line.text("Suggested", row.review && row.review->quantizable ? describe(row.review->suggestion) : "");
  line.text("Note", joined(row.estimate->notes));
  return line.finished();
}

std::string shortCsvOf(const Report& report) {
  const LayerCosts costs = withExactBytes(report.costs, report.estimate);
  const LayerCost all = sumOf(costs);
  const Layer anyLayer;
  const LayerEstimate anyEstimate;
  std::string csv = "\xef\xbb\xbf" + shortLineOf(Line(true), "", {&anyLayer, &anyEstimate}, {}, all);
  const std::vector<LayerRow> rows = report.rows();
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].isWeight())
      csv += shortLineOf(Line(false), qualifiedName(*report.model, i), rows[i], costs[i], all);
  }
  return csv;
}

}  // namespace

std::string spreadsheetSafe(std::string_view text) {
  std::string cell = printable(text);
  // Spaces before a sign are dropped by some spreadsheets, and so is a quote in pasted text.
  const size_t first = cell.find_first_not_of(" \"");
  const bool formula =
      first != std::string::npos && std::string_view("=+-@").find(cell[first]) != std::string::npos;
  return formula ? "'" + cell : cell;
}

std::string reportToCsv(const Report& report, CsvForm form) {
  if (form == CsvForm::Short) return shortCsvOf(report);
  std::vector<std::string> advice(report.model->layers.size());
  for (const Advice& hazard : report.advice) {
    for (const size_t layer : hazard.layers)
      advice[layer] += (advice[layer].empty() ? "" : " ") + hazard.kind;
  }
  const std::vector<MetricValue> metrics = report.metrics();
  const Layer anyLayer;
  const LayerEstimate anyEstimate;
  std::string csv = "\xef\xbb\xbf" + lineOf(Line(true), report, {&anyLayer, &anyEstimate}, "", metrics);
  const std::vector<LayerRow> rows = report.rows();
  for (size_t i = 0; i < rows.size(); ++i) csv += lineOf(Line(false), report, rows[i], advice[i], metrics);
  return csv;
}

}  // namespace quantscope
