#include "core/model/constant_views.h"

#include <algorithm>
#include <numeric>

#include "core/formats/convert.h"
#include "core/model/limits.h"
#include "core/model/operator_traits.h"

namespace quantscope {
namespace {

using Integers = std::vector<int64_t>;

constexpr int64_t kMostIntegers = 128;
constexpr int kLongestChain = 256;

// One output of a node whose first input is a view.
struct Step {
  const onnx::NodeProto& node;
  int output;
  const ConstantView& input;
  const ConstantViews& views;

  int64_t rank() const { return std::ssize(input.shape); }

  // Older opsets have attributes where newer ones have inputs. None if only a run can tell.
  std::optional<Integers> argument(std::string_view attribute, int index) const {
    if (!hasInput(node, index)) return intsAttribute(node, attribute);
    const ConstantView* view = views.find(node.input(index));
    return view ? view->integers : std::nullopt;
  }
};

std::optional<int64_t> checkedAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

bool isPossible(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return shape.size() <= limits::kRank && count <= limits::kElements &&
         std::ranges::none_of(shape, [](int64_t size) { return size < 0; });
}

Integers countFrom(int64_t first, int64_t count) {
  Integers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// Each rule edits a copy of the input's view, and returns false if it cannot tell the shape.

bool keep(const Step&, ConstantView&) {
  return true;
}

bool permute(const Step& step, ConstantView& view) {
  const Integers forward = countFrom(0, step.rank());
  const Integers order = intsAttribute(step.node, "perm", {forward.rbegin(), forward.rend()});
  if (order.size() != forward.size() || !std::ranges::is_permutation(order, forward)) return false;
  for (size_t i = 0; i < order.size(); ++i) view.shape[i] = step.input.shape[order[i]];
  view.inputAxes = order;
  view.integers.reset();
  return true;
}

bool reshape(const Step& step, ConstantView& view) {
  const auto target = step.argument("shape", 1);
  if (!target) return false;
  view.shape = *target;
  for (int64_t i = 0; i < std::min(step.rank(), std::ssize(view.shape)); ++i) {
    if (view.shape[i] == 0 && intAttribute(step.node, "allowzero", 0) == 0)
      view.shape[i] = step.input.shape[i];
  }
  const int64_t count = elementCount(step.input.shape);
  if (const auto open = std::ranges::find(view.shape, -1); open != view.shape.end()) {
    *open = 1;
    if (!isPossible(view.shape)) return false;
    *open = count / std::max<int64_t>(elementCount(view.shape), 1);
  }
  return isPossible(view.shape) && elementCount(view.shape) == count;
}

bool flattenAxes(const Step& step, ConstantView& view) {
  const int64_t stated = intAttribute(step.node, "axis", 1);
  const auto axis = stated == step.rank() ? stated : checkedAxis(stated, step.rank());
  if (!axis) return false;
  const Shape& shape = step.input.shape;
  view.shape = {elementCount({shape.begin(), shape.begin() + *axis}),
                elementCount({shape.begin() + *axis, shape.end()})};
  return true;
}

bool squeeze(const Step& step, ConstantView& view) {
  const auto axes = step.argument("axes", 1);
  if (!axes) return false;
  view.shape.clear();
  for (int64_t i = 0; i < step.rank(); ++i) {
    const bool isChosen = axes->empty() || std::ranges::any_of(*axes, [&](int64_t axis) {
                            return checkedAxis(axis, step.rank()) == i;
                          });
    if (!isChosen || step.input.shape[i] != 1) view.shape.push_back(step.input.shape[i]);
  }
  return true;
}

bool unsqueeze(const Step& step, ConstantView& view) {
  auto axes = step.argument("axes", 1);
  if (!axes || axes->size() > limits::kRank) return false;
  const int64_t rank = step.rank() + std::ssize(*axes);
  for (int64_t& axis : *axes) axis = checkedAxis(axis, rank).value_or(rank);
  std::ranges::sort(*axes);
  for (const int64_t axis : *axes) {
    if (axis > std::ssize(view.shape)) return false;
    view.shape.insert(view.shape.begin() + axis, 1);
  }
  return true;
}

// For rules that change the sizes of axes but not their meaning.
void keepAxes(const Step& step, ConstantView& view) {
  view.inputAxes = countFrom(0, step.rank());
  view.integers.reset();
}

bool slice(const Step& step, ConstantView& view) {
  keepAxes(step, view);
  const auto starts = step.argument("starts", 1);
  const auto ends = step.argument("ends", 2);
  auto axes = step.argument("axes", 3);
  auto strides = step.argument("steps", 4);
  if (!starts || !ends || !axes || !strides) return false;
  if (axes->empty()) axes = countFrom(0, std::ssize(*starts));
  strides->resize(starts->size(), 1);
  if (ends->size() != starts->size() || axes->size() != starts->size()) return false;
  for (size_t i = 0; i < starts->size(); ++i) {
    const auto axis = checkedAxis((*axes)[i], step.rank());
    const int64_t stride = std::clamp((*strides)[i], -limits::kElements, limits::kElements);
    if (!axis || stride == 0 || step.input.shape[*axis] == 0) return false;
    const int64_t size = step.input.shape[*axis];
    const int64_t back = stride < 0 ? 1 : 0;
    const auto place = [&](int64_t at, int64_t least) {
      return std::clamp(at < 0 ? at + size : at, least, size - back);
    };
    const int64_t first = place((*starts)[i], 0);
    const int64_t span = place((*ends)[i], -back) - first;
    view.shape[*axis] = std::max<int64_t>(0, (span + stride + 2 * back - 1) / stride);
    if (step.rank() != 1 || !step.input.integers) continue;
    view.integers.emplace();
    for (int64_t k = 0; k < view.shape[0]; ++k)
      view.integers->push_back((*step.input.integers)[first + k * stride]);
  }
  return true;
}

bool splitView(const Step& step, ConstantView& view) {
  keepAxes(step, view);
  const auto axis = checkedAxis(intAttribute(step.node, "axis", 0), step.rank());
  const auto sizes = step.argument("split", 1);
  if (!axis || !sizes) return false;
  int64_t& size = view.shape[*axis];
  const int64_t even = (size + step.node.output_size() - 1) / step.node.output_size();
  size = step.output < std::ssize(*sizes) ? (*sizes)[step.output] : std::min(even, size - even * step.output);
  return true;
}

bool concatenate(const Step& step, ConstantView& view) {
  view.inputAxes = countFrom(0, step.rank());
  const auto axis = checkedAxis(intAttribute(step.node, "axis", 1), step.rank());
  if (!axis) return false;
  for (int i = 1; i < step.node.input_size(); ++i) {
    const ConstantView& part = *step.views.find(step.node.input(i));
    if (part.shape.size() != view.shape.size() || !isPossible(view.shape)) return false;
    view.shape[*axis] += part.shape[*axis];
    view.isExact = view.isExact && part.isExact;
    view.isComputed = view.isComputed || part.isComputed;
    view.depth = std::max(view.depth, part.depth + 1);
    if (view.integers && part.integers && *axis == 0) {
      view.integers->insert(view.integers->end(), part.integers->begin(), part.integers->end());
    } else {
      view.integers.reset();
    }
  }
  return true;
}

bool expand(const Step& step, ConstantView& view) {
  keepAxes(step, view);
  const auto target = step.argument("shape", 1);
  if (!target) return false;
  const int64_t added = std::max<int64_t>(0, std::ssize(*target) - step.rank());
  view.shape.insert(view.shape.begin(), added, 1);
  view.inputAxes->insert(view.inputAxes->begin(), added, -1);
  std::transform(target->rbegin(), target->rend(), view.shape.rbegin(), view.shape.rbegin(),
                 [](int64_t wanted, int64_t size) { return size == 1 ? wanted : size; });
  return true;
}

bool repeat(const Step& step, ConstantView& view) {
  keepAxes(step, view);
  const auto repeats = step.argument("repeats", 1);
  if (!repeats || repeats->size() != view.shape.size()) return false;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    if (__builtin_mul_overflow(step.input.shape[i], (*repeats)[i], &view.shape[i])) return false;
  }
  return true;
}

bool gather(const Step& step, ConstantView& view) {
  keepAxes(step, view);
  const auto axis = checkedAxis(intAttribute(step.node, "axis", 0), step.rank());
  if (!axis) return false;
  const ConstantView& indices = *step.views.find(step.node.input(1));

  view.shape.insert(view.shape.erase(view.shape.begin() + *axis), indices.shape.begin(), indices.shape.end());
  view.inputAxes->insert(view.inputAxes->erase(view.inputAxes->begin() + *axis), indices.shape.size(), *axis);
  if (step.rank() != 1 || !step.input.integers || !indices.integers) return true;
  view.integers.emplace();
  for (const int64_t index : *indices.integers) {
    const auto place = checkedAxis(index, step.input.shape[0]);
    if (!place) return false;
    view.integers->push_back((*step.input.integers)[*place]);
  }
  return true;
}

bool measure(const Step& step, ConstantView& view) {
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + step.rank() : at, 0, step.rank());
  };
  const int64_t first = place(intAttribute(step.node, "start", 0));
  const int64_t end = std::max(first, place(intAttribute(step.node, "end", step.rank())));
  view = {.shape = {end - first}, .isExact = view.isExact, .depth = view.depth};
  view.integers.emplace(step.input.shape.begin() + first, step.input.shape.begin() + end);
  return true;
}

using Rule = bool (*)(const Step&, ConstantView&);

const std::unordered_map<std::string_view, Rule> kRules = {
    {"Identity", keep},   {"Cast", keep},           {"CastLike", keep},      {"Transpose", permute},
    {"Reshape", reshape}, {"Flatten", flattenAxes}, {"Squeeze", squeeze},    {"Unsqueeze", unsqueeze},
    {"Slice", slice},     {"Split", splitView},     {"Concat", concatenate}, {"Expand", expand},
    {"Tile", repeat},     {"Gather", gather},       {"Shape", measure},
};

}  // namespace

ConstantViews::ConstantViews(const Network& network, const GraphIndex& index) {
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) {
      const auto type = static_cast<ElementType>(tensor.data_type());
      if (!index.constant(tensor.name())) continue;
      ConstantView view{.shape = {tensor.dims().begin(), tensor.dims().end()}, .isFloat = isFloat(type)};
      if ((type == ElementType::Int64 || type == ElementType::Int32) && !isStub(tensor)) {
        const Tensor values = convert(tensorFromProto(tensor), ElementType::Int64);
        view.integers.emplace(values.values<int64_t>().begin(), values.values<int64_t>().end());
      }
      views_[tensor.name()] = std::move(view);
    }
    for (const auto& node : graph.node()) {
      if (isOp(node, "Scan") && network.opset() >= 9) addScanSlices(node);
      if (node.domain().empty() && hasInput(node, 0)) addResults(node);
      addComputed(node);
    }
  });
}

const ConstantView* ConstantViews::find(const std::string& value) const {
  const auto found = views_.find(value);
  return found == views_.end() ? nullptr : &found->second;
}

bool ConstantViews::isFixed(const std::string& value) const {
  const ConstantView* view = find(value);
  return view && view->isExact;
}

void ConstantViews::addResults(const onnx::NodeProto& node) {
  const ConstantView* input = find(node.input(0));
  const auto rule = kRules.find(node.op_type());
  if (!input || rule == kRules.end() || input->depth >= kLongestChain) return;
  const bool allConstant =
      std::ranges::all_of(node.input(), [&](const std::string& name) { return find(name); });
  if (isOp(node, "Concat") && !allConstant) return;
  if (isOp(node, "Gather") && (node.input_size() != 2 || !isFixed(node.input(1)))) return;
  if (isOp(node, "Cast") && isFloat(static_cast<ElementType>(intAttribute(node, "to", 0))) != input->isFloat)
    return;

  for (int output = 0; output < node.output_size(); ++output) {
    if (node.output(output).empty()) continue;
    ConstantView view = *input;
    view.inputs.assign(node.input().begin(),
                       isOp(node, "Concat") ? node.input().end() : node.input().begin() + 1);
    view.inputAxes.reset();
    ++view.depth;
    if (!rule->second({node, output, *input, *this}, view) || !isPossible(view.shape)) {
      view.shape = input->shape;
      view.isExact = false;
      view.inputAxes = countFrom(0, std::ssize(view.shape));
    }
    const int64_t count = elementCount(view.shape);
    if (view.integers && (!view.isExact || count > kMostIntegers || count != std::ssize(*view.integers)))
      view.integers.reset();
    views_[node.output(output)] = std::move(view);
  }
}

// Weight normalization and fake quantization work on each weight of a matrix or a filter bank.
void ConstantViews::addComputed(const onnx::NodeProto& node) {
  const auto isKnown = [&](const std::string& name) {
    return name.empty() || isFixed(name) || derived_.contains(name);
  };
  if (!node.domain().empty() || !hasInput(node, 0) || node.output_size() != 1 || find(node.output(0)) ||
      !std::ranges::all_of(node.input(), isKnown) || traitsOf(node).draws ||
      isAnyOp(node, {"If", "Loop", "Scan"}))
    return;
  std::string largest;
  const bool commutes = isAnyOp(node, {"Mul", "Add"});
  if (commutes || isAnyOp(node, {"Div", "Sub", "Round", "Floor", "Clip", "Neg", "Tanh"})) {
    for (int input = 0; input < (commutes ? node.input_size() : 1); ++input) {
      const ConstantView* view = find(node.input(input));
      if (view && view->isFloat && view->shape.size() > 1 && view->depth < kLongestChain &&
          (largest.empty() || elementCount(view->shape) > elementCount(find(largest)->shape)))
        largest = node.input(input);
    }
  }
  const auto fits = [&](const std::string& name) {
    const ConstantView* other = find(name);
    const Shape& shape = find(largest)->shape;
    return !other ||
           (other->shape.size() <= shape.size() &&
            std::equal(other->shape.rbegin(), other->shape.rend(), shape.rbegin(), std::less_equal()));
  };
  if (largest.empty() || !std::ranges::all_of(node.input(), fits)) {
    derived_.insert(node.output(0));
    return;
  }
  const ConstantView& input = *find(largest);
  views_[node.output(0)] = {.shape = input.shape,
                            .isFloat = true,
                            .inputs = {largest},
                            .isComputed = true,
                            .depth = input.depth + 1};
}

// A Scan over stacked weights hands its body one slice of them at a time.
void ConstantViews::addScanSlices(const onnx::NodeProto& scan) {
  const auto* body = findAttribute(scan, "body");
  const int64_t scanned = intAttribute(scan, "num_scan_inputs", 0);
  if (!body || body->g().input_size() != scan.input_size() || scanned < 0 || scanned > scan.input_size())
    return;
  Integers axes = intsAttribute(scan, "scan_input_axes");
  axes.resize(scanned);
  for (int64_t i = 0; i < scanned; ++i) {
    const auto position = static_cast<int>(scan.input_size() - scanned + i);
    const ConstantView* stack = find(scan.input(position));
    const auto axis = stack && stack->isFloat ? checkedAxis(axes[i], std::ssize(stack->shape)) : std::nullopt;
    if (!axis) continue;
    ConstantView view = *stack;
    view.inputs = {scan.input(position)};
    view.inputAxes = countFrom(0, std::ssize(view.shape));
    view.inputAxes->erase(view.inputAxes->begin() + *axis);
    view.shape.erase(view.shape.begin() + *axis);
    ++view.depth;
    views_[body->g().input(position).name()] = std::move(view);
  }
}

}  // namespace quantscope
