#include "core/quantize/emit/packed_weight.h"

#include "core/backend/onnxruntime.h"
#include "core/base/chunks.h"
#include "core/calibrate/hessian.h"
#include "core/formats/convert.h"
#include "core/formats/packing.h"
#include "core/quantize/emit/stored_digits.h"

namespace quantscope {
namespace {

// The kernel's accuracy levels.
constexpr int64_t kInFloat = 1;
constexpr int64_t kInInt8 = 4;

// Row-major [channels, blocks], from a number for each tile.
template <class Number>
std::vector<Number> byBlock(const std::vector<Number>& perTile, const Tiling& tiling,
                            const ChannelLayout& layout, int64_t blocks, int64_t blockSize) {
  std::vector<Number> numbers(layout.channels * blocks);
  for (int64_t i = 0; i < std::ssize(numbers) && !perTile.empty(); ++i)
    numbers[i] = perTile[tiling.tileAt(weightIndex(layout, i / blocks, i % blocks * blockSize))];
  return numbers;
}

// A row for each channel.
Tensor byChannel(const Tensor& codes, const ChannelLayout& layout) {
  return layout.outer == 1 ? codes.reshaped({layout.channels, layout.inner})
                           : transpose(codes.reshaped({layout.outer, layout.channels}), {1, 0});
}

Tensor paddedRows(const Tensor& rows, int64_t length) {
  const int64_t own = rows.shape()[1];
  if (own == length) return rows;
  Tensor padded(rows.type(), {rows.shape()[0], length});
  const std::span<uint8_t> to = padded.fill<uint8_t>();
  std::ranges::fill(to, 0);
  for (int64_t row = 0; row < rows.shape()[0]; ++row)
    std::ranges::copy(rows.values<uint8_t>().subspan(row * own, own), &to[row * length]);
  return padded;
}

// The signed format of the kernel's width, or the unsigned one of the codes.
Format kernelFormat(Format format, int bits) {
  if (infoOf(format).bits == bits) return format;
  return bits == 4 ? Format::Int4 : Format::Int8;
}

}  // namespace

PackedWeight::PackedWeight(GraphWriter& writer, const Encoding& encoding, size_t layer)
    : layer_(encoding.layers[layer]),
      prepared_(encoding.prepared->layers[layer]),
      bits_(layer_.packing.bits),
      offset_(-infoOf(kernelFormat(layer_.weight->grid.format, bits_)).lowestCode),
      width_(prepared_.layout.outer * prepared_.layout.inner),
      blockSize_(packedBlockSize(layer_.scheme.granularity, width_)),
      blocks_(divideUp(width_, blockSize_)),
      kernelType_(layer_.weight->grid.halfScales ? prepared_.values.type : ElementType::Float32) {
  const std::string& name = encoding.model->layers[layer].value;
  writer.setTopic(name);
  storeCodes(writer, name);
  storeGrid(writer, name);
  if (!prepared_.gathered) return;

  const int64_t rows = prepared_.layout.channels;
  rowScales_ = writer.reshape(writer.cast(scales_, ElementType::Float32), {rows, blocks_, 1, 1});
  if (zeroPoints_.empty()) return;
  const std::string padded = writer.reshape(digitsOf(writer, zeroPoints_), {rows, -1, 1, 1});
  rowZeroPoints_ = writer.add("Slice", {padded, writer.list({0}), writer.list({blocks_}), writer.list({1})});
}

void PackedWeight::storeCodes(GraphWriter& writer, const std::string& name) {
  const TensorSource& codes = layer_.weight->codes;
  const Format format = layer_.weight->grid.format;
  const ChannelLayout layout = prepared_.layout;
  const Shape shape{layout.channels, blocks_, blockSize_ * bits_ / 8};
  const Fingerprint identity = fingerprint(codes.identity, "blocks", blockSize_);
  if (infoOf(format).bits < bits_) {
    const int64_t length = blocks_ * blockSize_;
    const TensorSource rows{codes.type, {layout.channels, length}, identity, [=] {
                              return paddedRows(byChannel(codes.read(), layout), length);
                            }};
    StoredDigits(writer, name, rows, format, 1, {ElementType::UInt8, offset_, bits_ == 4})
        .widen(writer, shape);
    writer.finishAs(codes_ = writer.newName(name + kPackedSuffix));
    return;
  }
  const auto pack = [=, size = blockSize_] {
    return packBlocks(byChannel(codes.read(), layout), format, size);
  };
  const std::string bytes = writer.store(name + "_quantized", {ElementType::UInt8, shape, identity, pack});
  // With its optimizations off, the runtime would prepare constant codes before the scales are cast, and
  // compute wrongly. Behind an Identity they are constant only where the scales are.
  codes_ = writer.add("Identity", {bytes}, writer.newName(name + kPackedSuffix));
}

void PackedWeight::storeGrid(GraphWriter& writer, const std::string& name) {
  const std::shared_ptr<const Grid> grid(layer_.weight, &layer_.weight->grid);
  const ChannelLayout layout = prepared_.layout;
  const Fingerprint identity = fingerprint(layer_.weight->codes.identity, "blocks", blockSize_);
  const int64_t stored = layer_.scheme.granularity.kind == Granularity::Kind::Block ? blocks_ : 1;
  const ElementType type = grid->halfScales ? ElementType::Float16 : ElementType::Float32;
  const auto scales = [grid, layout, stored, type, size = blockSize_] {
    return convert(Tensor::of(ElementType::Float32, {layout.channels, stored},
                              byBlock(grid->scales, grid->tiling, layout, stored, size)),
                   type);
  };
  scales_ = writer.store(name + "_scale",
                         {type, {layout.channels, stored}, fingerprint(identity, "scales"), scales});
  if (type != kernelType_) scales_ = writer.cast(scales_, kernelType_);
  if (stored != blocks_) scales_ = writer.add("Expand", {scales_, writer.list({layout.channels, blocks_})});

  const int middle = (1 << (bits_ - 1)) - offset_;
  if (grid->zeroPoints.empty() ? middle == 0
                               : std::ranges::count(grid->zeroPoints, middle) == std::ssize(grid->zeroPoints))
    return;
  const Shape shape{layout.channels, divideUp(blocks_ * bits_, 8)};
  const auto zeroPoints = [grid, layout, shape, blocks = blocks_, size = blockSize_, bits = bits_] {
    const Tensor codes = Tensor::of(ElementType::Int32, {layout.channels, blocks},
                                    byBlock(grid->zeroPoints, grid->tiling, layout, blocks, size));
    return packBlocks(convert(codes, infoOf(grid->format).codeType), kernelFormat(grid->format, bits),
                      8 / bits)
        .reshaped(shape);
  };
  zeroPoints_ = writer.store(name + "_zero_point", {ElementType::UInt8, shape,
                                                    fingerprint(identity, "zero points", bits_), zeroPoints});
}

void PackedWeight::multiply(GraphWriter& writer, const onnx::NodeProto& product) const {
  writer.setTopic(product.output(0));
  const bool casts = kernelType_ != prepared_.values.type;
  std::vector inputs{casts ? writer.cast(product.input(0), kernelType_) : product.input(0), codes_, scales_};
  if (!zeroPoints_.empty()) inputs.push_back(zeroPoints_);
  std::string result = writer.addRuntimeOperator("MatMulNBits", inputs);
  if (product.has_name()) writer.last().set_name(product.name());
  setIntAttribute(writer.last(), "K", width_);
  setIntAttribute(writer.last(), "N", prepared_.layout.channels);
  setIntAttribute(writer.last(), "bits", bits_);
  setIntAttribute(writer.last(), "block_size", blockSize_);
  setIntAttribute(writer.last(), "accuracy_level", layer_.packing.roundsInput ? kInInt8 : kInFloat);
  if (casts) result = writer.cast(result, prepared_.values.type);
  if (hasInput(product, 2)) writer.add("Add", {result, product.input(2)});
  writer.finishAs(product.output(0));
}

// As floats, along a new last axis.
std::string PackedWeight::digitsOf(GraphWriter& writer, const std::string& bytes) const {
  std::vector<float> table;
  for (int byte = 0; byte < 256; ++byte) {
    for (int shift = 0; shift < 8; shift += bits_)
      table.push_back(static_cast<float>(byte >> shift & ((1 << bits_) - 1)));
  }
  return writer.add("Gather",
                    {writer.floats({256, 8 / bits_}, table), writer.cast(bytes, ElementType::Int32)});
}

void PackedWeight::lookUp(GraphWriter& writer, const onnx::NodeProto& gather) const {
  writer.setTopic(gather.output(0));
  const auto rowsOf = [&](const std::string& table) {
    return writer.add("Gather", {table, gather.input(1)});
  };
  const std::string bytes = rowsOf(codes_);
  if (gather.has_name()) writer.last().set_name(gather.name());
  const std::string zero = rowZeroPoints_.empty() ? writer.floats({}, {static_cast<float>(1 << (bits_ - 1))})
                                                  : rowsOf(rowZeroPoints_);
  const std::string steps = writer.add("Sub", {digitsOf(writer, bytes), zero});
  const std::string blocks = writer.add("Mul", {steps, rowsOf(rowScales_)});
  const std::string shape =
      writer.add("Concat", {writer.add("Shape", {gather.input(1)}), writer.list({blocks_ * blockSize_})});
  setIntAttribute(writer.last(), "axis", 0);
  std::string rows = writer.add("Reshape", {blocks, shape});
  if (blocks_ * blockSize_ != width_)
    rows = writer.add("Slice", {rows, writer.list({0}), writer.list({width_}), writer.list({-1})});
  if (prepared_.values.type != ElementType::Float32) writer.cast(rows, prepared_.values.type);
  writer.finishAs(gather.output(0));
}

}  // namespace quantscope
