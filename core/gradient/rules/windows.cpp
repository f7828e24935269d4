#include "core/gradient/rules/rule.h"

// Operators that slide a window over their input.
namespace quantscope {
namespace {

struct Window {
  Window(const onnx::NodeProto& node, Ints sizes)
      : kernel(std::move(sizes)),
        rank(std::ssize(kernel)),
        strides(intsAttribute(node, "strides", Ints(rank, 1))),
        dilations(intsAttribute(node, "dilations", Ints(rank, 1))),
        pads(intsAttribute(node, "pads", Ints(2 * rank, 0))),
        padding(stringAttribute(node, "auto_pad", "NOTSET")) {}

  Ints kernel;
  int64_t rank;
  Ints strides;
  Ints dilations;
  Ints pads;
  std::string padding;
};

// Spreads each gradient over its window, and cuts the padding off. `sizes` are the input's, after its
// channels.
Term spreadOverWindows(const Term& gradient, const Term& weights, int64_t groups, const Window& window,
                       const Term& sizes) {
  Ints leftOver = window.strides;  // what the last window may leave uncovered
  for (int64_t& size : leftOver) --size;
  const Term wide = gradient.apply("ConvTranspose", {weights},
                                   {{"group", groups},
                                    {"strides", window.strides},
                                    {"dilations", window.dilations},
                                    {"output_padding", leftOver}});
  Term before = gradient.graph->of(Ints(window.pads.begin(), window.pads.begin() + window.rank));
  if (window.padding.starts_with("SAME")) {
    const Term padding = (wide.shape(2, 2 + window.rank) - leftOver - sizes).apply("Max", {Ints{0}});
    before = (padding + Ints{window.padding == "SAME_LOWER" ? 1 : 0}) / Ints{2};
  }
  return wide.apply("Slice", {before, before + sizes, axesBetween(2, 2 + window.rank)});
}

Term convGradient(const Derivation& s) {
  const Shape& shape = s.shapeOf(1);
  const Window window(s.node, {shape.begin() + 2, shape.end()});
  const int64_t groups = intAttribute(s.node, "group", 1);
  Ints pads = window.pads;
  for (size_t i = 0; i < pads.size(); ++i)
    pads[i] = (window.kernel[i % window.rank] - 1) * window.dilations[i % window.rank] - pads[i];
  if (std::ranges::max(window.strides) > 1 || std::ranges::min(pads) < 0 ||
      window.padding.starts_with("SAME"))
    return spreadOverWindows(s.g(), s.x(1), groups, window, s.x().shape(2, s.rank()));

  // Without strides it is a convolution with the mirrored kernel, which the runtime does much faster.
  Ints turned = shape;
  turned[0] = shape[1] * groups;
  turned[1] = shape[0] / groups;
  const Term mirrored = s.x(1)
                            .reshape(Ints{groups, turned[1], shape[1], -1})
                            .transpose({0, 2, 1, 3})
                            .apply("Slice", {Ints{-1}, Ints{INT32_MIN}, Ints{3}, Ints{-1}})
                            .reshape(turned);
  return s.g().apply("Conv", {mirrored},
                     {{"group", groups}, {"dilations", window.dilations}, {"pads", pads}});
}

Term convTransposeGradient(const Derivation& s) {
  requireForm(!findAttribute(s.node, "output_shape"));
  return s.g().apply("Conv", {s.x(1)}, attributesOf(s.node, "auto_pad dilations group pads strides"));
}

Term averagePoolGradient(const Derivation& s) {
  const Window window(s.node, intsAttribute(s.node, "kernel_shape"));
  const Term sizes = s.x().shape(2, s.rank());
  const Term plane = s.graph.of(Ints{1, 1});
  const Term ones = s.graph.of(1.0).apply("Expand", {plane.concat({window.kernel})});
  const Term planes = s.g().reshape(s.graph.of(Ints{-1, 1}).concat({s.g().shape(2, s.rank())}));
  Term shares = planes / static_cast<double>(elementCount(window.kernel));
  if (intAttribute(s.node, "count_include_pad", 0) == 0) {
    // The part of each window that lies on the input.
    Attributes counting = attributesOf(s.node, "auto_pad ceil_mode dilations kernel_shape pads strides");
    counting.emplace_back("count_include_pad", 1);
    shares =
        shares / s.graph.of(1.0).apply("Expand", {plane.concat({sizes})}).apply("AveragePool", {}, counting);
  }
  return spreadOverWindows(shares, ones, 1, window, sizes).reshapeLike(s.x());
}

const GradientRule kWindowRules[] = {
    {"Conv", convGradient},
    {"ConvTranspose", convTransposeGradient},
    {"AveragePool", averagePoolGradient},
};

}  // namespace

std::span<const GradientRule> windowRules() {
  return kWindowRules;
}

}  // namespace quantscope
