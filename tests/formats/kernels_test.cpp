#include "core/formats/kernels.h"

#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/formats/convert.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr int kLongest = 3 * kLanes + 1;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Buffers of the exact length, so that a sanitizer sees any access beyond them.
template <class Check>
void forEachTargetAndLength(const Check& check) {
  for (const Kernels* simd : simdKernels()) {
    for (int length = 1; length <= kLongest; ++length) {
      check(*simd, heavyTailed(length, length));
      QVERIFY2(!QTest::currentTestFailed(),
               qPrintable(QString("%1, %2 values").arg(std::string(simd->name).c_str()).arg(length)));
    }
  }
}

std::vector<Coder> allCoders() {
  std::vector<Coder> coders;
  for (const FormatInfo& info : formatTable()) {
    if (info.coding != Coding::Kept) coders.emplace_back(info.format);
  }
  return coders;
}

struct Encoded {
  std::vector<std::byte> codes;
  std::vector<float> restored;

  bool operator==(const Encoded&) const = default;
};

Encoded encodeWith(const Kernels& table, const Coder& coder, const std::vector<float>& values,
                   Scaling scaling) {
  Encoded result{std::vector<std::byte>(values.size() * coder.codeBytes), std::vector<float>(values.size())};
  table.encode(coder, values, scaling, result.codes.data(), result.restored.data());
  return result;
}

template <class T>
std::vector<T> valuesOf(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

}  // namespace

class KernelsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void everyTargetEncodesAndDecodesAsTheReference() {
    forEachTargetAndLength([](const Kernels& simd, const std::vector<float>& values) {
      const auto scales = draw(std::ssize(values), std::lognormal_distribution<float>(-2, 4), 7);
      std::vector<int32_t> zeroPoints(values.size());
      for (size_t i = 0; i < values.size(); ++i) zeroPoints[i] = static_cast<int32_t>(i % 2);
      for (const Coder& coder : allCoders()) {
        for (const Scaling scaling :
             {Scaling{}, Scaling{scales.data()}, Scaling{scales.data(), zeroPoints.data()}}) {
          const Encoded expected = encodeWith(scalarKernels(), coder, values, scaling);
          QVERIFY(encodeWith(simd, coder, values, scaling) == expected);
          for (const Kernels* table : {&simd, &scalarKernels()}) {
            std::vector<std::byte> codes(expected.codes.size());
            QVERIFY(table->encodeAndCompare(coder, values, scaling, codes.data()) ==
                    scalarKernels().compare(values, expected.restored.data()));
            QVERIFY(codes == expected.codes);
            std::vector<float> decoded(values.size());
            table->decode(coder, expected.codes.data(), scaling, decoded);
            QVERIFY(decoded == expected.restored);
          }
        }
      }
    });
  }

  void everyTargetBreaksTiesAsTheReference() {
    std::vector<float> values{0.0F, -0.0F, 3e38F, -3e38F};
    for (int exponent = -149; exponent < 20; ++exponent) {
      for (const int digits : {1, 3, 5, 7, 9, 11, 17, 19, 31, 257, 259, 2049, 2051, 4095}) {
        values.push_back(std::ldexp(static_cast<float>(digits), exponent));
        values.push_back(-values.back());
      }
    }
    for (const Kernels* simd : simdKernels()) {
      for (const Coder& coder : allCoders()) {
        QVERIFY2(encodeWith(*simd, coder, values, {}) == encodeWith(scalarKernels(), coder, values, {}),
                 std::string(simd->name).c_str());
      }
    }
  }

  void everyTargetDecodesEverySmallFloatAsTheReference() {
    std::vector<uint16_t> codes(1 << 16);
    std::iota(codes.begin(), codes.end(), 0);
    const auto* bytes = reinterpret_cast<const std::byte*>(codes.data());
    for (const Kernels* simd : simdKernels()) {
      for (const Format format : {Format::Fp16, Format::Bf16, Format::Fp8E4M3, Format::Fp8E5M2}) {
        std::vector<float> expected(codes.size());
        std::vector<float> actual(codes.size());
        scalarKernels().decode(Coder(format), bytes, {}, expected);
        simd->decode(Coder(format), bytes, {}, actual);
        QVERIFY(std::ranges::equal(
            actual, expected, [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }));
      }
    }
  }

  void everyTargetMeasuresRoundingNoiseAsTheReference() {
    PerLane<float> factors;
    PerLane<float> zeroPoints;
    for (int lane = 0; lane < kLanes; ++lane) {
      factors[lane] = 0.37F * static_cast<float>(lane + 1);
      zeroPoints[lane] = static_cast<float>(lane % 2);
    }
    forEachTargetAndLength([&](const Kernels& simd, const std::vector<float>& values) {
      const auto importance = draw(std::ssize(values), std::exponential_distribution<float>(), 3);
      for (const Format format : {Format::Int4, Format::UInt8, Format::Nf4, Format::Fp8E4M3}) {
        for (const float* weights : {importance.data(), static_cast<const float*>(nullptr)}) {
          QVERIFY(simd.roundingNoise(Coder(format), values, weights, factors, zeroPoints) ==
                  scalarKernels().roundingNoise(Coder(format), values, weights, factors, zeroPoints));
        }
      }
    });
  }

  void everyTargetSumsAndCountsAsTheReference() {
    forEachTargetAndLength([](const Kernels& simd, std::vector<float> values) {
      const Kernels& scalar = scalarKernels();
      const std::vector<float> other = bellCurve(std::ssize(values));
      QVERIFY(simd.compare(values, other.data()) == scalar.compare(values, other.data()));
      QVERIFY(simd.powerSums(values, 0.3F) == scalar.powerSums(values, 0.3F));
      values.front() = std::nanf("");
      QCOMPARE(simd.countWithin(values, {-1, values.back()}),
               scalar.countWithin(values, {-1, values.back()}));
      std::vector<int32_t> expected(values.size());
      std::vector<int32_t> actual(values.size());
      scalar.findBins(values, {-1, 1.5}, 7, expected.data());
      simd.findBins(values, {-1, 1.5}, 7, actual.data());
      QCOMPARE(actual, expected);
    });
  }

  void everyTargetFindsTheDivergenceThatTheCLibraryDoes() {
    forEachTargetAndLength([](const Kernels& simd, const std::vector<float>& values) {
      std::vector<float> p = draw(std::ssize(values), std::lognormal_distribution<float>(-12, 5), 1);
      std::vector<float> q = draw(std::ssize(values), std::lognormal_distribution<float>(-12, 5), 2);
      p.front() = 0.5;
      q.back() = -1e-3F;
      const LaneDivergence lanes = simd.diverge(p, q.data());
      QVERIFY(lanes == scalarKernels().diverge(p, q.data()));
      double expected = 0;
      for (size_t i = 0; i < p.size(); ++i) expected += p[i] * std::log(p[i] / std::max<double>(q[i], 1e-18));
      QVERIFY(std::abs(std::reduce(lanes.logRatios.begin(), lanes.logRatios.end(), 0.0) / expected - 1) <
              1e-6);
    });
  }

  void everyTargetFindsRangesAsTheReference() {
    forEachTargetAndLength([](const Kernels& simd, std::vector<float> values) {
      for (float& value : values) value += 100;  // so that a missing lane cannot pass for a zero
      const auto ranges = [&](const Kernels& table) {
        std::vector<float> rows = values;
        for (const float value : values) rows.push_back(-value);
        std::vector<Interval> found(2);
        table.rowRanges(rows, std::ssize(values), found.data());
        return found;
      };
      QVERIFY(ranges(simd) == ranges(scalarKernels()));
      const std::vector<float> matrix = heavyTailed(7 * std::ssize(values));
      const auto widened = [&](const Kernels& table) {
        std::vector<float> low(values.size(), 0.5F);
        std::vector<float> high = low;
        table.widenColumns(matrix, std::ssize(values), low.data(), high.data());
        return std::pair(low, high);
      };
      QVERIFY(widened(simd) == widened(scalarKernels()));
    });
  }

  void halfPrecisionConvertsAsIeeeSays() {
    const std::vector<float> values{1, -2, 65504, 0x1p-24F, 0x1p-14F, kInfinity};
    const std::vector<uint16_t> codes{0x3c00, 0xc000, 0x7bff, 0x0001, 0x0400, 0x7c00};
    QCOMPARE(valuesOf<uint16_t>(convert(Tensor::of(ElementType::Float32, {6}, values), ElementType::Float16)),
             codes);
    QCOMPARE(valuesOf<float>(toFloat32(Tensor::of(ElementType::Float16, {6}, codes))), values);
    const Tensor brain = Tensor::of<uint16_t>(ElementType::BFloat16, {2}, {0x3f80, 0xc2f7});
    QCOMPARE(valuesOf<float>(toFloat32(brain)), (std::vector<float>{1, -123.5}));
  }

  void conversionToIntegersRoundsToEvenAndSaturates() {
    const Tensor floats =
        Tensor::of<float>(ElementType::Float32, {6}, {0.5, 1.5, -2.5, 300, -kInfinity, std::nanf("")});
    QCOMPARE(valuesOf<int8_t>(convert(floats, ElementType::Int8)),
             (std::vector<int8_t>{0, 2, -2, 127, -128, 0}));
    constexpr int64_t kBeyondDouble = (int64_t{1} << 60) + 1;
    const Tensor integers = Tensor::of<int64_t>(ElementType::Int64, {3}, {kBeyondDouble, -5, 0});
    QCOMPARE(valuesOf<uint64_t>(convert(integers, ElementType::UInt64)),
             (std::vector<uint64_t>{kBeyondDouble, 0, 0}));
    QCOMPARE(valuesOf<uint8_t>(convert(integers, ElementType::Bool)), (std::vector<uint8_t>{1, 1, 0}));
    QVERIFY_THROWS_EXCEPTION(InputError, convert(integers, ElementType::Int4));
  }

  void transposeMovesEveryValue() {
    const std::vector<float> values = bellCurve(3 * 37 * 70);
    const Tensor moved = transpose(Tensor::of(ElementType::Float32, {3, 37, 70}, values), {2, 0, 1});
    QCOMPARE(moved.shape(), (Shape{70, 3, 37}));
    for (size_t i = 0; i < values.size(); ++i) QCOMPARE(moved.floats()[i % 70 * 3 * 37 + i / 70], values[i]);
  }

  void formatsAreListedInOrderAndFoundInAnyCase() {
    QCOMPARE(formatTable().size(), 19);
    for (const FormatInfo& info : formatTable()) {
      QCOMPARE(&infoOf(info.format), &info);
      QVERIFY(findFormat(QString(std::string(info.name).c_str()).toUpper().toStdString()) == info.format);
      QVERIFY(std::ranges::is_sorted(info.codebook));
    }
    QVERIFY(!findFormat("int9"));
  }
};

QUANTSCOPE_SUITE(KernelsTest)
#include "kernels_test.moc"
