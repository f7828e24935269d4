#include "core/model/tensor_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/text.h"
#include "core/model/limits.h"
#include "core/model/network.h"
#include "core/model/read_structure.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// A model may have a file for each tensor, and a process often has only 1024 descriptors.
constexpr size_t kFilesHeldOpen = 128;

const std::string* findEntry(const onnx::TensorProto& tensor, std::string_view key) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

int64_t numberEntry(const onnx::TensorProto& tensor, std::string_view key) {
  const std::string* text = findEntry(tensor, key);
  if (!text) return 0;
  if (const int64_t number = parseNumber<int64_t>(*text).value_or(-1); number >= 0) return number;
  throw InputError(
      fmt::format(R"(The external data of tensor "{}" has the invalid {} "{}". Export the model again.)",
                  printable(tensor.name()), key, printable(*text)));
}

fs::path realPath(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path.lexically_normal() : real;
}

bool isWithin(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// Indices are either positions in the flattened tensor or rows of coordinates. None if one is out of range.
std::optional<std::vector<int64_t>> flatPositions(const Tensor& indices, const Shape& shape, int64_t count) {
  if (count == 0) return std::vector<int64_t>();
  const Shape bounds = indices.shape().size() == 1 ? Shape{elementCount(shape)} : shape;
  if (indices.type() != ElementType::Int64 || bounds.empty() ||
      indices.size() != count * std::ssize(bounds)) {
    return std::nullopt;
  }
  std::vector<int64_t> positions(count);
  const int64_t* next = indices.values<int64_t>().data();
  for (int64_t& position : positions) {
    for (const int64_t bound : bounds) {
      if (*next < 0 || *next >= bound) return std::nullopt;
      position = position * bound + *next++;
    }
  }
  return positions;
}

}  // namespace

bool TensorStore::isOnDisk(const onnx::TensorProto& tensor) {
  return tensor.data_location() == onnx::TensorProto::EXTERNAL || findEntry(tensor, kOwnOffsetKey);
}

TensorSource TensorStore::sourceOf(const onnx::TensorProto& tensor) {
  if (!isOnDisk(tensor)) return TensorSource::of(tensorFromProto(tensor));
  const auto type = static_cast<ElementType>(tensor.data_type());
  const Shape shape = checkedShape(tensor);
  const bool isOwn = findEntry(tensor, kOwnOffsetKey);
  const std::string* location = findEntry(tensor, "location");
  if (!isOwn && (!location || location->empty() || location->find('\0') != std::string::npos)) {
    throw InputError(
        fmt::format("The tensor \"{}\" has external data but names no file. Export the model again.",
                    printable(tensor.name())));
  }
  const int64_t offset = numberEntry(tensor, isOwn ? kOwnOffsetKey : "offset");
  const int64_t statedLength = numberEntry(tensor, isOwn ? kOwnLengthKey : "length");
  const int64_t length = statedLength > 0 ? statedLength : byteCount(type, shape);
  requireByteCount(tensor, length);
  const auto file = isOwn ? modelFile_ : open(*location);
  if (length > file->size() - offset) {
    throw InputError(fmt::format(
        "The data file {} is too short: it has {} bytes, but tensor \"{}\" needs {} from offset {}. Copy or "
        "download it again.",
        printable(file->path().string()), file->size(), printable(tensor.name()), length, offset));
  }
  return {type, shape, fingerprint(file->identity(), offset, type, contentFingerprint<int64_t>(shape)),
          [file, offset, type, shape] {
            Tensor values(type, shape);
            file->read(offset, values.fill<char>());
            return values;
          }};
}

TensorSource TensorStore::denseSourceOf(const onnx::SparseTensorProto& sparse) {
  onnx::TensorProto dense;
  dense.set_name(sparse.values().name());
  *dense.mutable_dims() = sparse.dims();
  const Shape shape = checkedShape(dense);
  if (elementCount(shape) > limits::kSparseElements) {
    throw InputError(fmt::format("The sparse tensor \"{}\" has the shape {}, and the limit is {} elements.",
                                 printable(dense.name()), formatShape(shape), limits::kSparseElements));
  }
  const TensorSource values = sourceOf(sparse.values());
  const Tensor indices = values.size() > 0 ? sourceOf(sparse.indices()).read() : Tensor();
  const int width = bitsOf(values.type) / 8;
  if (width == 0 || !flatPositions(indices, shape, values.size())) {
    throw InputError(fmt::format(
        "The indices or values of the sparse tensor \"{}\" do not fit its shape, {}. Export the model again.",
        printable(dense.name()), formatShape(shape)));
  }
  return {values.type, shape,
          fingerprint("dense", values.identity, indices.bytes(), contentFingerprint<int64_t>(shape)),
          [values, indices, shape, width] {
            Tensor result(values.type, shape);
            const std::span<char> bytes = result.fill<char>();
            std::ranges::fill(bytes, 0);
            const Tensor stored = values.read();
            const std::vector<int64_t> positions = *flatPositions(indices, shape, values.size());
            for (size_t i = 0; i < positions.size(); ++i) {
              stored.bytes().copy(&bytes[positions[i] * width], width, i * width);
            }
            return result;
          }};
}

// In a hub's cache, the model and its data are links into one folder of blobs.
fs::path TensorStore::locate(const std::string& location) const {
  const fs::path model = fs::absolute(modelFile_->path());
  const fs::path folders[] = {realPath(model.parent_path()), realPath(model).parent_path()};
  const auto isAllowed = [&](const fs::path& path) {
    return std::ranges::any_of(folders,
                               [&](const fs::path& folder) { return isWithin(realPath(path), folder); });
  };
  std::string fromWindows = location;
  std::ranges::replace(fromWindows, '\\', '/');
  for (const fs::path& path : {folders[0] / location, folders[0] / fromWindows, folders[1] / location}) {
    if (!isAllowed(path)) {
      throw InputError(fmt::format(
          "Its data file {} lies outside the model's folder. Save the model with its data beside it.",
          printable(location)));
    }
    if (std::error_code error; fs::exists(path, error)) return path;
  }
  throw InputError(fmt::format("Its data file {} is missing. Copy it to {}.", printable(location),
                               printable(folders[0].string())));
}

std::shared_ptr<const InputFile> TensorStore::open(const std::string& location) {
  auto& known = byLocation_[location];
  if (known) return known;
  const fs::path path = locate(location);
  auto& file = byRealPath_[realPath(path)];
  if (!file) {
    file = std::make_shared<const InputFile>(path, dataFiles_.size() < kFilesHeldOpen);
    dataFiles_.push_back(file);
  }
  return known = file;
}

}  // namespace quantscope
