#include "core/model/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/model/constant_views.h"
#include "core/model/layer_titles.h"
#include "core/model/scopes.h"
#include "core/model/weight_uses.h"

namespace quantscope {
namespace {

using Use = GraphIndex::Use;
using Positions = std::unordered_map<const onnx::NodeProto*, int64_t>;

constexpr int kAnyInput = -1;

struct Reason {
  std::vector<std::string_view> ops;
  int input;
  std::string_view text;
};

// The first row that matches counts.
const Reason kReasons[] = {
    {{"QuantizeLinear"}, 0, "It is already quantized by a QuantizeLinear node."},
    {{"QuantizeLinear", "DequantizeLinear", "QLinearConv", "QLinearMatMul"},
     kAnyInput,
     "It is the scale of a part that is already quantized."},
    {{"Add", "Sub", "Sum"}, kAnyInput, "It is a bias, an offset or a mask."},
    {{"Mul", "Div", "PRelu"}, kAnyInput, "It is a scale factor."},
    {{"Where"}, kAnyInput, "It is a mask or a fill value."},
    {{"Resize", "Upsample"}, kAnyInput, "It sets the size of a resized tensor."},
    {{"Clip", "Min", "Max"}, kAnyInput, "It is a bound."},
};

std::string reasonFor(const Use& use) {
  const onnx::NodeProto& node = *use.node;
  if (!node.domain().empty()) {
    return fmt::format("It is an operand of the custom operator {}.{}.", printable(node.domain()),
                       printable(node.op_type()));
  }
  const OperatorTraits& traits = traitsOf(node);
  if (use.input == traits.biasInput) return "It is a bias.";
  if (traits.arithmetic == Arithmetic::Recurrence) return "It is a state or a peephole of a recurrent layer.";
  if (traits.arithmetic == Arithmetic::Lookup && use.input == 0)
    return "It is a list of single values, with no rows to scale.";
  if (traits.normalizes) return "It is a normalization parameter.";
  for (const Reason& reason : kReasons) {
    if ((reason.input == kAnyInput || reason.input == use.input) &&
        std::ranges::find(reason.ops, node.op_type()) != reason.ops.end()) {
      return std::string(reason.text);
    }
  }
  return fmt::format("It is an operand of {}, not the weight of a product.", printable(node.op_type()));
}

void numberNodes(const onnx::GraphProto& graph, Positions& positions) {
  for (const auto& node : graph.node()) {
    positions.emplace(&node, std::ssize(positions));
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) numberNodes(attribute.g(), positions);
      for (const auto& nested : attribute.graphs()) numberNodes(nested, positions);
    }
  }
}

// The nodes that compute with a value, seen through those that only rearrange it.
std::vector<Use> computingUses(const std::string& value, const GraphIndex& index,
                               const ConstantViews& views) {
  std::vector<Use> found;
  std::vector<const std::string*> pending = {&value};
  std::unordered_set<const onnx::NodeProto*> passed;
  while (!pending.empty()) {
    const std::string& next = *pending.back();
    pending.pop_back();
    for (const Use& use : index.uses(next)) {
      const ConstantView* view = use.node->output_size() > 0 ? views.find(use.node->output(0)) : nullptr;
      if (!view || (view->isComputed && std::ranges::count(view->inputs, next) == 0)) {
        found.push_back(use);
      } else if (view->isFloat && passed.insert(use.node).second) {
        for (const std::string& output : use.node->output()) pending.push_back(&output);
      }
    }
  }
  return found;
}

std::string nameOf(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

void describeUses(Layer& layer, const std::vector<Use>& uses, const GraphIndex& index) {
  for (size_t i = 0; i < uses.size(); ++i) {
    if (i == 0 || uses[i].node != uses[i - 1].node) layer.nodes.push_back(nameOf(*uses[i].node));
  }
  if (!uses.empty()) {
    layer.op = uses.front().node->op_type();
    layer.title = moduleOf(*uses.front().node);
  }
  if (layer.quantizable) return;
  layer.layout = {1, 1, layer.source.size()};
  if (layer.source.size() == 0) {
    layer.reason = "It is empty.";
  } else if (!index.constant(layer.value)) {
    layer.reason = "It is the default of an input, which a caller may replace.";
  } else if (!uses.empty()) {
    layer.reason = reasonFor(uses.front());
  } else {
    layer.reason = index.isOutput(layer.value) ? "It is an output, and no node computes with it."
                                               : "No node computes with it.";
  }
}

}  // namespace

std::vector<Layer> listLayers(const Network& network,
                              const std::unordered_map<std::string, LayerId>& origins) {
  const GraphIndex index(network);
  const ConstantViews views(network, index);
  const auto weights = findWeights(network, index);
  Positions positions;
  numberNodes(network.proto.graph(), positions);
  const auto placeOf = [&](const Use& use) { return std::pair(positions.at(use.node), use.input); };

  std::multimap<std::pair<int64_t, int>, Layer> ordered;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) {
      if (!isFloat(static_cast<ElementType>(tensor.data_type()))) continue;
      Layer layer{
          .id = origins.at(tensor.name()), .value = tensor.name(), .source = network.sourceOf(tensor)};
      std::vector<Use> uses;
      if (const auto weight = weights.find(tensor.name()); weight != weights.end()) {
        layer.quantizable = true;
        layer.computed = weight->second.computed;
        layer.channelAxis = weight->second.channelAxis;
        layer.layout = weight->second.layout;
        for (const WeightUse& use : weight->second.uses) uses.push_back({use.node, use.input});
      } else {
        uses = computingUses(tensor.name(), index, views);
        std::ranges::sort(uses, {}, placeOf);
      }
      describeUses(layer, uses, index);
      ordered.emplace(
          uses.empty() ? std::pair(std::numeric_limits<int64_t>::max(), 0) : placeOf(uses.front()),
          std::move(layer));
    }
  });
  std::vector<Layer> layers;
  layers.reserve(ordered.size());
  for (auto& entry : ordered) layers.push_back(std::move(entry.second));
  assignTitles(layers);
  assignScopes(layers);
  return layers;
}

}  // namespace quantscope
