#include "core/model/class_scores.h"

#include <algorithm>

#include "core/model/constant_views.h"

namespace quantscope {
namespace {

// Whether the node's first input holds scores if its result does.
bool passesScoresOn(const onnx::NodeProto& node) {
  if (isOp(node, "Transpose")) {
    const std::vector<int64_t> order = intsAttribute(node, "perm");
    return !order.empty() && order.back() + 1 == std::ssize(order);
  }
  return traitsOf(node).keepsScores;
}

// The value that the node's `result` is a shifted, scaled or rearranged form of; empty if there is none.
std::string valueBehind(const onnx::NodeProto& node, const std::string& result, const ConstantViews& views) {
  if (!hasInput(node, 0)) return {};
  if (passesScoresOn(node)) return node.input(0);
  if (isAnyOp(node, {"Add", "Sub", "Mul", "Div"}) && hasInput(node, 1)) {
    if (views.find(node.input(1))) return node.input(0);
    if (views.find(node.input(0))) return node.input(1);
  }
  const onnx::AttributeProto* branch = isOp(node, "If") ? findAttribute(node, "then_branch") : nullptr;
  if (!branch) return {};
  const auto place = static_cast<int>(std::ranges::find(node.output(), result) - node.output().begin());
  return place < branch->g().output_size() ? branch->g().output(place).name() : std::string();
}

ClassScores scoresIn(std::string value, const GraphIndex& index, const ConstantViews& views) {
  while (!value.empty()) {
    const onnx::NodeProto* node = index.producer(value);
    if (!node) break;
    if (computesBy(*node, Arithmetic::MatrixProduct) || computesBy(*node, Arithmetic::Contraction) ||
        isOp(*node, "LogSoftmax"))
      return ClassScores::PerPosition;
    if (computesBy(*node, Arithmetic::Convolution) || isOp(*node, "Softmax")) return ClassScores::PerItem;
    value = valueBehind(*node, value, views);
  }
  return ClassScores::None;
}

}  // namespace

std::vector<ClassScores> findClassScores(const Model& model) {
  const GraphIndex index(*model.network);
  const ConstantViews views(*model.network, index);
  std::vector<ClassScores> scores;
  scores.reserve(model.outputs.size());
  for (const Port& output : model.outputs) scores.push_back(scoresIn(output.name, index, views));
  return scores;
}

}  // namespace quantscope
