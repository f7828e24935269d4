#include "core/model/network_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/atomic_file.h"
#include "core/base/text.h"
#include "core/model/model.h"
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
  Layout(const Network& network, std::string_view encoded, std::string dataName = {})
      : network_(network), dataName_(std::move(dataName)) {
    model = layOut(wire::Message::Model, encoded);
  }

  Contents model;
  Contents data;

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
    if (dataName_.empty()) {
      tensor.clear_data_location();
      contents.add(tensor.SerializeAsString() +
                       wire::header(onnx::TensorProto::kRawDataFieldNumber, source.byteSize()),
                   &source);
      return contents;
    }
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
  std::string dataName_;
};

Layout layOut(const Network& network, int64_t singleFileLimit,
              const std::function<std::string()>& nameDataFile) {
  std::string encoded;
  if (!network.proto.SerializeToString(&encoded))
    throw Error("The model's structure exceeds protobuf's limit of 2 GiB.");
  Layout single(network, encoded);
  if (single.model.size <= singleFileLimit || single.model.pieces.front().tensor == nullptr) return single;
  return {network, encoded, nameDataFile()};
}

void write(const Contents& contents, AtomicFile& file, Stage& stage) {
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
}

bool isAmong(const fs::path& path, const std::vector<fs::path>& files) {
  return std::ranges::any_of(files, [&](const fs::path& file) {
    std::error_code error;
    return fs::equivalent(path, file, error);
  });
}

bool isTaken(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

fs::path dataPath(const fs::path& model, int number) {
  return model.string() + (number == 1 ? ".data" : fmt::format(".{}.data", number));
}

// No file is overwritten, because the earlier export needs its data until the new model file is in place.
fs::path freeDataPath(const fs::path& model) {
  int number = 1;
  while (isTaken(dataPath(model, number))) ++number;
  return dataPath(model, number);
}

// The data files that an earlier export at this path wrote and still uses.
std::vector<fs::path> earlierData(const fs::path& model, const Progress& progress) {
  std::vector<fs::path> found;
  // Exports alternate between two free names, so the numbers have gaps of one at most.
  for (int number = 1; isTaken(dataPath(model, number)) || isTaken(dataPath(model, number + 1)); ++number) {
    found.push_back(dataPath(model, number));
  }
  try {
    const auto used = found.empty() ? found : readModel(model, progress.silent())->dataFiles;
    std::erase_if(found, [&](const fs::path& path) { return !isAmong(path, used); });
    return found;
  } catch (const InputError&) {
    return {};
  }
}

void removeQuietly(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
}

}  // namespace

int64_t writtenSize(const Network& network, int64_t singleFileLimit) {
  const Layout layout = layOut(network, singleFileLimit, [] { return "model.onnx.data"; });
  return layout.model.size + layout.data.size;
}

std::vector<fs::path> writeNetwork(const Network& network, const fs::path& path, const Progress& progress,
                                   const std::vector<fs::path>& spare, int64_t singleFileLimit) {
  if (isAmong(path, spare)) {
    throw InputError(fmt::format("Writing {} would overwrite the source model. Choose another name.",
                                 printable(path.string())));
  }
  const std::vector<fs::path> obsolete = earlierData(path, progress);
  std::vector<fs::path> written = {path};
  const Layout layout = layOut(network, singleFileLimit,
                               [&] { return written.emplace_back(freeDataPath(path)).filename().string(); });

  Stage stage(progress, "Writing the model", layout.model.size + layout.data.size);
  AtomicFile modelFile(path);
  write(layout.model, modelFile, stage);
  if (written.size() > 1) {
    AtomicFile dataFile(written.back());
    write(layout.data, dataFile, stage);
    dataFile.commit();
  }
  try {
    progress.throwIfStopped();
    modelFile.commit();
  } catch (...) {
    if (written.size() > 1) removeQuietly(written.back());
    throw;
  }
  for (const fs::path& file : obsolete) {
    if (!isAmong(file, spare)) removeQuietly(file);
  }
  return written;
}

}  // namespace quantscope
