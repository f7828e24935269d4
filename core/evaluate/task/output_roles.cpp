#include "core/evaluate/task/output_roles.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/model/graph.h"

namespace quantscope {
namespace {

// The node that makes the values which `value` only carries on. Null for an input or a constant.
const onnx::NodeProto* originOf(std::string value, const GraphIndex& index) {
  while (const onnx::NodeProto* node = index.producer(value)) {
    // A table of class names is looked up by the choice.
    const bool looksUp = computesBy(*node, Arithmetic::Lookup) || node->op_type() == "ArrayFeatureExtractor";
    const bool carries = traitsOf(*node).rearranges || node->op_type() == "ZipMap" ||
                         node->op_type() == "LabelEncoder" ||
                         isAnyOp(*node, {"Cast", "QuantizeLinear", "DequantizeLinear", "Resize"});
    if (!hasInput(*node, 0) || (!carries && !looksUp)) return node;
    value = node->input(looksUp && !index.producer(node->input(0)) && hasInput(*node, 1) ? 1 : 0);
    if (const onnx::NodeProto* source = index.producer(value); source && isOp(*source, "TopK"))
      return value == source->output(0) ? nullptr : source;
  }
  return nullptr;
}

// The node that makes an output's choices out of the scores in its first input; null if there is none.
const onnx::NodeProto* chooserOf(const std::string& output, const GraphIndex& index) {
  const onnx::NodeProto* node = originOf(output, index);
  if (!node || !hasInput(*node, 0) || !index.producer(node->input(0))) return nullptr;
  const bool ranks = isOp(*node, "TopK") && node->output(0) != output;
  const bool thresholds = isAnyOp(*node, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"});
  return ranks || thresholds || isAnyOp(*node, {"ArgMax", "ArgMin"}) ? node : nullptr;
}

// The values that depend on a selection among computed ones. Arithmetic on shapes is none.
std::unordered_set<std::string> selectedValues(const onnx::GraphProto& graph) {
  const auto selects = [](const onnx::NodeProto& node) {
    return isAnyOp(node, {"TopK", "NonMaxSuppression", "NonZero", "Compress"});
  };
  std::unordered_set<std::string> computed;
  std::unordered_set<std::string> selected;
  for (const auto& input : graph.input()) {
    if (isFloat(static_cast<ElementType>(input.type().tensor_type().elem_type())))
      computed.insert(input.name());
  }
  for (const auto& node : graph.node()) {
    if (isAnyOp(node, {"Shape", "Size"})) continue;
    const std::vector<std::string> read = valuesReadBy(node);
    const auto readsFrom = [&](const auto& values) {
      return std::ranges::any_of(read, [&](const std::string& value) { return values.contains(value); });
    };
    if (!readsFrom(computed) && !traitsOf(node).isProduct()) continue;
    computed.insert(node.output().begin(), node.output().end());
    bool chooses = selects(node) || readsFrom(selected);
    for (const auto& attribute : node.attribute()) {
      forEachGraph(attribute.g(), [&](const onnx::GraphProto& body) {
        chooses = chooses || std::ranges::any_of(body.node(), selects);
      });
    }
    if (chooses) selected.insert(node.output().begin(), node.output().end());
  }
  return selected;
}

// "h0", "hn" and "h_out" all give "h".
std::string stemOf(std::string_view name) {
  std::string stem;
  const std::string lower = lowercase(name);
  for (const std::string_view word : split(lower, "_.:/- 0123456789")) {
    if (!isNamed(word, "in out input output new old next prev init initial final n")) stem += word;
  }
  if (stem.size() > 1 && stem.back() == 'n') stem.pop_back();
  return stem;
}

bool isState(const Port& output, const Model& model) {
  const std::string name = lowercase(output.name);
  if (name.starts_with("present") || name.starts_with("past") || mentions(name, "cache")) return true;
  const std::string stem = stemOf(name);
  return model.inputs.size() > 1 && !stem.empty() &&
         std::ranges::any_of(model.inputs, [&](const Port& input) {
           return input.type == output.type && stemOf(input.name) == stem;
         });
}

}  // namespace

std::vector<OutputRole> findOutputRoles(const Model& model) {
  const GraphIndex index(*model.network);
  const std::unordered_set<std::string> selected = selectedValues(model.network->proto.graph());
  std::vector<OutputRole> roles;
  size_t exposed = model.outputs.size();
  for (const Port& output : model.outputs) {
    OutputRole& role = roles.emplace_back();
    role.isState = isState(output, model);
    role.isSelection = selected.contains(output.name);
    const bool counts = output.type == ElementType::Int64 || output.type == ElementType::Int32;
    role.isChoice = output.type == ElementType::String || output.type == ElementType::Bool ||
                    (counts && role.isSelection);
    const onnx::NodeProto* origin = originOf(output.name, index);
    if (const onnx::NodeProto* chooser = chooserOf(output.name, index)) {
      role.isChoice = true;
      role.scores = exposed++;
      role.classAxis = intAttribute(*chooser, "axis", chooser->op_type().starts_with("Arg") ? 0 : -1);
      origin = originOf(chooser->input(0), index);
    }
    if (!origin) continue;
    role.isSigmoid = isOp(*origin, "Sigmoid");
    role.isNormalized = traitsOf(*origin).normalizes || isOp(*origin, "LpNormalization");
    role.isJoined = !role.isState && isAnyOp(*origin, {"Concat", "ScatterND", "GatherElements", "GatherND"});
  }
  return roles;
}

std::shared_ptr<const Network> withScoresExposed(const Network& network) {
  const GraphIndex index(network);
  std::shared_ptr<Network> exposed;
  for (const auto& output : network.proto.graph().output()) {
    const onnx::NodeProto* chooser = chooserOf(output.name(), index);
    if (!chooser) continue;
    if (!exposed) exposed = std::make_shared<Network>(network);
    // Through a node of its own, since the scores may be an output already.
    onnx::GraphProto& graph = *exposed->proto.mutable_graph();
    const std::string name = output.name() + "/scores_behind";
    *graph.add_node() = makeNode("Identity", {chooser->input(0)}, name);
    graph.add_output()->set_name(name);
  }
  return exposed;
}

}  // namespace quantscope
