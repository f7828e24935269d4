#include "core/prepare/passes/affine_map.h"
#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

constexpr int kAxesAsInputOpset = 18;

class Matcher {
 public:
  explicit Matcher(GraphEditor& editor) : editor_(editor), index_(editor.index()) {}

  void formAt(const onnx::NodeProto& division) {
    const std::string& centred = division.input(0);
    const onnx::NodeProto* difference = maker(centred, "Sub");
    const onnx::NodeProto* root = maker(division.input(1), "Sqrt");
    if (!difference || !root) return;
    const std::string x = difference->input(0);
    const auto epsilon = scalarStep(maker(root->input(0), "Add"), editor_);
    const Shape shape = editor_.portOf(x).shape.value_or(Shape());
    const int64_t width = shape.empty() || shape.back() < 1 ? widthOfGain(division) : shape.back();
    if (!epsilon || width < 1 || averaged(difference->input(1), shape) != x ||
        !isSquareOf(averaged(epsilon->value, shape), centred))
      return;

    const onnx::NodeProto* last = &division;
    std::vector<std::string> inputs{x, takeStep(last, "Mul", width, 1)};
    inputs.push_back(takeStep(last, "Add", width, 0));
    setFloatAttribute(editor_.replace(*last, "LayerNormalization", inputs), "epsilon",
                      static_cast<float>(epsilon->affine.shift));
  }

 private:
  const onnx::NodeProto* maker(const std::string& value, std::string_view op) const {
    const onnx::NodeProto* node = index_.producer(value);
    return node && isOp(*node, op) ? node : nullptr;
  }

  // No shape is inferred behind an operator of the runtime's own. 0 if there is no gain for each channel.
  int64_t widthOfGain(const onnx::NodeProto& division) {
    const auto step = constantStep(editor_.successor(division), editor_);
    const bool isGain = step && isOp(*step->node, "Mul") && step->constant->dims_size() == 1;
    return isGain && step->constant->dims(0) > 1 ? step->constant->dims(0) : 0;
  }

  // What the value is the mean of, along the last axis; else empty.
  std::string averaged(const std::string& value, const Shape& shape) const {
    const onnx::NodeProto* mean = maker(value, "ReduceMean");
    if (!mean || !hasInput(*mean, 1) || intAttribute(*mean, "keepdims", 1) == 0) return {};
    const auto axis = index_.scalar(mean->input(1));
    return axis == -1 || axis == static_cast<float>(std::ssize(shape) - 1) ? mean->input(0) : "";
  }

  bool isSquareOf(const std::string& value, const std::string& base) const {
    if (const onnx::NodeProto* power = maker(value, "Pow"))
      return power->input(0) == base && index_.scalar(power->input(1)) == 2;
    const onnx::NodeProto* product = maker(value, "Mul");
    return product && product->input(0) == base && product->input(1) == base;
  }

  // The vector of the step after `last`, which then moves on to that step; else one that changes nothing.
  std::string takeStep(const onnx::NodeProto*& last, std::string_view op, int64_t width, float neutral) {
    const auto step = constantStep(editor_.successor(*last), editor_);
    if (step && isOp(*step->node, op) && step->constant->dims_size() == 1 &&
        step->constant->dims(0) == width) {
      last = step->node;
      return step->constant->name();
    }
    return editor_.addConstant(
        last->output(0) + "_neutral",
        TensorSource::of(Tensor::of(ElementType::Float32, {width}, std::vector<float>(width, neutral))));
  }

  GraphEditor& editor_;
  const GraphIndex& index_;
};

}  // namespace

void formLayerNorms(GraphEditor& editor) {
  if (editor.network().opset() < kAxesAsInputOpset) return;
  for (const onnx::NodeProto& node : editor.nodes()) {
    if (isOp(node, "Div")) Matcher(editor).formAt(node);
    const bool lacksOffset = isOp(node, "LayerNormalization") && node.input_size() == 2;
    if (const onnx::TensorProto* gain = lacksOffset ? editor.floatConstant(node.input(1)) : nullptr) {
      Tensor zeros(ElementType::Float32, checkedShape(*gain));
      std::ranges::fill(zeros.fill<float>(), 0.0F);
      editor.edit(node).add_input(editor.addConstant(node.output(0) + "_neutral", TensorSource::of(zeros)));
    }
  }
}

}  // namespace quantscope
