#pragma once

#include <QTemporaryDir>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/model.h"

namespace quantscope::test {

// A folder that is removed with this object.
class Scratch {
 public:
  std::filesystem::path operator/(const std::string& name) const {
    return std::filesystem::path(folder_.path().toStdString()) / name;
  }

 private:
  QTemporaryDir folder_;
};

// Seeded normal values.
Tensor randomTensor(const Shape& shape, unsigned seed = 1, float deviation = 1);

using Initializers = std::map<std::string, Tensor>;

// Writes a model given in onnx's text syntax, with these initializers added to its main graph.
// Without a header of its own, the text gets IR 8 and opset 17.
std::filesystem::path writeModel(const std::filesystem::path& path, const std::string& text,
                                 const Initializers& initializers = {});

// The same, read back. The file lives as long as the model.
std::shared_ptr<const Model> makeModel(const std::string& text, const Initializers& initializers = {});

// A file of the bundled sample, such as "fashion_mnist.onnx".
std::filesystem::path sampleFile(const std::string& name);

size_t layerIndex(const Model& model, const std::string& name);  // throws if there is none

std::string readFile(const std::filesystem::path& path);

// The message of the exception of this type that `action` throws; empty if it throws none.
template <class Exception, class Action>
QString messageOf(const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return QString::fromUtf8(error.what());
  }
  return {};
}

}  // namespace quantscope::test
