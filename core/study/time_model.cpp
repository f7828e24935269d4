#include "core/study/time_model.h"

#include <numeric>
#include <set>

#include "core/data/input_roles.h"

namespace quantscope {
namespace {

// The layer that each node on integers belongs to, by the node's first output.
std::unordered_map<std::string, size_t> ownersOfNodes(const Encoding& encoding) {
  const PreparedModel& model = *encoding.prepared;
  std::unordered_map<std::string, size_t> owners;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    for (const Product& product : model.layers[i].products)
      owners[product.node->output(0)] = owners[product.result()] = i;
  }
  for (const onnx::NodeProto& node : model.network->proto.graph().node()) {
    if (node.output().empty() || owners.contains(node.output(0)) || !encoding.nodes.contains(node.output(0)))
      continue;
    for (const std::string& input : node.input()) {
      if (!encoding.sourcePairs.contains(input) || !owners.contains(input)) continue;
      const size_t owner = owners.at(input);
      owners[node.output(0)] = owners[model.afterClamp(node.output(0))] = owner;
    }
  }
  return owners;
}

TimeModel::Conversion conversionAt(const QdqPair& qdq, const Encoding& encoding,
                                   const std::unordered_map<std::string, size_t>& owners) {
  const GraphIndex& index = encoding.prepared->index;
  TimeModel::Conversion conversion{.meetsFloat = !qdq.atSource || index.isOutput(qdq.value)};
  if (qdq.atSource && owners.contains(qdq.value)) conversion.layers.push_back(owners.at(qdq.value));
  for (const auto& [node, input] : index.uses(qdq.value)) {
    if (node->output().empty() || isOp(*node, "Shape")) continue;
    const auto reader = encoding.nodes.find(node->output(0));
    const bool readsPair = reader != encoding.nodes.end() && input < std::ssize(reader->second.reads) &&
                           reader->second.reads[input].get() == &qdq && owners.contains(node->output(0));
    if (readsPair) conversion.layers.push_back(owners.at(node->output(0)));
    conversion.meetsFloat |= !readsPair;
  }
  return conversion;
}

}  // namespace

TimeModel::TimeModel(const CostModel& costs, const Model& model, const PreparedModel& prepared,
                     const Gains& gains)
    : costs_(&costs),
      work_(prepared.layers.size()),
      otherMultiplications_(gains.otherMultiplications),
      conversionsAt_(work_.size()) {
  for (size_t i = 0; i < work_.size(); ++i) {
    const PreparedLayer& layer = prepared.layers[i];
    if (layer.products.empty()) {
      work_[i].channels = 0;
      continue;
    }
    const Product& product = layer.products.front();
    work_[i] = {
        .rows = std::max(1.0, gains.layers[i].multiplications / static_cast<double>(layer.layout.size())),
        .inputs = gains.layers[i].inputs,
        .channels = layer.layout.channels,
        .width = layer.layout.outer * layer.layout.inner,
        .taps = product.taps,
        .groups = product.isConvolution() ? product.groups : 1,
        .convolves = product.isConvolution()};
  }
  if (!findRole(model.inputs, Role::Cache) || work_.empty()) return;
  tokens_ = std::max(1.0, std::ranges::max(work_, {}, &Workload::weights).rows);
}

void TimeModel::addConversions(const Encoding& encoding, const Calibration& calibration, int64_t samples) {
  const auto sizeOf = [&](const std::string& value) {
    const auto seen = calibration.values.find(value);
    return seen == calibration.values.end()
               ? 0
               : static_cast<double>(seen->second.distribution.finiteCount()) / static_cast<double>(samples);
  };
  for (size_t i = 0; i < work_.size(); ++i) {
    Workload& work = work_[i];
    if (work.inputs > 0 || work.channels == 0) continue;
    work.rows = 0;
    for (const Product& product : encoding.prepared->layers[i].products) {
      work.inputs += sizeOf(product.input());
      work.rows += work.convolves ? sizeOf(product.result()) / static_cast<double>(work.channels)
                                  : sizeOf(product.input()) / static_cast<double>(work.width);
    }
    work.rows = std::max(work.rows, 1.0);
  }

  const auto owners = ownersOfNodes(encoding);
  for (const auto& qdq : encoding.pairs) {
    Conversion conversion = conversionAt(*qdq, encoding, owners);
    const bool isFeatureMap =
        std::ranges::any_of(conversion.layers, [&](size_t i) { return work_[i].convolves; });
    conversion.time = sizeOf(qdq->value) * costs_->conversionTime(isFeatureMap) / tokens_;
    for (const size_t layer : conversion.layers) conversionsAt_[layer].push_back(conversions_.size());
    conversions_.push_back(std::move(conversion));
  }
}

double TimeModel::timeOf(size_t layer, Kernel kernel) const {
  Workload work = work_[layer];
  if (work.channels == 0) return 0;
  work.rows /= tokens_;
  work.inputs /= tokens_;
  return costs_->timeOf(kernel, work) + CostModel::fixedTime(0, work.inputs + work.results());
}

double TimeModel::timeAround(std::span<const size_t> layers, const Settings& settings) const {
  double time = 0;
  std::set<size_t> touched;
  for (const size_t layer : layers) {
    time += timeOf(layer, settings[layer].kernel);
    touched.insert(conversionsAt_[layer].begin(), conversionsAt_[layer].end());
  }
  for (const size_t place : touched) {
    const Conversion& conversion = conversions_[place];
    const auto onIntegers =
        std::ranges::count_if(conversion.layers, [&](size_t i) { return settings[i].scheme.isCalibrated(); });
    if (onIntegers > 0 && (conversion.meetsFloat || onIntegers < std::ssize(conversion.layers)))
      time += conversion.time;
  }
  return time;
}

double TimeModel::timeOf(const Settings& settings) const {
  std::vector<size_t> all(work_.size());
  std::iota(all.begin(), all.end(), 0);
  return timeAround(all, settings) + CostModel::fixedTime(otherMultiplications_ / tokens_, 0);
}

double TimeModel::ratioToFloat(const Settings& settings) const {
  const double floatTime = timeOf(Settings(settings.size()));
  return floatTime > 0 ? timeOf(settings) / floatTime : 1;
}

}  // namespace quantscope
