#include "core/model/read_structure.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/model/limits.h"
#include "core/model/network.h"
#include "core/model/wire_format.h"

namespace quantscope {
namespace {

using namespace std::string_view_literals;
using onnx::TensorProto;
using wire::Message;

struct OtherFormat {
  size_t offset;
  std::string_view signature;
  std::string_view description;
  std::string_view remedy = "Export the model to ONNX from the framework that made it.";
};

constexpr std::string_view kDownloadAgain = "Download the model file itself.";
constexpr OtherFormat kOtherFormats[] = {
    {0, "version https://git-lfs", "a Git LFS pointer", "Run `git lfs pull` to fetch the model itself."},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint",
     "Unpack it, or export the model to ONNX, as with torch.onnx.export."},
    {0, "\x80\x02", "a Python pickle, such as an old PyTorch checkpoint"},
    {0, "\x80\x03", "a Python pickle, such as an old PyTorch checkpoint"},
    {0, "\x80\x04", "a Python pickle, such as an old PyTorch checkpoint"},
    {0, "\x80\x05", "a Python pickle, such as an old PyTorch checkpoint"},
    {5, "\0\0\0{"sv, "a safetensors file, which holds weights but no graph"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "in ONNX Runtime's own format", "Open the .onnx file that it was converted from."},
    {0, "\x93NUMPY", "a NumPy array", "Give it as samples, beside a model."},
    {0, "\x1f\x8b", "a gzip archive", "Unpack it first."},
    {0, "<!DOCTYPE", "a web page", kDownloadAgain},
    {0, "<!doctype", "a web page", kDownloadAgain},
    {0, "<html", "a web page", kDownloadAgain},
};

void refuseOtherFormats(const InputFile& file) {
  std::string start(std::min<int64_t>(file.size(), 64), '\0');
  file.read(0, start);
  for (const OtherFormat& format : kOtherFormats) {
    if (format.offset < start.size() && start.substr(format.offset).starts_with(format.signature)) {
      throw InputError(
          fmt::format("It is not an ONNX model: it is {}. {}", format.description, format.remedy));
    }
  }
}

[[noreturn]] void failAsDamaged() {
  throw InputError("It is not an ONNX model, or it is damaged. Export or download it again.");
}

// These fields hold the values exactly as memory does.
bool holdsPlainValues(int field) {
  return field == TensorProto::kRawDataFieldNumber || field == TensorProto::kFloatDataFieldNumber ||
         field == TensorProto::kDoubleDataFieldNumber;
}

// Copies the file's encoding field by field, leaving out large values and counting the rest.
class Skimmer {
 public:
  Skimmer(const InputFile& file, const Progress& progress) : file_(file), progress_(progress) {}

  Structure read() {
    copyMessage(Message::Model, 0, file_.size(), 0);
    Structure structure{.nodeCount = nodes_};
    if (!structure.proto.ParseFromString(copy_) || !structure.proto.has_graph()) failAsDamaged();
    return structure;
  }

 private:
  static constexpr int64_t kWindowBytes = 16 << 10;
  static constexpr int kMessageDepth = 100;  // protobuf's limit

  std::string_view peek(int64_t offset, int64_t length) {
    if (offset < windowStart_ || offset + length > windowStart_ + std::ssize(window_)) {
      progress_.report("Reading the model", offset, file_.size());
      windowStart_ = offset;
      window_.resize(std::min(kWindowBytes, file_.size() - offset));
      file_.read(offset, window_);
    }
    return std::string_view(window_).substr(offset - windowStart_, length);
  }

  wire::Field fieldAt(int64_t offset, int64_t end) {
    const auto field = wire::fieldAt(peek(offset, std::min(wire::Field::kLongestHeader, end - offset)));
    if (!field) failAsDamaged();
    if (field->size() <= end - offset) return *field;
    // An ONNX file opens with its IR version.
    if (end != file_.size() || peek(0, 1) != "\x08") failAsDamaged();
    throw InputError(
        fmt::format("It is truncated: it has {} bytes and needs at least {}. Copy or download it again.",
                    file_.size(), offset + field->size()));
  }

  void copyBytes(int64_t offset, int64_t length) {
    if (length > limits::kStructureBytes - std::ssize(copy_)) {
      throw InputError("Its structure exceeds the limit of 2 GB. Save it with external data.");
    }
    if (length <= kWindowBytes) {
      copy_ += peek(offset, length);
    } else {
      copy_.resize(copy_.size() + length);
      file_.read(offset, std::span(copy_).last(length));
    }
  }

  // Values may be spread over several fields, and then they are parsed like any others.
  bool hasValuesInOnePiece(int64_t offset, int64_t end) {
    int pieces = 0;
    while (offset < end && pieces < 2) {
      const wire::Field field = fieldAt(offset, end);
      pieces += holdsPlainValues(field.number) && (!field.isDelimited || field.payloadBytes > 0) ? 1 : 0;
      offset += field.size();
    }
    return pieces == 1;
  }

  void leaveOnDisk(int64_t offset, int64_t length) {
    TensorProto reference;
    for (const auto& [key, value] : {std::pair(kOwnOffsetKey, offset), std::pair(kOwnLengthKey, length)}) {
      auto& entry = *reference.add_external_data();
      entry.set_key(std::string(key));
      entry.set_value(std::to_string(value));
    }
    copy_ += reference.SerializeAsString();
  }

  void copyNested(Message message, const wire::Field& field, int64_t payload, int depth) {
    if (depth > kMessageDepth) {
      throw InputError(
          fmt::format("Its graphs or types are nested beyond the limit of {} levels.", limits::kGraphDepth));
    }
    if (message == Message::Node && ++nodes_ > limits::kNodes) {
      throw InputError(fmt::format("It has more nodes than the limit of {}.", limits::kNodes));
    }
    const size_t start = copy_.size();
    copy_ += wire::header(field.number, 0, true);
    const size_t headerBytes = copy_.size() - start;
    copyMessage(message, payload, payload + field.payloadBytes, depth);
    const auto length = static_cast<int64_t>(copy_.size() - start - headerBytes);
    copy_.replace(start, headerBytes, wire::header(field.number, length, true));
  }

  void copyMessage(Message message, int64_t offset, int64_t end, int depth) {
    const bool mayLeaveValues = message == Message::Tensor && end - offset >= Network::kInlineBytes &&
                                hasValuesInOnePiece(offset, end);
    while (offset < end) {
      const wire::Field field = fieldAt(offset, end);
      const int64_t payload = offset + field.headerBytes;
      if (field.isDelimited && ++entries_ > limits::kEntries) {
        throw InputError(fmt::format("It has more names, attributes and dimensions than the limit of {}.",
                                     limits::kEntries));
      }
      if (const auto nested = field.isDelimited ? wire::messageIn(message, field.number) : std::nullopt) {
        copyNested(*nested, field, payload, depth + 1);
      } else if (mayLeaveValues && holdsPlainValues(field.number) &&
                 field.payloadBytes >= Network::kInlineBytes) {
        leaveOnDisk(payload, field.payloadBytes);
      } else if (message != Message::Model || field.number != onnx::ModelProto::kTrainingInfoFieldNumber) {
        copyBytes(offset, field.size());
      }
      offset += field.size();
    }
  }

  const InputFile& file_;
  const Progress& progress_;
  std::string window_;
  int64_t windowStart_ = 0;
  std::string copy_;
  int64_t nodes_ = 0;
  int64_t entries_ = 0;
};

}  // namespace

Structure readStructure(const InputFile& file, const Progress& progress) {
  if (file.size() == 0) throw InputError("The file is empty. Export or download it again.");
  try {
    return Skimmer(file, progress).read();
  } catch (const InputError&) {
    refuseOtherFormats(file);
    throw;
  }
}

}  // namespace quantscope
