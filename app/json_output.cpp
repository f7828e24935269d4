#include "app/json_output.h"

#include <nlohmann/json.hpp>

#include "core/report/diagnosis_tables.h"
#include "core/runtime/runtime.h"
#include "core/study/diagnose/outlier_map.h"

namespace quantscope::cli {
namespace {

using Json = nlohmann::ordered_json;

// ASCII only, so that no name can steer a terminal. Numbers that are not finite become null.
std::string textOf(Json json) {
  const RuntimeInfo runtime = Runtime::current().info();
  json["runtime"] = {{"name", runtime.name}, {"version", runtime.version}, {"provider", runtime.provider}};
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json orNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json listOf(const auto& items, const auto& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json pathsJson(const std::vector<std::filesystem::path>& paths) {
  return listOf(paths, [](const std::filesystem::path& path) { return path.string(); });
}

// As sentences, and again with their kinds.
Json warningsJson(const Diagnostics& warnings) {
  const auto withKind = [](const Diagnostic& warning) -> Json {
    return {{"kind", nameOf(warning.kind)}, {"message", warning.message}};
  };
  return {{"warnings", messagesOf(warnings)}, {"diagnostics", listOf(warnings, withKind)}};
}

Json portJson(const Port& port) {
  return {{"name", port.name},
          {"type", nameOf(port.type)},
          {"shape", orNull(port.shape)},
          {"dimension_names", port.dimensionNames}};
}

Json modelJson(const Model& model) {
  return {{"path", model.path.string()},
          {"data_files", pathsJson(model.dataFiles)},
          {"size_bytes", model.fileBytes},
          {"name", model.name},
          {"producer", model.producer},
          {"ir_version", model.irVersion},
          {"opsets", model.opsets},
          {"node_count", model.nodeCount},
          {"inputs", listOf(model.inputs, portJson)},
          {"outputs", listOf(model.outputs, portJson)}};
}

Json layerJson(const Layer& layer) {
  return {{"name", layer.id.name},
          {"title", layer.title},
          {"graph", layer.id.graph},
          {"op", layer.op},
          {"type", nameOf(layer.source.type)},
          {"shape", layer.source.shape},
          {"elements", layer.source.size()},
          {"float_bytes", layer.source.byteSize()}};
}

Json schemeJson(const Scheme& scheme) {
  Json json{{"format", nameOf(scheme.format)},
            {"scheme", describe(scheme)},
            {"activations", nameOf(scheme.activations)}};
  if (infoOf(scheme.format).hasScale()) {
    json.update({{"symmetric", scheme.isSymmetric()},
                 {"granularity", nameOf(scheme.granularity)},
                 {"range", nameOf(scheme.weightRange())},
                 {"rounding", nameOf(scheme.rounding)},
                 {"reduced_range", scheme.reducedRange},
                 {"scale_group", scheme.scaleGroup}});
  }
  if (scheme.isCalibrated()) json["activation_range"] = nameOf(scheme.rangeForActivations());
  return json;
}

Json suggestionJson(const Suggestion& suggestion) {
  Json json = schemeJson(suggestion.scheme);
  json.erase("activations");
  json.erase("activation_range");
  json["scheme"] = describe(suggestion);
  json["sqnr_db"] = suggestion.scheme.format == Format::Float ? Json() : Json(suggestion.sqnrDb);
  json["reason"] = suggestion.reason;
  return json;
}

Json statisticsJson(const Statistics& statistics) {
  Json json{{"min", statistics.min},
            {"max", statistics.max},
            {"mean", statistics.mean},
            {"std", statistics.standardDeviation},
            {"kurtosis", statistics.kurtosis},
            {"sparsity", statistics.sparsity},
            {"outlier_ratio", statistics.outlierRatio}};
  for (size_t i = 0; i < kPercentileRanks.size(); ++i) {
    json["p" + std::to_string(kPercentileRanks[i])] = statistics.percentiles[i];
  }
  json.update({{"nan_count", statistics.nanCount},
               {"inf_count", statistics.infinityCount},
               {"channel_count", statistics.channelRanges.size()},
               {"channel_spread", statistics.channelSpread()},
               {"dead_channels", statistics.deadChannels()},
               {"histogram", statistics.histogram.counts}});
  return json;
}

// All but the SQNR, whose name depends on what was measured.
Json errorJson(const ErrorMetrics& error) {
  return {
      {"mse", error.mse()}, {"mae", error.mae()}, {"max_error", error.maximum}, {"cosine", error.cosine()}};
}

Json rowJson(const LayerRow& row) {
  const LayerEstimate& estimate = *row.estimate;
  Json json = layerJson(*row.layer);
  json["quantizable"] = row.review ? row.review->quantizable : row.layer->quantizable;
  json.update(schemeJson(estimate.scheme));
  json.update({{"size_bytes", estimate.bytes},
               {"note", joined(estimate.notes)},
               {"sqnr_db", row.isQuantized() ? Json(estimate.error.sqnrDb()) : Json()},
               {"layer_output_sqnr_db", row.output ? Json(row.output->sqnrDb()) : Json()}});
  if (!row.isWeight()) return json;
  if (row.isQuantized()) json.update(errorJson(estimate.error));
  json.update({{"step", estimate.step},
               {"error_bound", estimate.errorBound},
               {"integer_kernel", estimate.integerKernel},
               {"off_integer_path", estimate.offIntegerPath}});
  if (row.sensitivity) json["output_sqnr_db"] = row.sensitivity->whole.sqnrDb;
  return json;
}

Json decibelsOf(const Quality* run, size_t output) {
  return run && output < run->outputs.size() ? Json(run->outputs[output].sqnrDb) : Json();
}

// The other metrics are the file's if it was run, and else the preview's.
Json outputsJson(const Quality* previewed, const Verdict* verdict) {
  const Quality* plain = verdict && verdict->unoptimized ? &*verdict->unoptimized : nullptr;
  const Quality* measured = plain ? verdict->fullest() : previewed;
  Json list = Json::array();
  for (size_t i = 0; measured && i < measured->outputs.size(); ++i) {
    const OutputQuality& output = measured->outputs[i];
    Json json{{"name", output.name},
              {"judged", output.judged},
              {"measured", output.isMeasured()},
              {"changed_length", output.changedShapes}};
    if (previewed) json["preview_sqnr_db"] = decibelsOf(previewed, i);
    if (plain) json["sqnr_db"] = decibelsOf(plain, i);
    if (plain && verdict->optimized) json["optimized_sqnr_db"] = decibelsOf(&*verdict->optimized, i);
    json.update(errorJson(output.error));
    json.update({{"top1_agreement", orNull(output.top1Agreement)},
                 {"kl_divergence", orNull(output.klDivergence)},
                 {"accuracy", orNull(output.accuracy)},
                 {"float_accuracy", orNull(output.floatAccuracy)},
                 {"worst_sample", output.worstSample},
                 {"worst_sample_sqnr_db", output.worstSampleSqnrDb}});
    list.push_back(std::move(json));
  }
  return list;
}

Json metricsJson(std::span<const MetricValue> figures) {
  Json json = Json::object();
  for (const MetricValue& figure : figures)
    json[std::string(figure.metric->name)] = {{"value", figure.value},
                                              {"float_value", figure.floatValue},
                                              {"low", figure.low},
                                              {"high", figure.high}};
  return json;
}

Json judgementJson(const Quality* quality, std::span<const MetricValue> figures) {
  return {{"task", quality ? Json{{"kind", nameOf(quality->task)}, {"description", quality->taskDescription}}
                           : Json()},
          {"headline", figures.front().metric->name},
          {"metrics", metricsJson(figures)}};
}

Json runtimeJson(const std::optional<RuntimeInfo>& runtime) {
  if (!runtime) return nullptr;
  return {{"name", runtime->name}, {"version", runtime->version}, {"provider", runtime->provider}};
}

Json partitionJson(const std::optional<Partition>& partition) {
  if (!partition) return nullptr;
  return {{"taken", partition->taken}, {"parts", partition->parts}, {"left", partition->left}};
}

Json proofJson(const std::optional<Proof>& proof) {
  if (!proof) return nullptr;
  return {{"kind", nameOf(proof->kind)},
          {"target", proof->target},
          {"runtime", runtimeJson(proof->runtime)},
          {"partition", partitionJson(proof->partition)},
          {"obstacle", proof->obstacle},
          {"software_metrics", proof->onSoftware ? metricsJson(proof->onSoftware->figures) : Json()},
          {"tokens_per_second", orNull(proof->tokensPerSecond)}};
}

Json islandJson(const Island& island) {
  const auto nodeJson = [](const Island::Node& node) -> Json {
    return {{"name", node.name}, {"op", node.op}, {"cause", nameOf(node.reason.cause)}};
  };
  const Float32Reason& reason = island.leader().reason;
  return {
      {"cause", nameOf(reason.cause)}, {"reason", reason.text}, {"nodes", listOf(island.nodes, nodeJson)}};
}

Json shapeJson(const Verdict::ShapeRun& run) {
  return {{"name", run.name}, {"sqnr_db", run.sqnrDb}};
}

Json verdictJson(const Verdict& verdict) {
  Json json{{"size_bytes", verdict.bytes},
            {"compression", static_cast<double>(verdict.floatBytes) / static_cast<double>(verdict.bytes)}};
  json["verdict"] = {
      {"outcome", nameOf(verdict.outcome())},
      {"summary", describe(verdict)},
      {"not_run", verdict.notRun},
      {"float_latency_ms", verdict.latency ? Json(verdict.latency->floatMilliseconds) : Json()},
      {"latency_ms", verdict.latency ? Json(verdict.latency->milliseconds()) : Json()},
      {"latency_ratio", orNull(verdict.latencyRatio())},
      {"float_load_ms", verdict.latency ? Json(verdict.latency->floatLoadMilliseconds) : Json()},
      {"load_ms", verdict.latency ? Json(verdict.latency->loadMilliseconds) : Json()},
      {"memory_bytes", verdict.memoryBytes ? Json(*verdict.memoryBytes) : Json()},
      {"prompt_latency_ratio", verdict.promptLatency ? Json(verdict.promptLatency->ratio.value) : Json()},
      {"runtime_operators", verdict.runtimeOperators},
      {"least_runtime", verdict.leastRuntime.empty() ? Json() : Json(verdict.leastRuntime)},
      {"other_shapes", listOf(verdict.otherShapes, shapeJson)},
      {"runtime", runtimeJson(verdict.runtime)},
      {"partition", partitionJson(verdict.partition)},
      {"proof", proofJson(verdict.proof)},
      {"layout_proof", proofJson(verdict.layoutProof)},
      {"float16_products", verdict.products.float16},
      {"emulates_float16", verdict.emulatesFloat16},
      {"through_cache", nullptr},
      {"kernels", nullptr}};
  if (const auto& cached = verdict.cached) {
    json["verdict"]["through_cache"] = {{"metrics", metricsJson(cached->stepped.figures)},
                                        {"one_pass_metrics", metricsJson(cached->whole.figures)}};
  }
  if (const auto& kernels = verdict.kernels) {
    json["verdict"]["kernels"] = {
        {"integer", kernels->integer}, {"packed", kernels->packed}, {"float", kernels->floating}};
  }
  return json;
}

Json adviceJson(const Report& report) {
  return listOf(report.advice, [&](const Advice& advice) -> Json {
    return {
        {"kind", advice.kind},
        {"layers", listOf(advice.layers, [&](size_t layer) { return report.model->layers[layer].id.name; })},
        {"message", advice.message},
        {"remedy", advice.remedy}};
  });
}

Json pointJson(const FrontierPoint& point) {
  return {{"label", point.label},
          {"origin", point.origin == FrontierPoint::Origin::Uniform ? "uniform" : "searched"},
          {"size_bytes", point.bytes},
          {"sqnr_db", point.sqnrDb()},
          {"metrics", metricsJson(point.figures)},
          {"measured", point.measured}};
}

Json quantizedLayerJson(const QuantizedLayer& layer) {
  return {{"name", layer.name},
          {"node", layer.node},
          {"op", layer.op},
          {"format", layer.format},
          {"bits", layer.bits},
          {"shape", layer.shape},
          {"size_bytes", layer.bytes},
          {"granularity", layer.granularity},
          {"scale_count", layer.scaleCount},
          {"least_scale", layer.scaleCount > 0 ? Json(layer.scales.low) : Json()},
          {"greatest_scale", layer.scaleCount > 0 ? Json(layer.scales.high) : Json()},
          {"zero_points", layer.hasZeroPoints},
          {"activations", layer.activations}};
}

Json explanationJson(const Model& model, const Explanation& explanation) {
  const auto pointJson = [&](const ErrorPath::Point& point) -> Json {
    return {{"tensor", point.tensor},
            {"op", point.op},
            {"layer", point.layer ? Json(model.layers[*point.layer].id.name) : Json()},
            {"sqnr_db", point.error.sqnrDb()}};
  };
  const auto sampleJson = [](const Answers& sample) -> Json {
    return {{"index", sample.index},
            {"name", sample.name},
            {"context", sample.context},
            {"metric", sample.figure.metric->name},
            {"value", sample.figure.value},
            {"flipped", sample.flipped},
            {"float_answer", sample.expected.lines},
            {"answer", sample.actual.lines}};
  };
  return {{"error_path", listOf(explanation.path.points, pointJson)},
          {"error_path_sample_count", explanation.path.sampleCount},
          {"worst_samples", listOf(explanation.samples, sampleJson)}};
}

void addTimes(Json& layers, const LayerTimes& times) {
  for (size_t i = 0; i < layers.size(); ++i) {
    layers[i].update({{"float_time_ms", times.before[i].milliseconds},
                      {"float_kernel", times.before[i].kernel},
                      {"time_ms", times.after[i].milliseconds},
                      {"kernel", times.after[i].kernel}});
  }
}

Json settingsJson(const Report& report) {
  Json json{{"model", modelJson(*report.model)},
            {"target", report.plan.target},
            {"sample_count", report.data.evaluation->count()},
            {"calibration_sample_count", report.data.calibration->count()},
            {"synthetic", report.data.evaluation->synthetic},
            {"preprocessing", report.data.evaluation->preprocessing}};
  json.update(warningsJson(report.warnings));
  return json;
}

}  // namespace

std::string inspectionJson(const Inspection& inspection) {
  Json layers = Json::array();
  for (size_t i = 0; i < inspection.reviews.size(); ++i) {
    const Layer& layer = inspection.model->layers[i];
    const LayerReview& review = inspection.reviews[i];
    Json json = layerJson(layer);
    json.update({{"nodes", layer.nodes},
                 {"quantizable", review.quantizable},
                 {"reason", review.reason},
                 {"diagnosis", review.diagnosis},
                 {"channel_axis", orNull(layer.channelAxis)}});
    json["suggestion"] = suggestionJson(review.suggestion);
    json["stats"] = statisticsJson(review.statistics);
    if (i < inspection.activations.size() && inspection.activations[i]) {
      const InputActivations& input = *inspection.activations[i];
      json["input"] = {{"tensor", input.tensor},
                       {"sample_count", input.sampleCount},
                       {"stats", statisticsJson(input.statistics)}};
    }
    layers.push_back(std::move(json));
  }
  for (const OutlierMap::Row& row : mapActivationOutliers(inspection.activations).rows)
    layers[row.layer]["input"]["widest_channel"] = row.widest();
  Json json{{"model", modelJson(*inspection.model)}, {"preprocessing", inspection.preprocessing}};
  json.update(warningsJson(inspection.warnings));
  json["layers"] = std::move(layers);
  json["quantized_layers"] = listOf(inspection.quantized, quantizedLayerJson);
  return textOf(std::move(json));
}

std::string outcomeJson(const Outcome& outcome) {
  const Report& report = outcome.report;
  Json json = settingsJson(report);
  json.update({{"failures", messagesOf(outcome.failures)},
               {"float_size_bytes", report.model->fileBytes},
               {"predicted_size_bytes", report.estimate.fileBytes},
               {"bits_per_weight", report.estimate.bitsPerWeight},
               {"opset", report.estimate.opset},
               {"precision", nameOf(report.plan.precision)},
               {"islands", listOf(report.estimate.islands, islandJson)}});
  if (report.verdict()) {
    json["files"] = pathsJson(outcome.files);
    json.update(verdictJson(*report.verdict()));
  }
  if (const auto& companions = outcome.companions)
    json.update({{"copied", pathsJson(companions->copied)}, {"left_out", pathsJson(companions->leftOut)}});
  if (const Quality* quality = report.quality())
    json.update({{"measured_sample_count", quality->sampleCount}, {"held_out", quality->heldOut}});
  json.update(judgementJson(report.quality(), report.metrics()));
  json["outputs"] = outputsJson(report.previewed(), report.verdict());
  if (const auto& shares = report.errorShares) {
    json.update({{"weights_sqnr_db", shares->weightsSqnrDb},
                 {"activations_sqnr_db", shares->activationsSqnrDb},
                 {"shares_sample_count", shares->sampleCount}});
  }
  if (report.previewed()) json["preview_sample_count"] = report.previewed()->sampleCount;
  if (const auto& tuned = outcome.tuned) {
    json.update({{"met", tuned->met},
                 {"summary", tuned->summary},
                 {"best", pointJson(tuned->best)},
                 {"frontier", listOf(tuned->frontier, pointJson)}});
  }
  for (const GoalCheck::Part& part : report.goal().parts)
    json["goal"][std::string(part.limit.metric->name)] = {{"limit", part.limit.value},
                                                          {"standing", nameOf(part.standing)}};
  const auto linesOf = [](const Answer& answer) {
    return answer.text ? std::vector{*answer.text} : answer.lines;
  };
  for (const Answers& tried : outcome.tried)
    json["tried"].push_back({{"name", tried.name},
                             {"flipped", tried.flipped},
                             {"float_answer", linesOf(tried.expected)},
                             {"answer", linesOf(tried.actual)}});
  json["advice"] = adviceJson(report);
  json["layers"] = listOf(report.rows(), rowJson);
  if (const auto& explanation = report.explanation) {
    json.update(explanationJson(*report.model, *explanation));
    if (explanation->times) addTimes(json["layers"], *explanation->times);
  }
  return textOf(std::move(json));
}

std::string batchJson(std::span<const BatchEntry> entries, const Written* written) {
  Json models = Json::array();
  Json failed = Json::array();
  for (const BatchEntry& entry : entries) {
    Json json{{"path", entry.model.string()}, {"status", static_cast<int>(entry.status)}};
    json.update(entry.json.empty() ? Json{{"error", entry.error}} : Json::parse(entry.json));
    models.push_back(std::move(json));
    if (entry.status != Status::Done) failed.push_back(entry.model.string());
  }
  Json json{{"failed", failed}};
  if (written) json["metrics"] = metricsJson(written->figures);
  json["models"] = std::move(models);
  return textOf(std::move(json));
}

std::string sensitivityJson(const Report& report) {
  const Sensitivity& sensitivity = *report.findings.sensitivity;
  Json json = settingsJson(report);
  json.update({{"sample_count", sensitivity.sampleCount},
               {"mode", sensitivity.mode == SensitivityMode::Alone ? "alone" : "spared"},
               {"predicted", sensitivity.predictedBy != nullptr},
               {"operators_without_gradient", sensitivity.obstacles},
               {"plan_sqnr_db", sensitivity.plan.sqnrDb},
               {"metric", sensitivity.plan.steady.metric->name},
               {"plan_value", sensitivity.plan.steady.value}});
  json["layers"] = listOf(sensitivity.layers, [&](const LayerSensitivity& measured) {
    Json layer = layerJson(report.model->layers[measured.layer]);
    layer.update(schemeJson(measured.scheme));
    layer.update(
        {{"output_sqnr_db", measured.whole.sqnrDb},
         {"value", measured.whole.steady.value},
         {"reached", measured.reached},
         {"weights_sqnr_db", measured.weights ? Json(measured.weights->sqnrDb) : Json()},
         {"activations_sqnr_db", measured.activations ? Json(measured.activations->sqnrDb) : Json()}});
    layer["suggestion"] = suggestionJson(report.reviews[measured.layer].suggestion);
    return layer;
  });
  return textOf(std::move(json));
}

std::string comparisonJson(const FileComparison& comparison) {
  const auto& [workspace, changed, verdict, figures, layers, explanation, warnings, failures] = comparison;
  const Model& original = workspace.model();
  const Samples& samples = *workspace.data().evaluation;
  Json json{{"model", modelJson(original)},     {"quantized_model", modelJson(changed)},
            {"sample_count", samples.count()},  {"synthetic", samples.synthetic},
            {"failures", messagesOf(failures)}, {"float_size_bytes", verdict.floatBytes}};
  json["preprocessing"] = samples.preprocessing;
  json.update(warningsJson(warnings));
  json.update(verdictJson(verdict));
  json.update(judgementJson(verdict.quality(), figures));
  json["outputs"] = outputsJson(nullptr, &verdict);
  json["quantized_layers"] = listOf(layers, quantizedLayerJson);
  if (explanation) {
    json.update(explanationJson(original, *explanation));
    const std::vector<double> decibels = sqnrAfterEach(layers, original, explanation->path);
    for (size_t i = 0; i < decibels.size(); ++i) json["quantized_layers"][i]["sqnr_after_db"] = decibels[i];
  }
  return textOf(std::move(json));
}

}  // namespace quantscope::cli
