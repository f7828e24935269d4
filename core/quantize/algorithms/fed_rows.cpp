#include "core/quantize/algorithms/fed_rows.h"

#include <cmath>

namespace quantscope {

Tensor dividedRows(const Tensor& rows, std::span<const float> factors) {
  if (factors.empty()) return rows;
  const Shape& shape = rows.shape();
  const int64_t width = shape[2];
  Tensor divided(ElementType::Float32, shape);
  const float* from = rows.floats().data();
  float* to = divided.fill<float>().data();
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const float* own = &factors[row / shape[1] * width];
    for (int64_t i = 0; i < width; ++i) *to++ = *from++ / own[i];
  }
  return divided;
}

Tensor roundedRows(const Tensor& rows, const Tensor& input, const QdqPair* qdq, Activations activations) {
  const bool inBytes = qdq ? bitsOf(codeTypeOf(qdq->type)) == 8 : activations == Activations::Dynamic;
  if (!inBytes || rows.size() == 0) return rows;
  const Interval range = extremes(input.floats());
  if (std::isnan(range.low)) return rows;
  const QuantParams params = qdq ? qdq->params : paramsFor(range, 0, 255, false);
  const FormatInfo& format = infoOf(activations == Activations::Int8 ? Format::Int8 : Format::UInt8);
  const Grid grid{.format = format.format,
                  .tiling = {1, rows.size(), 1, rows.size()},
                  .lowestCode = format.lowestCode,
                  .highestCode = format.highestCode,
                  .scales = {params.scale},
                  .zeroPoints = {params.zeroPoint}};
  return dequantize(quantize(rows.floats(), grid).codes, grid).reshaped(rows.shape());
}

}  // namespace quantscope
