#include "core/quantize/emit/stored_weight.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/formats/convert.h"
#include "core/formats/packing.h"
#include "core/quantize/emit/widened_codes.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

constexpr size_t kScalesWorthACast = 16;

Tensor reinterpreted(const Tensor& tensor, ElementType type) {
  Tensor result(type, tensor.shape());
  std::memcpy(result.fill<char>().data(), tensor.bytes().data(), tensor.byteSize());
  return result;
}

// What each code of an 8-bit float stands for. Gather takes no such type, so they are looked up by their
// bytes.
std::vector<float> tableOf(const FormatInfo& format) {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  const Grid unit{.format = format.format, .tiling = {1, 256, 1, 256}, .scales = {1}};
  const Tensor values = dequantize(Tensor::of(format.codeType, {256}, bytes), unit);
  std::vector<float> table;
  for (const float value : values.floats()) table.push_back(std::isfinite(value) ? value : 0);
  return table;
}

}  // namespace

StoredWeight::StoredWeight(GraphWriter& writer, const Encoding& encoding, size_t layer)
    : name_(encoding.model->layers[layer].value),
      layer_(encoding.layers[layer]),
      prepared_(encoding.prepared->layers[layer]),
      scheme_(layer_.kernelScheme()),
      grid_(layer_.widened ? std::make_shared<const Grid>(widenedGrid(layer_, prepared_.layout))
                           : std::shared_ptr<const Grid>(layer_.weight, &layer_.weight->grid)),
      format_(infoOf(grid_->format)),
      unpacked_(layer_.form == WeightForm::Unpacked),
      halfScales_(grid_->halfScales && grid_->scales.size() > kScalesWorthACast &&
                  (unpacked_ || !encoding.backend().qdq.floatScales)),
      spellsZeros_(layer_.scheme.isCalibrated() || layer_.form == WeightForm::Trainable ||
                   encoding.backend().takesWholeGraphs()) {
  writer.setTopic(name_);
  chooseShapes();
  byRows_ &= !encoding.backend().takesWholeGraphs();  // it computes on no plain integers
  if (format_.hasScale()) storeGrid(writer);
  storeCodes(writer);

  std::string value = unpacked_ ? decode(writer, stored_) : dequantize(writer);
  if (view_ != prepared_.values.shape) value = writer.reshape(value, prepared_.values.shape);
  if (!unpacked_ && encoding.backend().misreads(scheme_, prepared_)) value = writer.barrier(value);
  finish(writer, value, name_);
}

void StoredWeight::chooseShapes() {
  const Tiling& tiling = grid_->tiling;
  const ChannelLayout& layout = prepared_.layout;
  const Kind kind = format_.hasScale() ? scheme_.granularity.kind : Kind::Tensor;
  view_ = prepared_.values.shape;
  byRows_ = unpacked_ && prepared_.gathered && (kind == Kind::Tensor || prepared_.channelAxis == 0) &&
            view_.size() == 2;
  if (kind == Kind::Block) {
    view_ = {tiling.rows, tiling.columns};
    gridShape_ = {tiling.tilesDown(), tiling.tilesAcross()};
    axis_ = tiling.tileRows > 1 ? 0 : 1;
  } else if (kind == Kind::Channel) {
    if (!prepared_.channelAxis) view_ = {layout.outer, layout.channels, layout.inner};
    axis_ = prepared_.channelAxis.value_or(1);
    gridShape_ = {layout.channels};
    if (unpacked_) gridShape_.resize(view_.size() - axis_, 1);
  }
}

void StoredWeight::storeGrid(GraphWriter& writer) {
  const std::shared_ptr<const Grid> grid = grid_;
  const Fingerprint identity = fingerprint(layer_.weight->codes.identity, formatShape(gridShape_), unpacked_);
  const auto lazily = [&](ElementType type, const auto& make) {
    return TensorSource{type, gridShape_, fingerprint(identity, type), make};
  };

  const ElementType scaleType = halfScales_ ? ElementType::Float16 : ElementType::Float32;
  stored_.scales =
      writer.store(name_ + "_scale", lazily(scaleType, [grid, scaleType, shape = gridShape_] {
                     return convert(Tensor::of(ElementType::Float32, shape, grid->scales), scaleType);
                   }));

  if (grid->zeroPoints.empty()) {
    // Integer kernels match only where the zero point is spelled out, and QuantizeLinear takes its type from
    // it.
    if (unpacked_ || !spellsZeros_) return;
    Tensor zeros(format_.nativeType, gridShape_);
    std::ranges::fill(zeros.fill<char>(), 0);
    stored_.zeroPoints = writer.constant(zeros);
    return;
  }
  const ElementType type = unpacked_ ? format_.codeType : format_.nativeType;
  stored_.zeroPoints = writer.store(name_ + "_zero_point", lazily(type, [grid, type, shape = gridShape_] {
                                      const Tensor codes =
                                          convert(Tensor::of(ElementType::Int32, shape, grid->zeroPoints),
                                                  infoOf(grid->format).codeType);
                                      return type == codes.type() ? codes : packNative(codes, grid->format);
                                    }));
}

void StoredWeight::storeCodes(GraphWriter& writer) {
  const TensorSource& codes = layer_.weight->codes;
  const Format format = format_.format;
  if (layer_.widened) {
    stored_.codes = storeWidenedCodes(writer, name_, layer_, prepared_.layout, view_);
    return;
  }
  if (unpacked_ && format_.bits < 8) {
    digits_.emplace(writer, name_, codes, format, byRows_ ? view_[0] : 1, StoredDigits::Widening());
    stored_.codes = digits_->widen(writer, view_);
    return;
  }
  TensorSource source{.type = format_.nativeType, .shape = view_};
  if (layer_.form == WeightForm::Trainable) {
    // QuantizeLinear rounds to nearest over the type's whole range; other codes need weights that lie on
    // them.
    const bool plain = layer_.scheme.rounding == Rounding::Nearest && !layer_.scheme.reducedRange;
    source.type = ElementType::Float32;
    source.read = [plain, values = layer_.values, weight = layer_.weight, shape = view_] {
      return (plain ? values.read() : quantscope::dequantize(weight->codes.read(), weight->grid))
          .reshaped(shape);
    };
  } else if (unpacked_ && format_.coding == Coding::ScaledFloat) {
    source.type = ElementType::UInt8;
    source.read = [codes, shape = view_] {
      return reinterpreted(codes.read(), ElementType::UInt8).reshaped(shape);
    };
  } else {
    source.read = [codes, format, shape = view_] { return packNative(codes.read().reshaped(shape), format); };
  }
  source.identity = fingerprint(codes.identity, source.type, formatShape(source.shape), layer_.form);
  stored_.codes =
      writer.store(name_ + (layer_.form == WeightForm::Trainable ? "_float" : "_quantized"), source);
}

std::string StoredWeight::dequantize(GraphWriter& writer) const {
  std::vector<std::string> inputs{stored_.codes, stored_.scales};
  if (halfScales_) inputs[1] = writer.cast(stored_.scales, ElementType::Float32);
  if (!stored_.zeroPoints.empty()) inputs.push_back(stored_.zeroPoints);
  const auto add = [&](const char* op) {
    std::string result = writer.add(op, inputs);
    const Granularity& granularity = scheme_.granularity;
    if (granularity.kind != Kind::Tensor) setIntAttribute(writer.last(), "axis", axis_);
    if (granularity.kind == Kind::Block) setIntAttribute(writer.last(), "block_size", granularity.blockSize);
    return result;
  };
  if (layer_.form == WeightForm::Trainable) inputs[0] = add("QuantizeLinear");
  return add("DequantizeLinear");
}

std::string StoredWeight::decode(GraphWriter& writer, const Operands& operands) const {
  std::string value = operands.codes;
  if (format_.coding == Coding::ScaledFloat) {
    value = writer.add("Gather",
                       {writer.floats({256}, tableOf(format_)), writer.cast(value, ElementType::Int32)});
  } else if (!digits_) {
    value = writer.cast(value, ElementType::Float32);
  }
  if (!format_.hasScale()) return value;

  const auto byWeight = [&](const std::string& byTile) {
    return scheme_.granularity.kind == Kind::Block ? spreadOverBlocks(writer, byTile, grid_->tiling) : byTile;
  };
  if (!operands.zeroPoints.empty())
    value = writer.add("Sub", {value, byWeight(writer.cast(operands.zeroPoints, ElementType::Float32))});
  return writer.add("Mul", {value, byWeight(halfScales_ ? writer.cast(operands.scales, ElementType::Float32)
                                                        : operands.scales)});
}

void StoredWeight::finish(GraphWriter& writer, const std::string& value, const std::string& name) const {
  if (prepared_.values.type != ElementType::Float32) writer.cast(value, prepared_.values.type);
  writer.finishAs(name);
}

bool StoredWeight::canLookUp(const onnx::NodeProto& node) const {
  const int64_t axis = intAttribute(node, "axis", 0);
  return byRows_ && computesBy(node, Arithmetic::Lookup) && node.input(0) == name_ &&
         (axis == 0 || axis == -2);
}

void StoredWeight::lookUp(GraphWriter& writer, const onnx::NodeProto& gather) const {
  writer.setTopic(gather.output(0));
  const std::string& rows = gather.input(1);
  Operands operands = stored_;
  operands.codes = digits_ ? digits_->widenRows(writer, gather) : writer.add("Gather", {stored_.codes, rows});
  if (!digits_ && gather.has_name()) writer.last().set_name(gather.name());
  for (std::string* perRow : {&operands.scales, &operands.zeroPoints}) {
    if (!perRow->empty() && !gridShape_.empty()) *perRow = writer.add("Gather", {*perRow, rows});
  }
  finish(writer, decode(writer, operands), gather.output(0));
}

void StoredWeight::keepGrid(GraphWriter& writer) const {
  if (unpacked_ || !gridShape_.empty()) return;
  const std::string name = writer.last().output(0);
  const std::string rows = writer.newName(name + "_rows");
  writer.finishAs(rows);
  const std::string codes = writer.add("QuantizeLinear", {rows, stored_.scales, stored_.zeroPoints});
  writer.add("DequantizeLinear", {codes, stored_.scales, stored_.zeroPoints}, name);
}

void StoredWeight::multiplyDynamically(GraphWriter& writer, const onnx::NodeProto& product) const {
  writer.setTopic(product.output(0));
  onnx::NodeProto quantizing = makeNode("DynamicQuantizeLinear", {product.input(0)}, writer.newName());
  const std::string scale = *quantizing.add_output() = writer.newName();
  const std::string zeroPoint = *quantizing.add_output() = writer.newName();
  std::vector<std::string> inputs{writer.append(std::move(quantizing)), stored_.codes, zeroPoint};
  if (prepared_.products.front().transposed) {
    inputs[1] = writer.add("Transpose", {stored_.codes});
    setIntsAttribute(writer.last(), "perm", {1, 0});
  }
  const auto inARow = [&](const std::string& grid) {
    return gridShape_.size() > 1 ? writer.reshape(grid, {-1}) : grid;
  };
  if (!stored_.zeroPoints.empty()) inputs.push_back(inARow(stored_.zeroPoints));
  const std::string sums = writer.add("MatMulInteger", inputs);
  if (product.has_name()) writer.last().set_name(product.name());
  const std::string real = writer.cast(sums, ElementType::Float32);
  const std::string result = writer.add("Mul", {real, writer.add("Mul", {scale, inARow(stored_.scales)})});
  if (hasInput(product, 2)) writer.add("Add", {result, product.input(2)});
  writer.finishAs(product.output(0));
}

void StoredWeight::multiplyCodes(GraphWriter& writer, const std::string& codes, const std::string& scale,
                                 const std::string& zeroPoint, const std::string& bias) const {
  const std::string ownZeroPoints = grid_->zeroPoints.empty() ? "" : stored_.zeroPoints;
  writer.addRuntimeOperator("MatMulIntegerToFloat",
                            {codes, stored_.codes, scale, stored_.scales, zeroPoint, ownZeroPoints, bias});
}

}  // namespace quantscope
