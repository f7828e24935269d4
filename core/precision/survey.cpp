#include "core/precision/survey.h"

#include <cmath>

#include "core/formats/convert.h"
#include "core/gradient/branches.h"
#include "core/grids/grid.h"
#include "core/model/weight_uses.h"
#include "core/runtime/remembered.h"

namespace quantscope {
namespace {

constexpr Budget kSurveyed{.samples = 256, .tokens = 32'768};  // as for thorough gradients

struct Extent {
  float peak = 0;
  int64_t size = 0;
  int64_t width = 1;  // of the last axis
};
using Extents = std::unordered_map<std::string, Extent>;

// No score exceeds the head's size times the largest query and key, and it is scaled by that size's root.
double largestScore(const onnx::NodeProto& attention, const Extents& extents) {
  const auto query = extents.find(attention.input(0));
  if (query == extents.end()) return 0;
  const auto own = hasInput(attention, 1) ? extents.find(attention.input(1)) : extents.end();
  const Extent& key = own == extents.end() ? query->second : own->second;
  const int64_t packedHeads = hasInput(attention, 1) ? 0 : 2 * intAttribute(attention, "kv_num_heads", 0);
  const int64_t heads = std::max<int64_t>(1, intAttribute(attention, "num_heads", 1) + packedHeads);
  return std::sqrt(static_cast<double>(query->second.width) / static_cast<double>(heads)) *
         query->second.peak * key.peak;
}

double innerSumOf(const onnx::NodeProto& node, const Extent& result, const Extents& extents) {
  const double peak = result.peak;
  if (isOp(node, "AveragePool"))
    return peak * static_cast<double>(elementCount(intsAttribute(node, "kernel_shape")));
  if (isOp(node, "ReduceL2")) return peak * peak;
  if (takesLogOfSum(node)) return std::exp(peak);
  if (isAnyOp(node, {"Softmax", "LogSoftmax"})) return static_cast<double>(result.width);
  if (node.op_type() == "MultiHeadAttention" || node.op_type() == "GroupQueryAttention")
    return largestScore(node, extents);
  const auto input = takesMeans(node) ? extents.find(node.input(0)) : extents.end();
  return input == extents.end()
             ? 0
             : peak * static_cast<double>(input->second.size) / static_cast<double>(result.size);
}

void observeRanges(Survey& survey, const FloatGraph& graph, const Variant& variant, const Subset& subset,
                   const Runner& runner, const Progress& progress) {
  std::vector<Extents> seen(subset.count());
  Observer observer;
  observer.onTap = [&](int64_t place, const std::string& name, const Tensor& tensor) {
    if (tensor.type() == ElementType::Float32 && tensor.size() > 0)
      seen[place][name] = {peakOf(tensor.floats()), tensor.size(),
                           tensor.shape().empty() ? 1 : tensor.shape().back()};
  };
  observer.merge = [&](int64_t place) {
    const Extents extents = std::exchange(seen[place], {});
    for (const auto& [name, extent] : extents) {
      Survey::Value& value = survey.values[name];
      value.peak = std::max(value.peak, extent.peak);
      const onnx::NodeProto* node = graph.index.producer(name);
      if (!node || node->output(0) != name) continue;
      value.innerSum =
          std::max(value.innerSum, static_cast<float>(std::min(innerSumOf(*node, extent, extents), 1e38)));
      if (graph.multipliesActivations(*node) && extents.contains(node->input(0)))
        value.terms = std::max(value.terms, extents.at(node->input(0)).width);
    }
  };
  runner.run(variant, subset, observer, {"Measuring ranges for float16"}, progress);
}

void priceRounding(Survey& survey, const FloatGraph& graph, const GainMeter& meter, const Judging& judging,
                   const Progress& progress) {
  const auto round = [](const Tensor& value) { return toFloat32(convert(value, ElementType::Float16)); };
  const auto afterWeights = valuesAfterWeights(graph.network, graph.index);
  GainRequest request{judging};
  for (const onnx::NodeProto* node : graph.nodes) {
    const std::string name = node->output().empty() ? "" : node->output(0);
    if (survey.values.contains(name) && afterWeights.contains(name) && !onlyMovesValues(*node) &&
        !isOp(*node, "Cast"))
      request.perturbations.push_back({{.of = name, .beside = name}, fingerprint("float16"), 0, round});
  }
  if (request.perturbations.empty()) return;
  const auto gains = meter.measure(request, progress);
  for (size_t i = 0; i < request.perturbations.size(); ++i)
    survey.values[request.perturbations[i].tap.of].loss = gains->perturbations[i];
}

}  // namespace

float peakOf(std::span<const float> values) {
  if (values.empty()) return 0;
  if (const auto [low, high] = extremes(values); std::isfinite(low) && std::isfinite(high))
    return std::max(-low, high);
  float peak = 0;
  for (const float value : values) peak = std::isfinite(value) ? std::max(peak, std::abs(value)) : peak;
  return peak;
}

Survey surveyValues(const FloatGraph& graph, const PreparedModel& prepared, const Runner& runner,
                    const GainMeter& meter, const Samples& samples, const Judging& judging,
                    const Progress& progress) {
  const Fingerprint key = fingerprint("survey", prepared.variant().identity(), samples.identity,
                                      meter.objectiveOf(judging, progress)->identity());
  if (auto known = recall<Survey>(key)) return std::move(*known);
  std::vector<std::string> taps;
  for (const auto& input : graph.network.proto.graph().input()) {
    if (graph.isFloat32(input.name()) && samples.read(0).contains(input.name())) taps.push_back(input.name());
  }
  for (const onnx::NodeProto* node : graph.nodes)
    std::ranges::copy_if(node->output(), std::back_inserter(taps),
                         [&](const auto& name) { return graph.isFloat32(name); });
  Survey survey;
  const Path whole{prepared.network, Subset::of(samples, Subset::Role::Test, kSurveyed)};
  for (const auto& [network, subset] : pathsTaken(runner, whole, prepared.cuts, progress))
    observeRanges(survey, graph, {network, prepared.cuts, Optimization::Faithful, taps}, subset, runner,
                  progress);
  priceRounding(survey, graph, meter, judging, progress);
  remember(key, survey);
  return survey;
}

}  // namespace quantscope
