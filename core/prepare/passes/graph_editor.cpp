#include "core/prepare/passes/graph_editor.h"

#include <algorithm>
#include <ranges>

namespace quantscope {
namespace {

template <class Field, class Predicate>
void eraseIf(Field& field, const Predicate& unwanted) {
  field.erase(std::ranges::remove_if(field, unwanted).begin(), field.end());
}

}  // namespace

GraphEditor::GraphEditor(Network& network)
    : network_(network), index_(network), names_(network), original_(network.proto) {}

const onnx::TensorProto* GraphEditor::floatConstant(const std::string& value) const {
  const onnx::TensorProto* tensor = index_->constant(value);
  return tensor && tensor->data_type() == onnx::TensorProto::FLOAT ? tensor : nullptr;
}

const onnx::TensorProto* GraphEditor::ownWeight(const onnx::NodeProto& node) const {
  if (!traitsOf(node).isProduct() || !hasInput(node, 1) || node.output_size() != 1) return nullptr;
  const onnx::TensorProto* weight = floatConstant(node.input(1));
  if (!weight || index_->soleReader(node.input(1)) != &node) return nullptr;
  const int rank = weight->dims_size();
  const bool fits =
      traitsOf(node).convolves() ? rank >= 3 : rank == 2 || (rank > 2 && traitsOf(node).biasInput < 0);
  return fits && std::ranges::find(weight->dims(), 0) == weight->dims().end() ? weight : nullptr;
}

const onnx::NodeProto* GraphEditor::successor(const onnx::NodeProto& node) const {
  const onnx::NodeProto* reader = node.output_size() == 1 ? index_->soleReader(node.output(0)) : nullptr;
  return reader && !isRemoved(*reader) ? reader : nullptr;
}

const Port& GraphEditor::portOf(const std::string& value) {
  static const Port kUnknown;
  if (!types_) types_ = inferValueTypes({std::move(original_)});
  const auto found = types_->find(value);
  return found == types_->end() ? kUnknown : found->second;
}

bool GraphEditor::hasRankOf(const std::string& value, size_t rank) {
  return rank == 0 || portOf(value).shape.value_or(Shape()).size() >= rank;
}

onnx::NodeProto& GraphEditor::edit(const onnx::NodeProto& node) {
  isEdited_ = true;
  return const_cast<onnx::NodeProto&>(node);  // it is part of network_
}

onnx::NodeProto& GraphEditor::replace(const onnx::NodeProto& node, const std::string& op,
                                      const std::vector<std::string>& inputs) {
  onnx::NodeProto& edited = edit(node);
  edited.set_op_type(op);
  edited.mutable_input()->Assign(inputs.begin(), inputs.end());
  edited.clear_attribute();
  return edited;
}

void GraphEditor::insertBefore(const onnx::NodeProto& place, onnx::NodeProto node) {
  inserted_[&edit(place)].push_back(std::move(node));
}

void GraphEditor::remove(const onnx::NodeProto& node) {
  removed_.insert(&edit(node));
}

std::string GraphEditor::addConstant(const std::string& wantedName, const TensorSource& values) {
  std::string name = freshName(wantedName);
  network_.assign(*network_.proto.mutable_graph()->add_initializer(), name, values);
  isEdited_ = true;
  return name;
}

void GraphEditor::assign(const onnx::TensorProto& initializer, const TensorSource& values) {
  if (values.shape != checkedShape(initializer))
    eraseIf(*network_.proto.mutable_graph()->mutable_value_info(),
            [&](const auto& info) { return info.name() == initializer.name(); });
  network_.assign(const_cast<onnx::TensorProto&>(initializer), std::string(initializer.name()), values);
}

void GraphEditor::commit() {
  if (!std::exchange(isEdited_, false)) return;
  onnx::GraphProto& graph = *network_.proto.mutable_graph();
  std::unordered_set<std::string> needed;
  for (const auto& input : graph.input()) needed.insert(input.name());
  for (const auto& output : graph.output()) needed.insert(output.name());
  // What had no reader before stays, so that every layer of the model is still there.
  const auto isOrphan = [&](const std::string& value) {
    return !needed.contains(value) && !index_->uses(value).empty();
  };

  google::protobuf::RepeatedPtrField<onnx::NodeProto> kept;
  const auto keep = [&](onnx::NodeProto& node) {
    for (std::string& value : valuesReadBy(node)) needed.insert(std::move(value));
    needed.insert(node.output().begin(), node.output().end());
    kept.Add(std::move(node));
  };
  for (onnx::NodeProto& node : *graph.mutable_node() | std::views::reverse) {
    if (!isRemoved(node) && !std::ranges::all_of(node.output(), isOrphan)) keep(node);
    if (const auto found = inserted_.find(&node); found != inserted_.end()) {
      std::ranges::for_each(found->second | std::views::reverse, keep);
    }
  }
  std::reverse(kept.pointer_begin(), kept.pointer_end());
  graph.mutable_node()->Swap(&kept);
  eraseIf(*graph.mutable_initializer(), [&](const auto& tensor) { return isOrphan(tensor.name()); });
  eraseIf(*graph.mutable_value_info(), [&](const auto& info) { return !needed.contains(info.name()); });
  std::unordered_set<std::string_view> stored;
  forEachGraph(graph, [&](const onnx::GraphProto& each) {
    for (const auto& tensor : each.initializer()) stored.insert(tensor.name());
  });
  std::erase_if(network_.sources, [&](const auto& entry) { return !stored.contains(entry.first); });
  removed_.clear();
  inserted_.clear();
  index_.emplace(network_);
}

}  // namespace quantscope
