#include "core/quantize/emit/stored_constant.h"

#include <cmath>
#include <limits>

#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/quantize/encoding.h"

namespace quantscope {
namespace {

QuantParams paramsOf(Interval range, ElementType type, float biasScale) {
  const float reach = std::max(-range.low, range.high);
  if (type == ElementType::Int32)
    return {std::max({biasScale, reach / kLargestBiasCode, std::numeric_limits<float>::min()})};
  // A single number stays exact, which an exponent must. A coarser grid can exhaust QNN's compiler.
  const int middle = 1 << (bitsOf(type) - 1);
  if (const float scale = reach / static_cast<float>(middle); range.low == range.high && std::isnormal(scale))
    return {scale, range.low < 0 ? middle : 0};
  return paramsFor(range, 0, 2 * middle - 1, false);
}

}  // namespace

std::string storeAsCodes(GraphWriter& writer, const std::string& name, const Tensor& values, ElementType type,
                         float biasScale) {
  const QuantParams params = paramsOf(extremes(values.floats()), type, biasScale);
  const bool isBias = type == ElementType::Int32;
  const double lowest = isBias ? -kLargestBiasCode : 0;
  const double highest = isBias ? kLargestBiasCode : (1 << bitsOf(type)) - 1;
  Tensor codes(ElementType::Int32, values.shape());
  std::ranges::transform(values.floats(), codes.fill<int32_t>().begin(), [&](double value) {
    return static_cast<int32_t>(
        std::clamp(std::nearbyint(value / params.scale) + params.zeroPoint, lowest, highest));
  });
  const Tensor stored = convert(codes, type);
  return writer.add("DequantizeLinear",
                    {stored.size() == 1 ? writer.constant(stored)
                                        : writer.store(name + "_quantized", TensorSource::of(stored)),
                     writer.floats({}, {params.scale}), writer.integers(type, {}, {params.zeroPoint})});
}

}  // namespace quantscope
