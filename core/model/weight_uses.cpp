#include "core/model/weight_uses.h"

#include <algorithm>

#include "core/model/constant_views.h"

namespace quantscope {
namespace {

// How a node uses one of its inputs.
struct Role {
  bool isWeight = false;
  std::optional<int64_t> axis;  // indexes the outputs; negative counts from the end
};

// A label such as the j of "...ij", with its axis: counted from the end behind an ellipsis.
std::vector<std::pair<char, int64_t>> labelsOf(std::string_view term) {
  std::vector<std::pair<char, int64_t>> labels;
  const size_t ellipsis = term.find('.');
  for (int64_t i = 0; i < std::ssize(term); ++i) {
    if (term[i] != '.')
      labels.emplace_back(term[i], static_cast<size_t>(i) < ellipsis ? i : i - std::ssize(term));
  }
  return labels;
}

Role einsumRole(const onnx::NodeProto& node, int input) {
  std::string equation = stringAttribute(node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string own;
  std::string others;
  int term = 0;
  for (const char label : equation.substr(0, arrow)) {
    if (label == ',') {
      ++term;
    } else {
      (term == input ? own : others) += label;
    }
  }
  Role role;
  std::pair<bool, size_t> best;
  for (const auto& [label, axis] : labelsOf(own)) {
    const bool isShared = others.find(label) != std::string::npos;
    // An implicit output has the labels that occur once, in alphabetical order.
    const size_t implicitPlace = isShared ? std::string::npos : static_cast<unsigned char>(label);
    const size_t place = arrow == std::string::npos ? implicitPlace : equation.find(label, arrow);
    if (place == std::string::npos) {
      role.isWeight = role.isWeight || isShared;
    } else if (const std::pair merit(!isShared, place); merit > best) {
      best = merit;
      role.axis = axis;
    }
  }
  return role;
}

Role roleOf(const onnx::NodeProto& node, int input, const Shape& shape, const ConstantViews& views) {
  if (isOp(node, "Conv") && input == 1) return {true, 0};
  if (isOp(node, "ConvTranspose") && input == 1) {
    const bool isDepthwise =
        shape.size() > 1 && shape[1] == 1 && shape[0] > 1 && intAttribute(node, "group", 1) == shape[0];
    return {true, isDepthwise ? 0 : 1};
  }
  if (isOp(node, "MatMul") && input < 2) return shape.size() < 2 ? Role{true} : Role{true, input - 2};
  if (isOp(node, "Gemm") && input == 0) return {true, intAttribute(node, "transA", 0) != 0 ? 1 : 0};
  if (isOp(node, "Gemm") && input == 1) return {true, intAttribute(node, "transB", 0) != 0 ? 0 : 1};
  if (isAnyOp(node, {"LSTM", "GRU", "RNN"}) && (input == 1 || input == 2)) return {true, 1};
  if (isOp(node, "Einsum")) return einsumRole(node, input);
  if (isOp(node, "Gather") && input == 0 && shape.size() > 1 && hasInput(node, 1) &&
      !views.isFixed(node.input(1))) {
    return {true, intAttribute(node, "axis", 0)};
  }
  return {};
}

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
    auto [isWeight, axis] = roleOf(*use.node, use.input, view->shape, views_);
    if (!isWeight) return;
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

}  // namespace quantscope
