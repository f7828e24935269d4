#include "core/quantize/emit/widened_codes.h"

#include "core/grids/multipliers.h"
#include "core/quantize/emit/stored_digits.h"

namespace quantscope {

std::string storeWidenedCodes(GraphWriter& writer, const std::string& name, const LayerEncoding& layer,
                              const ChannelLayout& layout, const Shape& shape) {
  const std::shared_ptr<const Grid> grid(layer.weight, &layer.weight->grid);
  const Tiling& tiling = grid->tiling;
  const bool inBlocks = !grid->channelScales.empty();
  const Shape view = inBlocks                   ? Shape{tiling.rows, tiling.columns}
                     : grid->zeroPoints.empty() ? shape
                                                : Shape{layout.outer, layout.channels, layout.inner};
  const Shape gridShape =
      inBlocks ? Shape{tiling.tilesDown(), tiling.tilesAcross()} : Shape{tiling.tileCount(), 1};
  const auto byTile = [&](const char* suffix, const auto& numbersOf) {
    const std::string stored = writer.store(
        name + suffix, {ElementType::Int8, gridShape, fingerprint(layer.weight->codes.identity, suffix),
                        [=] { return Tensor::of(ElementType::Int8, gridShape, numbersOf(*grid)); }});
    return inBlocks ? spreadOverBlocks(writer, stored, tiling) : stored;
  };

  std::string codes = StoredDigits(writer, name, layer.weight->codes, grid->format, 1, {ElementType::Int8})
                          .widen(writer, view);
  if (!grid->zeroPoints.empty()) {
    const auto zeroPointsOf = [](const Grid& own) {
      return std::vector<int8_t>(own.zeroPoints.begin(), own.zeroPoints.end());
    };
    codes = writer.add("Sub", {codes, byTile("_zero_point", zeroPointsOf)});
  }
  if (inBlocks) codes = writer.add("Mul", {codes, byTile("_multiplier", &multipliersOf)});
  return view == shape ? codes : writer.reshape(codes, shape);
}

Grid widenedGrid(const LayerEncoding& layer, const ChannelLayout& layout) {
  return {.format = Format::Int8,
          .tiling = tile(layout, layer.kernelScheme().granularity),
          .lowestCode = -kLargestWidenedCode,
          .highestCode = kLargestWidenedCode,
          .scales = layer.weight->grid.kernelScales()};
}

}  // namespace quantscope
