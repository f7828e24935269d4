#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/data/byte_source.h"
#include "core/data/samples.h"

// A reader turns one file into named arrays; binding.h makes samples of them. To add a kind of file, write
// its reader and give it a row in listing.cpp. Readers throw InputError, to which the caller adds the path.
namespace quantscope {

struct Array {
  ElementType type = ElementType::Undefined;
  Shape shape;
  ByteSource values;  // row-major and little-endian
  std::vector<std::string> notes;
  std::function<std::string(int64_t index)> string;  // in place of `values`, for strings
};

struct NamedArray {
  std::string name;
  std::function<Array()> open;  // so that an array which no input wants may be of any kind
};

struct SampleFile {
  std::vector<NamedArray> arrays;
  bool fromText = false;       // its arrays are flat rows, of no type in particular
  std::vector<int64_t> lines;  // of those rows
  Labels labels;
  std::vector<std::string> notes;
  std::function<Thumbnail()> thumbnail;
  std::string preprocessing;
  std::optional<PictureFrame> frame;
};

struct ReadRequest {
  std::vector<Port> inputs;
  std::filesystem::path model;  // may be empty
  DataSettings settings;
  Progress progress;
  std::map<std::string, std::string> metadata;  // the model's
  bool evaluates = false;
};

// .npy or .npz, told apart by their content.
SampleFile readNumpy(const std::filesystem::path& path, const ReadRequest& request);
// One TensorProto, or a folder of them named input_0.pb, input_1.pb and so on.
SampleFile readTensorProtos(const std::filesystem::path& path, const ReadRequest& request);
SampleFile readCsv(const std::filesystem::path& path, const ReadRequest& request);

inline NamedArray namedArray(std::string name, Array array) {
  return {std::move(name), [array = std::move(array)] { return array; }};
}

inline Array arrayOf(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), tensorBytes(tensor)};
}

// One sample without a batch axis. An input of no declared shape is taken to want one.
inline NamedArray sampleFor(const Port& input, Array array) {
  if (!input.shape) array.shape.insert(array.shape.begin(), 1);
  return namedArray(input.name, std::move(array));
}

}  // namespace quantscope
