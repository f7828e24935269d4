#include "tests/support/test_models.h"

#include <onnx/defs/parser.h>

#include <fstream>
#include <iterator>
#include <random>

#include "core/base/atomic_file.h"

namespace quantscope::test {

Tensor randomTensor(const Shape& shape, unsigned seed, float deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(0, deviation);
  Tensor tensor(ElementType::Float32, shape);
  for (float& value : tensor.fill<float>()) value = normal(generator);
  return tensor;
}

std::filesystem::path writeModel(const std::filesystem::path& path, const std::string& text,
                                 const Initializers& initializers) {
  const bool hasHeader = text.find("ir_version") != std::string::npos;
  const std::string whole = hasHeader ? text : R"(<ir_version: 8, opset_import: ["": 17]>)" + text;
  onnx::ModelProto model;
  if (const auto status = onnx::OnnxParser::Parse(model, whole.c_str()); !status.IsOK()) {
    throw Error(status.ErrorMessage());
  }
  for (const auto& [name, tensor] : initializers) {
    onnx::TensorProto& initializer = *model.mutable_graph()->add_initializer();
    initializer.set_name(name);
    initializer.set_data_type(static_cast<int32_t>(tensor.type()));
    initializer.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    initializer.set_raw_data(std::string(tensor.bytes()));
  }
  writeFileAtomically(path, model.SerializeAsString());
  return path;
}

std::shared_ptr<const Model> makeModel(const std::string& text, const Initializers& initializers) {
  struct Owner {
    Scratch folder;
    std::shared_ptr<const Model> model;
  };
  const auto owner = std::make_shared<Owner>();
  owner->model = readModel(writeModel(owner->folder / "model.onnx", text, initializers));
  return {owner, owner->model.get()};
}

std::filesystem::path sampleFile(const std::string& name) {
  return std::filesystem::path(SAMPLE_FOLDER) / name;
}

size_t layerIndex(const Model& model, const std::string& name) {
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (model.layers[i].id.name == name) return i;
  }
  throw Error("no layer " + name);
}

std::string readFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace quantscope::test
