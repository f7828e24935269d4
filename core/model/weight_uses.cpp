#include "core/model/weight_uses.h"

#include <algorithm>

#include "core/model/constant_views.h"

namespace quantscope {
namespace {

// The channel of the element at position i in memory is i / stride % count.
struct Channels {
  int64_t stride = 1;
  int64_t count = 1;
};

int64_t strideOf(const Shape& shape, int64_t axis) {
  return elementCount({shape.begin() + axis + 1, shape.end()});
}

// Channels that a view's input has scattered over its memory are narrowed to their largest regular part.
Channels traceBack(Channels channels, const ConstantView& view, const Shape& inputShape) {
  if (!view.inputAxes) return channels;
  std::vector<Channels> parts;
  for (int64_t axis = 0; axis < std::ssize(view.shape); ++axis) {
    const int64_t inputAxis = (*view.inputAxes)[axis];
    const int64_t stride = strideOf(view.shape, axis);
    const int64_t low = std::max(stride, channels.stride);
    const int64_t high = std::min(stride * view.shape[axis], channels.stride * channels.count);
    if (high <= low || inputAxis < 0 || inputAxis >= std::ssize(inputShape)) continue;
    const int64_t size = inputShape[inputAxis];
    const bool isRegular =
        size == view.shape[axis] && low % stride == 0 && high % low == 0 && stride * size % high == 0;
    const Channels within = isRegular ? Channels{low / stride, high / low} : Channels{1, size};
    parts.push_back({within.stride * strideOf(inputShape, inputAxis), within.count});
  }
  std::ranges::sort(parts, {}, &Channels::stride);
  Channels best;
  Channels run;
  for (const Channels& part : parts) {
    run = run.stride * run.count == part.stride ? Channels{run.stride, run.count * part.count} : part;
    if (run.count > best.count) best = run;
  }
  return best;
}

void setLayout(Weight& weight, const Shape& shape, Channels channels, std::optional<int64_t> knownAxis) {
  const int64_t size = elementCount(shape);
  if (size % (channels.stride * channels.count) != 0) channels = {};
  if (channels.count == 1 && !knownAxis) channels.stride = size;
  weight.layout = {size / (channels.stride * channels.count), channels.count, channels.stride};
  weight.channelAxis = knownAxis;
  for (int axis = 0; axis < std::ssize(shape) && !weight.channelAxis; ++axis) {
    if (shape[axis] == channels.count && strideOf(shape, axis) == channels.stride) weight.channelAxis = axis;
  }
}

class WeightFinder {
 public:
  WeightFinder(const Network& network, const GraphIndex& index) : views_(network, index) {
    visit(network.proto.graph());
  }

  std::unordered_map<std::string, Weight> take() { return std::move(weights_); }

 private:
  void visit(const onnx::GraphProto& graph) {
    for (const auto& node : graph.node()) {
      for (int input = 0; input < node.input_size(); ++input) visit({&node, input});
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) visit(attribute.g());
        for (const auto& nested : attribute.graphs()) visit(nested);
      }
    }
  }

  void visit(WeightUse use) {
    const std::string& value = use.node->input(use.input);
    const ConstantView* view = views_.find(value);
    if (!view || !view->isFloat) return;
    const OperatorTraits& traits = traitsOf(*use.node);
    auto [isWeight, axis] = traits.roleOf(*use.node, use.input, view->shape);
    // A lookup with fixed indices only rearranges its table.
    if (!isWeight || (traits.arithmetic == Arithmetic::Lookup && views_.isFixed(use.node->input(1)))) return;
    if (traits.arithmetic == Arithmetic::Table && use.node->output_size() > 0 &&
        views_.find(use.node->output(0)))
      return;
    const int64_t rank = std::ssize(view->shape);
    if (axis && *axis < 0) *axis += rank;
    if (axis && (*axis < 0 || *axis >= rank)) axis.reset();
    std::unordered_set<const ConstantView*> seen;
    trace(use, value, axis ? Channels{strideOf(view->shape, *axis), view->shape[*axis]} : Channels(), axis,
          seen);
  }

  // `axis` follows the channels for as long as they are one axis, since an axis of size 1 leaves no trace in
  // memory.
  void trace(WeightUse use, const std::string& value, Channels channels, std::optional<int64_t> axis,
             std::unordered_set<const ConstantView*>& seen) {
    const ConstantView& view = *views_.find(value);
    if (!view.isFloat || elementCount(view.shape) == 0 || !seen.insert(&view).second) return;
    if (view.inputs.empty()) {
      Weight& weight = weights_[value];
      if (weight.uses.empty()) setLayout(weight, view.shape, channels, axis);
      weight.uses.push_back(use);
      weight.computed |= views_.find(use.node->input(use.input))->isComputed;
    }
    for (const std::string& input : view.inputs) {
      const Shape& shape = views_.find(input)->shape;
      std::optional<int64_t> inputAxis = view.inputAxes || shape == view.shape ? axis : std::nullopt;
      if (inputAxis && view.inputAxes) inputAxis = (*view.inputAxes)[*inputAxis];
      if (inputAxis && (*inputAxis < 0 || *inputAxis >= std::ssize(shape))) inputAxis.reset();
      trace(use, input,
            inputAxis ? Channels{strideOf(shape, *inputAxis), shape[*inputAxis]}
                      : traceBack(channels, view, shape),
            inputAxis, seen);
    }
  }

  ConstantViews views_;
  std::unordered_map<std::string, Weight> weights_;
};

}  // namespace

std::unordered_map<std::string, Weight> findWeights(const Network& network, const GraphIndex& index) {
  return WeightFinder(network, index).take();
}

std::unordered_set<std::string> valuesAfterWeights(const Network& network, const GraphIndex& index,
                                                   std::unordered_set<std::string> values) {
  std::unordered_set<const onnx::NodeProto*> users;
  for (const auto& [name, weight] : findWeights(network, index)) {
    for (const WeightUse& use : weight.uses) users.insert(use.node);
  }
  const auto follows = [&](const std::string& value) { return values.contains(value); };
  for (const onnx::NodeProto* node : nodesInOrder(network)) {
    const int64_t type = isOp(*node, "Cast") ? intAttribute(*node, "to", 0) : 0;
    if (isAnyOp(*node, {"Shape", "Size", "ArgMax", "ArgMin", "NonZero", "NonMaxSuppression"}) ||
        type == onnx::TensorProto::INT64 || type == onnx::TensorProto::INT32)
      continue;
    bool isAfter = users.contains(node) || node->op_type() == "MatMulNBits" ||
                   std::ranges::any_of(node->input(), follows);
    for (const onnx::AttributeProto& attribute : node->attribute())
      isAfter |= std::ranges::any_of(attribute.g().output(), follows, &onnx::ValueInfoProto::name);
    if (isAfter) values.insert(node->output().begin(), node->output().end());
    values.erase("");
  }
  return values;
}

}  // namespace quantscope
