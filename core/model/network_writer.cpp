#include "core/model/network_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/atomic_file.h"
#include "core/model/network.h"
#include "core/model/wire_format.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kPageBytes = 4096;  // runtimes map external data
constexpr size_t kWriteBytes = 16 << 20;

// What a file will hold: stretches of bytes, each of which may be followed by a tensor's values.
struct Contents {
  struct Piece {
    std::string bytes;
    const TensorSource* tensor = nullptr;
  };

  std::vector<Piece> pieces;
  int64_t size = 0;

  void add(std::string_view bytes, const TensorSource* tensor = nullptr) {
    if (pieces.empty() || pieces.back().tensor) pieces.emplace_back();
    pieces.back().bytes += bytes;
    pieces.back().tensor = tensor;
    size += std::ssize(bytes) + (tensor ? tensor->byteSize() : 0);
  }
};

// Goes through a network's encoding and puts values, or a reference to the data file, in place of each stub.
class Layout {
 public:
  // `nameDataFile` is asked for each that is begun. Without it, the values go into the model.
  Layout(const Network& network, std::string_view encoded, std::function<std::string()> nameDataFile = {},
         int64_t dataFileLimit = INT64_MAX)
      : network_(network), nameDataFile_(std::move(nameDataFile)), dataFileLimit_(dataFileLimit) {
    model = layOut(wire::Message::Model, encoded);
  }

  int64_t size() const {
    int64_t bytes = model.size;
    for (const Contents& file : dataFiles) bytes += file.size;
    return bytes;
  }

  Contents model;
  std::vector<Contents> dataFiles;

 private:
  Contents layOut(wire::Message message, std::string_view encoded) {
    // Every stub has these bytes, so a message without them needs no closer look.
    constexpr std::string_view kStubMark = "location\x12\x01#";
    if (message == wire::Message::Tensor) return layOutTensor(encoded);
    Contents contents;
    while (!encoded.empty()) {
      const wire::Field field = *wire::fieldAt(encoded);
      const std::string_view payload = encoded.substr(field.headerBytes, field.payloadBytes);
      const auto nested = wire::messageIn(message, field.number);
      if (nested && payload.find(kStubMark) != std::string_view::npos) {
        const Contents inner = layOut(*nested, payload);
        contents.add(wire::header(field.number, inner.size));
        for (const auto& piece : inner.pieces) contents.add(piece.bytes, piece.tensor);
      } else {
        contents.add(encoded.substr(0, field.size()));
      }
      encoded.remove_prefix(field.size());
    }
    return contents;
  }

  Contents layOutTensor(std::string_view encoded) {
    Contents contents;
    onnx::TensorProto tensor;
    if (!tensor.ParseFromArray(encoded.data(), static_cast<int>(encoded.size())) || !isStub(tensor)) {
      contents.add(encoded);
      return contents;
    }
    const TensorSource& source = network_.sources.at(tensor.name());
    tensor.clear_external_data();
    if (!nameDataFile_) {
      tensor.clear_data_location();
      contents.add(tensor.SerializeAsString() +
                       wire::header(onnx::TensorProto::kRawDataFieldNumber, source.byteSize()),
                   &source);
      return contents;
    }
    if (dataFiles.empty() || dataFiles.back().size > dataFileLimit_ - source.byteSize()) {
      dataFiles.emplace_back();
      dataName_ = nameDataFile_();
    }
    Contents& data = dataFiles.back();
    data.add(std::string((kPageBytes - data.size % kPageBytes) % kPageBytes, '\0'), &source);
    const auto addEntry = [&](const char* key, const std::string& value) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    addEntry("location", dataName_);
    addEntry("offset", std::to_string(data.size - source.byteSize()));
    addEntry("length", std::to_string(source.byteSize()));
    contents.add(tensor.SerializeAsString());
    return contents;
  }

  const Network& network_;
  std::function<std::string()> nameDataFile_;
  int64_t dataFileLimit_;
  std::string dataName_;
};

Layout layOut(const Network& network, int64_t singleFileLimit,
              const std::function<std::string()>& nameDataFile, int64_t dataFileLimit = INT64_MAX) {
  std::string encoded;
  if (!network.proto.SerializeToString(&encoded))
    throw Error("The model's structure exceeds protobuf's limit of 2 GiB.");
  Layout single(network, encoded);
  if (single.model.size <= singleFileLimit || single.model.pieces.front().tensor == nullptr) return single;
  return {network, encoded, nameDataFile, dataFileLimit};
}

void write(const Contents& contents, const fs::path& path, Stage& stage) {
  AtomicFile file(path);
  const auto writeBytes = [&](std::string_view bytes) {
    for (size_t start = 0; start < bytes.size(); start += kWriteBytes) {
      const std::string_view part = bytes.substr(start, kWriteBytes);
      file.write(part);
      stage.advance(std::ssize(part));
    }
  };
  for (const auto& [bytes, source] : contents.pieces) {
    writeBytes(bytes);
    if (!source) continue;
    const Tensor tensor = source->read();
    if (tensor.byteSize() != source->byteSize()) {
      throw Error(fmt::format("A tensor of shape {} came with {} bytes in place of {}.",
                              formatShape(source->shape), tensor.byteSize(), source->byteSize()));
    }
    writeBytes(tensor.bytes());
  }
  file.commit();
}

// No file is overwritten: an earlier export, or a copy of it, needs its data.
fs::path freeDataPath(const fs::path& model) {
  std::error_code missing;
  fs::path path = model.string() + ".data";
  for (int number = 2; fs::exists(fs::symlink_status(path, missing)); ++number)
    path = fmt::format("{}.{}.data", model.string(), number);
  return path;
}

}  // namespace

int64_t writtenSize(const Network& network, int64_t singleFileLimit) {
  return layOut(network, singleFileLimit, [] { return "model.onnx.data"; }).size();
}

fs::path underscoredDataFile(const fs::path& model, size_t number) {
  return model.string() + (number == 0 ? "_data" : fmt::format("_data_{}", number));
}

StagedModel::StagedModel(const Network& network, const fs::path& destination, const Progress& progress,
                         int64_t singleFileLimit, DataFileName dataFileName)
    : staging_(destination) {
  const bool isSplit = dataFileName == DataFileName::Underscored;
  const auto nameDataFile = [&] {
    const fs::path name =
        (isSplit ? underscoredDataFile(destination, dataFiles_.size()) : freeDataPath(destination))
            .filename();
    dataFiles_.push_back(path().parent_path() / name);
    return name.string();
  };
  const Layout layout = layOut(network, singleFileLimit, nameDataFile, isSplit ? singleFileLimit : INT64_MAX);
  Stage stage(progress, "Writing the model", layout.size());
  write(layout.model, path(), stage);
  for (size_t i = 0; i < dataFiles_.size(); ++i) write(layout.dataFiles[i], dataFiles_[i], stage);
  progress.throwIfStopped();
}

}  // namespace quantscope
