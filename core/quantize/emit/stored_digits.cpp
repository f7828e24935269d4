#include "core/quantize/emit/stored_digits.h"

#include "core/formats/convert.h"
#include "core/formats/packing.h"

namespace quantscope {
namespace {

// What each digit adds. The first plane brings the offset.
std::vector<float> digitValues(const FormatInfo& format, const Plane& plane, int offset) {
  std::vector<float> values(plane.base);
  if (format.coding == Coding::Codebook) {
    std::ranges::copy(format.codebook, values.begin());
    return values;
  }
  for (int digit = 0; digit < plane.base; ++digit)
    values[digit] =
        static_cast<float>(digit * plane.unit + (plane.unit == 1 ? format.lowestCode + offset : 0));
  return values;
}

std::vector<float> valuesOfPairs(const std::vector<float>& values) {
  std::vector<float> pairs;
  for (const float high : values) {
    for (const float low : values) pairs.push_back(low + 16 * high);
  }
  return pairs;
}

// The values of each byte's digits, as [256, digits]. It is computed at load, since it would outweigh a small
// layer.
std::string byteTable(GraphWriter& writer, const Tensor& values, int digits) {
  const auto number = [&](int64_t value) { return writer.integers(ElementType::Int32, {}, {value}); };
  const std::string digitTable = writer.shared(fingerprint("digits", values.size()), [&] {
    const std::string bytes = writer.shared(fingerprint("bytes"), [&] {
      return writer.reshape(writer.add("Range", {number(0), number(256), number(1)}), {256, 1});
    });
    std::vector<int64_t> powers{1};
    while (std::ssize(powers) < digits) powers.push_back(powers.back() * values.size());
    const std::string shifted =
        writer.add("Div", {bytes, writer.integers(ElementType::Int32, {digits}, powers)});
    return writer.add("Mod", {shifted, number(values.size())});
  });
  return writer.shared(fingerprint("table", values.type(), values.bytes()),
                       [&] { return writer.add("Gather", {writer.constant(values), digitTable}); });
}

}  // namespace

// Each plane is cast to indices, looked up and reshaped, and all but the first are added.
double wideningBytes(Format format, double widenedBytes) {
  double bytes = -widenedBytes;
  for (const Plane& plane : planesOf(format)) bytes += 4.0 / plane.digits + 3 * widenedBytes;
  return bytes;
}

StoredDigits::StoredDigits(GraphWriter& writer, const std::string& name, const TensorSource& codes,
                           Format format, int64_t rows, const Widening& widening) {
  const int perValue = widening.inNibbles ? 2 : 1;
  length_ = codes.size() / rows / perValue;
  padded_ = paddedLength(format, codes.size() / rows) / perValue;
  for (const Plane& plane : planesOf(format)) {
    std::vector<float> values = digitValues(infoOf(format), plane, widening.offset);
    if (widening.inNibbles) values = valuesOfPairs(values);
    const Tensor list =
        convert(Tensor::of(ElementType::Float32, {std::ssize(values)}, values), widening.type);
    const TensorSource bytes{ElementType::UInt8,
                             {rows, padded_ * perValue / plane.digits},
                             fingerprint(codes.identity, "plane", rows, plane.unit),
                             [=] { return packPlane(codes.read(), format, plane, rows); }};
    planes_.push_back(
        {writer.store(name + "_quantized", bytes), byteTable(writer, list, plane.digits / perValue)});
  }
}

std::string StoredDigits::sumOf(GraphWriter& writer, const std::vector<StoredPlane>& planes,
                                const std::string& shape) {
  std::string sum;
  for (const auto& [bytes, table] : planes) {
    const std::string values = writer.add("Gather", {table, writer.cast(bytes, ElementType::Int32)});
    const std::string term = writer.add("Reshape", {values, shape});
    sum = sum.empty() ? term : writer.add("Add", {sum, term});
  }
  return sum;
}

std::string StoredDigits::withoutPadding(GraphWriter& writer, const std::string& rows) const {
  if (padded_ == length_) return rows;
  return writer.add("Slice", {rows, writer.list({0}), writer.list({length_}), writer.list({-1})});
}

std::string StoredDigits::widen(GraphWriter& writer, const Shape& shape) const {
  if (padded_ == length_) return sumOf(writer, planes_, writer.list(shape));
  return writer.reshape(withoutPadding(writer, sumOf(writer, planes_, writer.list({-1, padded_}))), shape);
}

std::string StoredDigits::widenRows(GraphWriter& writer, const onnx::NodeProto& gather,
                                    const Shape& row) const {
  std::vector<StoredPlane> rows = planes_;
  for (StoredPlane& plane : rows) plane.bytes = writer.add("Gather", {plane.bytes, gather.input(1)});
  if (gather.has_name()) writer.last().set_name(gather.name());
  const std::string shape = writer.gatheredShape(gather.input(1), row);
  if (padded_ == length_) return sumOf(writer, rows, shape);
  const std::string padded = sumOf(writer, rows, writer.gatheredShape(gather.input(1), {padded_}));
  return writer.add("Reshape", {withoutPadding(writer, padded), shape});
}

}  // namespace quantscope
