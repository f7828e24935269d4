#include "core/quantize/emit/graph_writer.h"

#include <utility>

#include "core/formats/convert.h"

namespace quantscope {
namespace {

// Each name is written several times, and in a small model those bytes count.
std::string shortName(char kind, Fingerprint identity) {
  constexpr std::string_view kLetters = "0123456789abcdefghijklmnopqrstuv";
  std::string name(1, kind);
  for (int i = 0; i < 5; ++i, identity /= kLetters.size()) name += kLetters[identity % kLetters.size()];
  return name;
}

}  // namespace

GraphWriter::GraphWriter(Network& network, onnx::GraphProto& graph, FreshNames& names)
    : network_(network), graph_(graph), names_(names) {}

void GraphWriter::setTopic(const std::string& topic) {
  prefix_ = shortName('q', fingerprint(topic)) + '_';
  made_ = 0;
}

std::string GraphWriter::newName() {
  return names_.take(prefix_ + std::to_string(made_++));
}

std::string GraphWriter::add(const std::string& op, const std::vector<std::string>& inputs,
                             const std::string& output) {
  return append(makeNode(op, inputs, output.empty() ? newName() : output));
}

std::string GraphWriter::addRuntimeOperator(const std::string& op, const std::vector<std::string>& inputs) {
  importRuntimeOperators(network_);
  std::string output = add(op, inputs);
  last().set_domain(kRuntimeDomain);
  return output;
}

std::string GraphWriter::append(onnx::NodeProto node) {
  *graph_.add_node() = std::move(node);
  return last().output_size() > 0 ? last().output(0) : "";
}

std::string GraphWriter::cast(const std::string& value, ElementType type) {
  std::string result = add("Cast", {value});
  setIntAttribute(last(), "to", static_cast<int64_t>(type));
  return result;
}

std::string GraphWriter::reshape(const std::string& value, const Shape& shape) {
  return add("Reshape", {value, list(shape)});
}

std::string GraphWriter::shared(Fingerprint identity, const std::function<std::string()>& make) {
  if (const auto known = constants_.find(identity); known != constants_.end()) return known->second;
  const std::string prefix = std::exchange(prefix_, shortName('t', identity) + '_');
  const int made = std::exchange(made_, 0);
  const std::string value = make();
  prefix_ = prefix;
  made_ = made;
  return constants_[identity] = value;
}

std::string GraphWriter::store(const std::string& wantedName, const TensorSource& source) {
  std::string name = names_.take(wantedName);
  network_.assign(*graph_.add_initializer(), name, source);
  return name;
}

std::string GraphWriter::constant(const Tensor& tensor) {
  const TensorSource source = TensorSource::of(tensor);
  std::string& name = constants_[source.identity];
  if (name.empty()) name = store(shortName('c', source.identity), source);
  return name;
}

std::string GraphWriter::floats(Shape shape, const std::vector<float>& values) {
  return constant(Tensor::of(ElementType::Float32, std::move(shape), values));
}

std::string GraphWriter::integers(ElementType type, Shape shape, const std::vector<int64_t>& values) {
  return constant(convert(Tensor::of(ElementType::Int64, std::move(shape), values), type));
}

}  // namespace quantscope
