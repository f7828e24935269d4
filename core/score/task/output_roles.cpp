#include "core/score/task/output_roles.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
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

// Whether a node's result is made of parts that were computed apart or, behind a sigmoid, scaled apart. Steps
// with a constant, such as a scale for each column, keep the parts.
bool joinsParts(const onnx::NodeProto* node, const GraphIndex& index) {
  bool isScaled = false;
  while (node && !isAnyOp(*node, {"Concat", "ScatterND", "GatherElements", "GatherND"})) {
    if (isOp(*node, "Sigmoid") && isScaled) return true;
    if (!isAnyOp(*node, {"Mul", "Div", "Add", "Sub", "Clip", "Relu", "Pad", "Split"})) return false;
    std::vector<std::string> computed = valuesReadBy(*node);
    std::erase_if(computed, [&](const std::string& value) { return index.constant(value); });
    if (computed.size() != 1) return false;
    isScaled = isScaled || isAnyOp(*node, {"Mul", "Div"});
    node = originOf(computed.front(), index);
  }
  return node != nullptr;
}

// The numbers of rows that the selections before a value keep.
using RowCounts = std::set<int64_t>;
constexpr int64_t kAnyCount = -1;

bool selects(const onnx::NodeProto& node) {
  return isAnyOp(node, {"TopK", "NonMaxSuppression", "NonZero", "Compress"});
}

RowCounts rowsChosenBy(const onnx::NodeProto& node, const Network& network, const GraphIndex& index) {
  if (isOp(node, "TopK")) {
    const onnx::TensorProto* k = hasInput(node, 1) ? index.constant(node.input(1)) : nullptr;
    if (!k) return {intAttribute(node, "k", kAnyCount)};
    const Tensor count = convert(network.sourceOf(*k).read(), ElementType::Int64);
    return {count.size() == 1 ? count.values<int64_t>()[0] : kAnyCount};
  }
  bool chooses = selects(node);
  for (const auto& attribute : node.attribute()) {
    forEachGraph(attribute.g(), [&](const onnx::GraphProto& body) {
      chooses = chooses || std::ranges::any_of(body.node(), selects);
    });
  }
  return chooses ? RowCounts{kAnyCount} : RowCounts();
}

// The values that depend on a selection among computed ones. Arithmetic on shapes is none.
std::unordered_map<std::string, RowCounts> selectedValues(const Network& network, const GraphIndex& index) {
  const onnx::GraphProto& graph = network.proto.graph();
  std::unordered_set<std::string> computed;
  std::unordered_map<std::string, RowCounts> selected;
  for (const auto& input : graph.input()) {
    if (isFloat(static_cast<ElementType>(input.type().tensor_type().elem_type())))
      computed.insert(input.name());
  }
  for (const auto& node : graph.node()) {
    if (isAnyOp(node, {"Shape", "Size"})) continue;
    const std::vector<std::string> read = valuesReadBy(node);
    const auto isComputed = [&](const std::string& value) { return computed.contains(value); };
    if (std::ranges::none_of(read, isComputed) && !traitsOf(node).isProduct()) continue;
    computed.insert(node.output().begin(), node.output().end());
    // A router's experts put the rows that they were given back in their places.
    if (isAnyOp(node, {"Scatter", "ScatterElements", "ScatterND"}) && hasInput(node, 1) &&
        selected.contains(node.input(1)) && !selected.contains(node.input(0)))
      continue;
    RowCounts counts = rowsChosenBy(node, network, index);
    for (const std::string& value : read) {
      if (const auto found = selected.find(value); found != selected.end())
        counts.insert(found->second.begin(), found->second.end());
    }
    if (counts.empty()) continue;
    for (const std::string& output : node.output()) selected[output] = counts;
  }
  return selected;
}

// A router's choice steers an output too, but what its k experts give is summed, and leaves no axis of k
// rows.
bool holdsChosenRows(const Tensor& output, const RowCounts& counts) {
  return counts.contains(kAnyCount) ||
         std::ranges::any_of(output.shape(), [&](int64_t size) { return size > 1 && counts.contains(size); });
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

std::vector<OutputRole> findOutputRoles(const Model& model, std::span<const Tensor> outputs) {
  const GraphIndex index(*model.network);
  const auto selected = selectedValues(*model.network, index);
  std::vector<OutputRole> roles;
  size_t exposed = model.outputs.size();
  for (const Port& output : model.outputs) {
    OutputRole& role = roles.emplace_back();
    role.isState = isState(output, model);
    const auto chosen = selected.find(output.name);
    role.isSelection = chosen != selected.end() &&
                       (outputs.empty() || holdsChosenRows(outputs[roles.size() - 1], chosen->second));
    const bool counts = output.type == ElementType::Int64 || output.type == ElementType::Int32;
    role.isChoice = output.type == ElementType::String || output.type == ElementType::Bool ||
                    (counts && chosen != selected.end());
    const onnx::NodeProto* origin = originOf(output.name, index);
    if (const onnx::NodeProto* chooser = chooserOf(output.name, index)) {
      role.isChoice = true;
      role.scores = exposed++;
      role.classAxis = intAttribute(*chooser, "axis", chooser->op_type().starts_with("Arg") ? 0 : -1);
      origin = originOf(chooser->input(0), index);
    }
    if (!origin) continue;
    role.isSigmoid = isOp(*origin, "Sigmoid");
    role.isLogSoftmax = isOp(*origin, "LogSoftmax");
    role.isNormalized = traitsOf(*origin).normalizes || isOp(*origin, "LpNormalization");
    role.isJoined = !role.isState && joinsParts(origin, index);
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
