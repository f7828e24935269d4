#include <cmath>
#include <cstring>
#include <numeric>

#include "core/base/parallel.h"
#include "core/formats/convert.h"
#include "core/formats/packing.h"
#include "core/grids/codes.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Kind = Granularity::Kind;
constexpr RangeMethod kMse{RangeMethod::Kind::Mse};
constexpr float kLargest = std::numeric_limits<float>::max();

Tiling whole(const std::vector<float>& values) {
  return tile({1, 1, std::ssize(values)}, {Kind::Tensor});
}

// Rows, columns, both at once, short and long tiles, and ragged ends.
std::vector<Tiling> allTilings() {
  std::vector<Tiling> tilings;
  for (const ChannelLayout layout :
       {ChannelLayout{1, 37, 9}, {1, 2, 2100}, {45, 35, 1}, {5, 6, 4}, {70, 1, 1}, {1, 1, 1}}) {
    for (const Granularity granularity :
         {Granularity{Kind::Tensor}, {Kind::Channel}, {Kind::Block, 4}, {Kind::Block, 32}}) {
      tilings.push_back(tile(layout, granularity));
    }
  }
  return tilings;
}

template <class Check>
void forEachFormatAndTiling(const Check& check) {
  unsigned seed = 0;
  for (const FormatInfo& info : formatTable()) {
    if (!info.hasScale()) continue;
    for (const Tiling& tiling : allTilings()) {
      ++seed;
      const GridSettings settings{
          .format = info.format, .symmetric = seed % 3 != 0, .preferHalfScales = seed % 5 < 2};
      check(heavyTailed(tiling.rows * tiling.columns, seed), tiling, settings);
      QVERIFY2(!QTest::currentTestFailed(),
               qPrintable(QString("%1, seed %2").arg(std::string(info.name).c_str()).arg(seed)));
    }
  }
}

Tensor roundTrip(const std::vector<float>& values, const Grid& grid) {
  return dequantize(quantize(values, grid).codes, grid);
}

double noiseOf(const std::vector<float>& values, const GridSettings& settings) {
  return quantize(values, chooseGrid(values, whole(values), settings)).error.noise;
}

std::vector<double> noiseByTile(const std::vector<float>& values, const Grid& grid) {
  std::vector<double> noise(grid.tiling.tileCount());
  const Tensor restored = roundTrip(values, grid);
  const std::span<const float> got = restored.floats();
  for (int64_t i = 0; i < std::ssize(values); ++i)
    noise[grid.tiling.tileAt(i)] += std::pow(values[i] - got[i], 2);
  return noise;
}

bool near(double actual, double expected, double tolerance = 1e-6) {
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

}  // namespace

class GridTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void minMaxKeepsEveryValueWithinHalfAStep() {
    forEachFormatAndTiling(
        [](const std::vector<float>& values, const Tiling& tiling, const GridSettings& settings) {
          const Grid grid = chooseGrid(values, tiling, settings);
          const Tensor restored = roundTrip(values, grid);
          const std::span<const float> got = restored.floats();
          for (int64_t i = 0; i < std::ssize(values); ++i) {
            QVERIFY(std::abs(got[i] - values[i]) <=
                    0.5 * grid.step(tiling.tileAt(i)) + 1e-6 * std::abs(values[i]));
          }
        });
  }

  void eachScaleFollowsItsOwnTile() {
    for (const Tiling& tiling : allTilings()) {
      const std::vector<float> values = heavyTailed(tiling.rows * tiling.columns);
      std::vector<float> expected(tiling.tileCount());
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        expected[tiling.tileAt(i)] = std::max(expected[tiling.tileAt(i)], std::abs(values[i]) / 127);
      }
      const Grid grid = chooseGrid(values, tiling, {});
      QVERIFY(grid.scales == expected);
      QVERIFY(grid.zeroPoints.empty());
    }
  }

  void reportedErrorIsThatOfTheDecodedWeights() {
    forEachFormatAndTiling(
        [](const std::vector<float>& values, const Tiling& tiling, const GridSettings& settings) {
          const Grid grid = chooseGrid(values, tiling, settings);
          const std::vector<double> noise = noiseByTile(values, grid);
          QVERIFY(near(quantize(values, grid).error.noise, std::reduce(noise.begin(), noise.end())));
        });
  }

  void mseIsNeverWorseThanMinMaxInAnyTile() {
    forEachFormatAndTiling([](const std::vector<float>& values, const Tiling& tiling, GridSettings settings) {
      const Grid plain = chooseGrid(values, tiling, settings);
      const std::vector<double> plainNoise = noiseByTile(values, plain);
      settings.range = kMse;
      const std::vector<double> searched = noiseByTile(values, chooseGrid(values, tiling, settings));
      for (int64_t tile = 0; tile < tiling.tileCount(); ++tile) {
        QVERIFY(searched[tile] <= plainNoise[tile] + std::pow(1e-6 * plain.reach(tile).high, 2));
      }
    });
  }

  void mseComesCloseToTheBestOfAnExhaustiveSearch() {
    const std::vector<float> values = heavyTailed(5000);
    for (const Format format :
         {Format::Int8, Format::Int4, Format::Int2, Format::Ternary, Format::Binary, Format::Nf4}) {
      double least = std::numeric_limits<double>::infinity();
      for (int step = 0; step < 600; ++step) {
        const auto limit = static_cast<float>(0.2 * std::pow(1.01, step));
        least =
            std::min(least, quantize(values, gridFor({-limit, limit}, whole(values), {format})).error.noise);
      }
      QVERIFY2(noiseOf(values, {.format = format, .range = kMse}) < 1.03 * least,
               std::string(infoOf(format).name).c_str());
    }
  }

  void importanceSteersTheSearch() {
    std::vector<float> values = bellCurve(512);
    values[0] = 40;
    std::vector<float> importance(values.size(), 1);
    const GridSettings settings{.format = Format::Int4, .range = kMse};
    QVERIFY(chooseGrid(values, whole(values), settings, importance).reach(0).high > 30);
    importance[0] = 1e-4F;
    QVERIFY(chooseGrid(values, whole(values), settings, importance).reach(0).high < 4);
  }

  void percentileAndEntropyClipAnOutlier() {
    std::vector<float> values = draw(10001, std::uniform_real_distribution<float>(-1, 1), 1);
    values[17] = 500;
    using enum RangeMethod::Kind;
    QVERIFY(near(chooseGrid(values, whole(values), {.range = {Percentile, 95}}).reach(0).high, 0.9, 0.02));
    QVERIFY(near(chooseGrid(values, whole(values), {.range = {Percentile, 100}}).reach(0).high, 500));
    QVERIFY(near(chooseGrid(values, whole(values), {.range = {Entropy}}).reach(0).high, 1, 0.1));
  }

  void affineGridsHoldZero() {
    QVERIFY((paramsFor({-1, 3}, 0, 255, false) == QuantParams{4.0F / 255, 64}));
    QVERIFY((paramsFor({2, 5.1F}, 0, 255, false) == QuantParams{5.1F / 255, 0}));
    QVERIFY((paramsFor({-5.1F, -2}, -128, 127, false) == QuantParams{5.1F / 255, 127}));
    QVERIFY((paramsFor({-1, 3}, 0, 255, true) == QuantParams{3.0F / 127, 128}));
    QVERIFY((paramsFor({0, 0}, -128, 127, true) == QuantParams{1, 0}));
  }

  void reducedRangeUsesSevenBits() {
    const std::vector<float> values{-1, 1};
    const Grid grid = chooseGrid(values, whole(values), {.reducedRange = true});
    QCOMPARE(quantize(std::vector<float>{-9, 9}, grid).codes.bytes(), std::string_view("\xc0\x3f"));
    QCOMPARE(chooseGrid(values, whole(values), {.format = Format::UInt8, .reducedRange = true}).highestCode,
             127);
  }

  void awkwardValuesGetNormalScalesAndFiniteWeights() {
    const std::vector<float> values{0,    0,    1e-42F,    -1e-40F,  1e-37F,   0,
                                    0.25, 0.25, -kLargest, kLargest, kLargest, 1};
    for (const FormatInfo& info : formatTable()) {
      for (int variant = 0; variant < 8; ++variant) {
        const GridSettings settings{info.format, variant % 2 == 0, false, variant & 2 ? kMse : RangeMethod{},
                                    variant >= 4};
        const Grid grid = chooseGrid(values, tile({1, 6, 2}, {}), settings);
        const Tensor restored = roundTrip(values, grid);
        QVERIFY2(
            std::ranges::all_of(grid.scales, [](float scale) { return scale > 0 && std::isnormal(scale); }),
            std::string(info.name).c_str());
        QVERIFY2(std::ranges::all_of(restored.floats(), [](float value) { return std::isfinite(value); }),
                 std::string(info.name).c_str());
        QVERIFY(info.format == Format::Binary ? std::abs(restored.floats()[0]) < 1e-37
                                              : restored.floats()[0] == 0);
      }
    }
  }

  void scalesAreHalfPrecisionOnlyWhereThatCostsNothing() {
    const auto gridOf = [](const std::vector<float>& values) {
      return chooseGrid(values, tile({1, 2, 1}, {}),
                        {.format = Format::Int4, .range = kMse, .preferHalfScales = true});
    };
    for (const std::vector<float>& values : {std::vector<float>{0.3F, 1e-4F}, {0.3F, 0}, {0.3F, 1e-12F}}) {
      const Grid grid = gridOf(values);
      const Tensor scales = Tensor::of(ElementType::Float32, {2}, grid.scales);
      QVERIFY(grid.halfScales);
      QCOMPARE(toFloat32(convert(scales, ElementType::Float16)).bytes(), scales.bytes());
    }
    QVERIFY(!gridOf({1e6, 1}).halfScales);
    QVERIFY(!gridOf({1e-4F, 1e-7F}).halfScales);
  }

  void resultsDoNotDependOnTheThreadCount() {
    const int threads = threadCount();
    const std::vector<float> values = heavyTailed(600 * 700);
    for (const Tiling& tiling :
         {whole(values), tile({600, 700, 1}, {}), tile({1, 600, 700}, {Kind::Block, 32})}) {
      const auto compute = [&](int count) {
        setThreadCount(count);
        const Grid grid =
            chooseGrid(values, tiling, {.format = Format::UInt4, .symmetric = false, .range = kMse});
        const Quantized result = quantize(values, grid);
        const std::vector<double> noise = noiseByTile(values, grid);
        return std::tuple(grid.scales, std::string(result.codes.bytes()), result.error.noise, noise);
      };
      const auto alone = compute(1);
      QVERIFY(alone == compute(4));
      QVERIFY(near(std::get<2>(alone), std::reduce(std::get<3>(alone).begin(), std::get<3>(alone).end())));
    }
    setThreadCount(threads);
  }

  void nativePackingFollowsOnnx() {
    QCOMPARE(packNative(Tensor::of<int8_t>(ElementType::Int8, {3}, {1, 2, -1}), Format::Int4).bytes(),
             std::string_view("\x21\x0f"));
    const Tensor codes = Tensor::of<int8_t>(ElementType::Int8, {9}, {0, 1, -2, -1, 1, 1, 1, 1, -1});
    QCOMPARE(packNative(codes, Format::Int2).bytes(), std::string_view("\xe4\x55\x03"));
  }

  void codesComeBackFromTheirPlanesAtTrueWidth() {
    constexpr int64_t kRows = 3;
    constexpr int64_t kWidth = 43;
    const std::vector<float> values = bellCurve(kRows * kWidth);
    for (const FormatInfo& info : formatTable()) {
      if (info.bits >= 8) continue;
      const Tensor codes =
          quantize(values, chooseGrid(values, whole(values), {.format = info.format, .range = kMse})).codes;
      std::vector<int8_t> sums(codes.size(), static_cast<int8_t>(info.lowestCode));
      double bits = 0;
      for (const Plane& plane : planesOf(info.format)) {
        bits += 8.0 / plane.digits;
        const Tensor packed = packPlane(codes, info.format, plane, kRows);
        const int64_t bytes = paddedLength(info.format, kWidth) / plane.digits;
        QCOMPARE(packed.shape(), (Shape{kRows, bytes}));
        for (int64_t i = 0; i < codes.size(); ++i) {
          int number = packed.values<uint8_t>()[i / kWidth * bytes + i % kWidth / plane.digits];
          for (int64_t digit = i % kWidth % plane.digits; digit > 0; --digit) number /= plane.base;
          sums[i] = static_cast<int8_t>(sums[i] + number % plane.base * plane.unit);
        }
      }
      QCOMPARE(bits, info.bits);
      QVERIFY(std::ranges::equal(sums, codes.values<int8_t>()));
    }
  }

  void errorMetricsFollowTheirDefinitionsAtAnyMagnitude() {
    for (const float unit : {1.0F, 0x1p-100F, 0x1p100F}) {
      const ErrorMetrics error =
          measureError(std::vector{3 * unit, 4 * unit}, std::vector{3 * unit, 2 * unit});
      QVERIFY(near(error.sqnrDb(), 10 * std::log10(25.0 / 4)));
      QVERIFY(near(error.mse(), 2.0 * unit * unit));
      QVERIFY(near(error.mae(), unit));
      QVERIFY(near(error.maximum, 2 * unit));
      QVERIFY(near(error.cosine(), 17 / (5 * std::sqrt(13.0))));
    }
  }

  void valuesThatAreNotFiniteCountOnlyWhereTheReferenceIs() {
    const float nan = std::nanf("");
    const ErrorMetrics masked = measureError(std::vector{nan, 1.0F}, std::vector{5.0F, 1.0F});
    QCOMPARE(masked.count, 1);
    QCOMPARE(masked.sqnrDb(), qInf());
    QCOMPARE(measureError(std::vector{1.0F, 1.0F}, std::vector{nan, 1.0F}).sqnrDb(), -qInf());
    QVERIFY(std::isnan(extremes(std::vector{1.0F, nan}).low));
    QVERIFY((extremes(std::vector{1.0F, 2.0F}) == Interval{1, 2}));
  }
};

QUANTSCOPE_SUITE(GridTest)
#include "grid_test.moc"
