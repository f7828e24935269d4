#include "core/grids/codes.h"

#include <fmt/format.h>

#include <cmath>

#include "core/formats/convert.h"
#include "core/formats/packing.h"
#include "core/runtime/session.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Kind = Granularity::Kind;
constexpr int64_t kRows = 50;
constexpr int64_t kColumns = 37;

// A tiling of the matrix, as QuantizeLinear spells it.
struct Spelling {
  Tiling tiling;
  Shape scaleShape;
  std::string attributes;
};

std::vector<Spelling> spellings() {
  constexpr ChannelLayout kByRow{1, kRows, kColumns};
  constexpr ChannelLayout kByColumn{kRows, kColumns, 1};
  return {{tile(kByRow, {Kind::Tensor}), {}, ""},
          {tile(kByRow, {}), {kRows}, "<axis = 0>"},
          {tile(kByColumn, {}), {kColumns}, "<axis = 1>"},
          {tile(kByRow, {Kind::Block, 16}), {kRows, 3}, "<axis = 1, block_size = 16>"},
          {tile(kByColumn, {Kind::Block, 16}), {4, kColumns}, "<axis = 0, block_size = 16>"}};
}

// The graph turns x into the codes q and back into y. Gives q as float32, and y.
std::vector<Tensor> runInRuntime(const std::string& nodes, const std::vector<float>& values,
                                 const Initializers& initializers) {
  const Scratch folder;
  const std::string text = fmt::format(R"(
      <ir_version: 13, opset_import: ["" : 25]>
      round_trip (float[{0},{1}] x) => (float[{0},{1}] codes, float[{0},{1}] y) {{
        {2}
        codes = Cast<to = 1>(q)
      }})",
                                       kRows, kColumns, nodes);
  const Session session(writeModel(folder / "model.onnx", text, initializers), Optimization::Off);
  return session.run({{"x", Tensor::of(ElementType::Float32, {kRows, kColumns}, values)}});
}

Tensor zeroPointsOf(const Grid& grid, const Shape& shape) {
  std::vector<int32_t> zeroPoints = grid.zeroPoints;
  zeroPoints.resize(grid.scales.size());
  const FormatInfo& info = infoOf(grid.format);
  if (info.coding == Coding::ScaledFloat)
    return Tensor::of(info.codeType, shape, std::vector<uint8_t>(zeroPoints.size()));
  return packNative(convert(Tensor::of(ElementType::Int32, shape, zeroPoints), info.codeType), grid.format);
}

// Moves every other value onto a tie or to the next float beside one, where a product with the
// reciprocal would round differently from a division; and some far beyond the grid.
void makeHard(std::vector<float>& values, const Grid& grid) {
  for (int64_t i = 0; i < std::ssize(values); i += 2) {
    const float scale = grid.scales[grid.tiling.tileAt(i)];
    const float tie = (std::floor(values[i] / scale) + 0.5F) * scale;
    values[i] = i % 3 == 0 ? tie : std::nextafter(tie, i % 3 == 1 ? -1e30F : 1e30F);
    if (i % 50 == 0) values[i] *= 100;
  }
}

}  // namespace

class CodesTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void codesAreThoseOfQuantizeLinear_data() {
    QTest::addColumn<Format>("format");
    for (const FormatInfo& info : formatTable()) {
      if (info.hasScale() && info.nativeType != ElementType::Undefined)
        QTest::newRow(std::string(info.name).c_str()) << info.format;
    }
  }

  void codesAreThoseOfQuantizeLinear() {
    QFETCH(const Format, format);
    for (const auto& [tiling, shape, attributes] : spellings()) {
      // ONNX Runtime 1.24 itself departs from the specification here, for about one code in twenty.
      if (format == Format::Int2 && attributes == "<axis = 1>") continue;
      for (const bool symmetric : {true, false}) {
        std::vector<float> values = heavyTailed(kRows * kColumns);
        const Grid grid = chooseGrid(values, tiling, {.format = format, .symmetric = symmetric});
        makeHard(values, grid);
        const std::vector<Tensor> expected = runInRuntime(
            fmt::format("q = QuantizeLinear{0}(x, scale, zero)\n y = DequantizeLinear{0}(q, scale, zero)",
                        attributes),
            values,
            {{"scale", Tensor::of(ElementType::Float32, shape, grid.scales)},
             {"zero", zeroPointsOf(grid, shape)}});
        const Tensor codes = quantize(values, grid).codes;
        if (isConvertible(codes.type()))
          QVERIFY2(std::ranges::equal(toFloat32(codes).floats(), expected[0].floats()), attributes.c_str());
        QVERIFY2(std::ranges::equal(dequantize(codes, grid).floats(), expected[1].floats()),
                 attributes.c_str());
      }
    }
  }

  void sixteenBitFloatsAreThoseOfCast() {
    std::vector<float> values = heavyTailed(kRows * kColumns);
    for (int i = 0; i < std::ssize(values); ++i) {
      // Numbers of 12 and of 9 significant bits hold the ties of the two formats.
      const int digits = i % 3 == 0 ? 2049 + 2 * (i % 1000) : 257 + 2 * (i % 128);
      values[i] = std::ldexp(i % 3 == 2 ? values[i] : static_cast<float>(digits), i % 41 - 37);
    }
    for (const Format format : {Format::Fp16, Format::Bf16}) {
      const std::string nodes = fmt::format("q = Cast<to = {}>(x)\n y = Cast<to = 1>(q)",
                                            static_cast<int>(infoOf(format).nativeType));
      const Grid grid = chooseGrid(values, {}, {format});
      QVERIFY(std::ranges::equal(dequantize(quantize(values, grid).codes, grid).floats(),
                                 runInRuntime(nodes, values, {})[1].floats()));
    }
  }
};

QUANTSCOPE_SUITE(CodesTest)
#include "codes_test.moc"
