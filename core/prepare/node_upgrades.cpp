#include "core/prepare/node_upgrades.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

using Integers = std::vector<int64_t>;

const Port& typeOfData(const Upgrade& upgrade) {
  static const Port kUnknown;
  UpgradeContext& context = upgrade.context;
  if (!context.types) context.types = inferValueTypes(context.source);
  const auto found = context.types->find(upgrade.node.input(0));
  return found == context.types->end() ? kUnknown : found->second;
}

std::string addConstant(Upgrade& upgrade, const std::string& purpose, const Tensor& values) {
  std::string& name = upgrade.constants[TensorSource::of(values).identity];
  if (name.empty()) {
    name = upgrade.context.names.take(purpose + "_" + std::to_string(upgrade.graph.initializer_size()));
    onnx::TensorProto& initializer = *upgrade.graph.add_initializer();
    initializer.set_name(name);
    storeInline(initializer, values);
  }
  return name;
}

Tensor listOf(const Integers& values) {
  return Tensor::of(ElementType::Int64, {std::ssize(values)}, values);
}

Tensor listOf(const std::vector<float>& values) {
  return Tensor::of(ElementType::Float32, {std::ssize(values)}, values);
}

std::optional<onnx::AttributeProto> takeAttribute(onnx::NodeProto& node, std::string_view name) {
  auto& attributes = *node.mutable_attribute();
  const auto found =
      std::ranges::find_if(attributes, [&](const auto& other) { return other.name() == name; });
  if (found == attributes.end()) return std::nullopt;
  onnx::AttributeProto taken = *found;
  attributes.erase(found);
  return taken;
}

void setInput(onnx::NodeProto& node, int index, const std::string& value) {
  while (node.input_size() <= index) node.add_input("");
  node.set_input(index, value);
}

void moveIntegersToInput(Upgrade& upgrade, const std::string& name, int input) {
  const Integers values = intsAttribute(upgrade.node, name);
  takeAttribute(upgrade.node, name);
  if (!values.empty()) setInput(upgrade.node, input, addConstant(upgrade, name, listOf(values)));
}

// The new input has the type of the node's data.
void moveFloatToInput(Upgrade& upgrade, const std::string& name, int input) {
  const auto attribute = takeAttribute(upgrade.node, name);
  if (!attribute) return;
  const ElementType type = typeOfData(upgrade).type;
  const Tensor value = Tensor::of<float>(ElementType::Float32, {}, {attribute->f()});
  setInput(upgrade.node, input, addConstant(upgrade, name, isFloat(type) ? convert(value, type) : value));
}

// Sends the node's data through `reshape` first, and gives its result the data's shape again.
void computeInShapeOf(Upgrade& upgrade, onnx::NodeProto reshape) {
  onnx::NodeProto& node = upgrade.node;
  FreshNames& names = upgrade.context.names;
  const std::string result = node.output(0);
  const std::string shape = names.take(result + "_shape");
  upgrade.before.push_back(makeNode("Shape", {node.input(0)}, shape));
  reshape.set_output(0, names.take(result + "_input"));
  node.set_input(0, reshape.output(0));
  node.set_output(0, names.take(result + "_flat"));
  upgrade.before.push_back(std::move(reshape));
  upgrade.after.push_back(makeNode("Reshape", {node.output(0), shape}, result));
  if (upgrade.context.opset >= 14) setIntAttribute(upgrade.after.back(), "allowzero", 1);
}

void refuseScan(Upgrade&) {
  throw Error("Scan lost its batch axis in opset 9");
}

void dropSpatial(Upgrade& upgrade) {
  const auto spatial = takeAttribute(upgrade.node, "spatial");
  if (spatial && spatial->i() == 0) throw Error("BatchNormalization lost spatial=0 in opset 9");
}

void refuseTrainingMode(Upgrade& upgrade) {
  if (upgrade.node.output_size() > 1) throw Error("it is in training mode");
}

// The mask became boolean in opset 10, and inference has no use for it.
void dropMask(Upgrade& upgrade) {
  if (upgrade.node.output_size() < 2) return;
  UpgradeContext& context = upgrade.context;
  const std::string& mask = upgrade.node.output(1);
  if (!context.index.uses(mask).empty() || context.index.isOutput(mask)) throw Error("its mask is used");
  upgrade.node.mutable_output()->RemoveLast();
  context.hasStaleShapes = true;
}

void moveScales(Upgrade& upgrade) {
  const auto scales = takeAttribute(upgrade.node, "scales").value_or(onnx::AttributeProto()).floats();
  setInput(upgrade.node, 1,
           addConstant(upgrade, "scales", listOf(std::vector<float>(scales.begin(), scales.end()))));
}

void moveSliceBounds(Upgrade& upgrade) {
  moveIntegersToInput(upgrade, "starts", 1);
  moveIntegersToInput(upgrade, "ends", 2);
  moveIntegersToInput(upgrade, "axes", 3);
}

void moveK(Upgrade& upgrade) {
  const int64_t k = takeAttribute(upgrade.node, "k").value_or(onnx::AttributeProto()).i();
  setInput(upgrade.node, 1, addConstant(upgrade, "k", listOf(Integers{k})));
}

void moveClipBounds(Upgrade& upgrade) {
  moveFloatToInput(upgrade, "min", 1);
  moveFloatToInput(upgrade, "max", 2);
}

void movePads(Upgrade& upgrade) {
  moveIntegersToInput(upgrade, "pads", 1);
  if (floatAttribute(upgrade.node, "value", 0) == 0) takeAttribute(upgrade.node, "value");
  moveFloatToInput(upgrade, "value", 2);
}

// Opset 11 changed the default sampling grid. Before it, the nearest sample was the one below along
// an axis that grows, and the one above along an axis that shrinks.
void keepSamplingGrid(Upgrade& upgrade) {
  onnx::NodeProto& node = upgrade.node;
  UpgradeContext& context = upgrade.context;
  if (!hasInput(node, 1)) throw Error("it has no scales");
  setInput(node, 2, std::string(node.input(1)));
  node.set_input(1, context.opset >= 13 ? "" : addConstant(upgrade, "roi", listOf(std::vector<float>())));
  setStringAttribute(node, "coordinate_transformation_mode", "asymmetric");
  if (stringAttribute(node, "mode", "nearest") != "nearest") return;
  setStringAttribute(node, "nearest_mode", "floor");

  const onnx::TensorProto* constant = context.index.constant(node.input(2));
  if (!constant) return;
  const Tensor scales = toFloat32(context.source.sourceOf(*constant).read());
  if (std::ranges::none_of(scales.floats(), [](float scale) { return scale < 1; })) return;
  if (std::ranges::any_of(scales.floats(), [](float scale) { return scale > 1; })) {
    std::vector<float> growing;
    std::vector<float> shrinking;
    for (const float scale : scales.floats()) {
      growing.push_back(std::max(scale, 1.0F));
      shrinking.push_back(std::min(scale, 1.0F));
    }
    onnx::NodeProto& first = upgrade.before.emplace_back(node);
    first.clear_name();
    first.set_input(2, addConstant(upgrade, "scales", listOf(growing)));
    first.set_output(0, context.names.take(node.output(0) + "_grown"));
    node.set_input(0, first.output(0));
    node.set_input(2, addConstant(upgrade, "scales", listOf(shrinking)));
  }
  setStringAttribute(node, "nearest_mode", "ceil");
}

void dropEmptyScales(Upgrade& upgrade) {
  if (hasInput(upgrade.node, 3)) upgrade.node.set_input(2, "");
}

// Before opset 13, these operators worked on all axes from `axis` on as one.
void keepSpanningAxes(Upgrade& upgrade) {
  const int64_t axis = intAttribute(upgrade.node, "axis", 1);
  if (axis == -1) return;
  const std::optional<Shape> shape = typeOfData(upgrade).shape;
  setIntAttribute(upgrade.node, "axis", -1);
  if (shape && axis + 1 == std::ssize(*shape)) return;
  onnx::NodeProto flatten = makeNode("Flatten", {upgrade.node.input(0)}, "");
  setIntAttribute(flatten, "axis", axis);
  computeInShapeOf(upgrade, std::move(flatten));
}

void spellOutAxes(Upgrade& upgrade) {
  if (!findAttribute(upgrade.node, "axes")) setIntsAttribute(upgrade.node, "axes", {0, 2, 3});
}

void keepRoiGrid(Upgrade& upgrade) {
  setStringAttribute(upgrade.node, "coordinate_transformation_mode", "output_half_pixel");
}

void countSplitOutputs(Upgrade& upgrade) {
  if (!hasInput(upgrade.node, 1)) setIntAttribute(upgrade.node, "num_outputs", upgrade.node.output_size());
}

// Opset 18 has a scale and a bias for each group, which is an instance normalization of the groups.
void normalizeGroupsAsInstances(Upgrade& upgrade) {
  const int64_t groups = takeAttribute(upgrade.node, "num_groups").value_or(onnx::AttributeProto()).i();
  upgrade.node.set_op_type("InstanceNormalization");
  const std::string shape = addConstant(upgrade, "shape", listOf(Integers{0, groups, -1}));
  computeInShapeOf(upgrade, makeNode("Reshape", {upgrade.node.input(0), shape}, ""));
}

void renameSamplingMode(Upgrade& upgrade) {
  const std::string mode = stringAttribute(upgrade.node, "mode", "");
  if (mode.starts_with("bi")) setStringAttribute(upgrade.node, "mode", mode.substr(2));
}

void moveTransformAxis(Upgrade& upgrade) {
  const Tensor axis = listOf(Integers{intAttribute(upgrade.node, "axis", 1)}).reshaped({});
  takeAttribute(upgrade.node, "axis");
  setInput(upgrade.node, 2, addConstant(upgrade, "axis", axis));
}

// From opset 22, inference no longer counts a last window that starts in the padding.
void distrustPooledShapes(Upgrade& upgrade) {
  if (intAttribute(upgrade.node, "ceil_mode", 0) != 0) upgrade.context.hasStaleShapes = true;
}

void moveAxes(Upgrade& upgrade) {
  moveIntegersToInput(upgrade, "axes", 1);
}

const OperatorChange kChanges[] = {
    {9, {"Scan"}, refuseScan},
    {9, {"BatchNormalization"}, dropSpatial},
    {9, {"Upsample"}, moveScales},
    {10, {"Upsample"}, [](Upgrade& upgrade) { upgrade.node.set_op_type("Resize"); }},
    {10, {"Dropout"}, dropMask},
    {10, {"Slice"}, moveSliceBounds},
    {10, {"TopK"}, moveK},
    {11, {"Clip"}, moveClipBounds},
    {11, {"Pad"}, movePads},
    {11, {"Resize"}, keepSamplingGrid},
    {11, {"Scatter"}, [](Upgrade& upgrade) { upgrade.node.set_op_type("ScatterElements"); }},
    {12, {"Dropout"}, [](Upgrade& upgrade) { takeAttribute(upgrade.node, "ratio"); }},
    {13, {"Resize"}, dropEmptyScales},
    {13, {"Softmax", "LogSoftmax", "Hardmax"}, keepSpanningAxes},
    {13, {"Squeeze", "Unsqueeze", "ReduceSum"}, moveAxes},
    {13, {"Split"}, [](Upgrade& upgrade) { moveIntegersToInput(upgrade, "split", 1); }},
    {13, {"MeanVarianceNormalization"}, spellOutAxes},
    {14, {"BatchNormalization"}, refuseTrainingMode},
    {16, {"RoiAlign"}, keepRoiGrid},
    {18,
     {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
      "ReduceProd", "ReduceSumSquare"},
     moveAxes},
    {18, {"Split"}, countSplitOutputs},
    {18, {"MeanVarianceNormalization"}, spellOutAxes},
    {19, {"GroupNormalization"}, normalizeGroupsAsInstances},
    {20, {"GridSample"}, renameSamplingMode},
    {20, {"DFT"}, moveTransformAxis},
    {21, {"GroupNormalization"}, normalizeGroupsAsInstances},  // for models at 19 or 20
    {22, {"MaxPool", "AveragePool", "LpPool"}, distrustPooledShapes},
};

}  // namespace

std::span<const OperatorChange> operatorChanges() {
  return kChanges;
}

}  // namespace quantscope
