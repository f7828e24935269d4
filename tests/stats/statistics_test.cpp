#include <cmath>
#include <numeric>

#include "core/base/parallel.h"
#include "core/stats/distribution.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Kind = RangeMethod::Kind;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

ChannelLayout flat(std::span<const float> values) {
  return {1, 1, std::ssize(values)};
}

// By sorting, straight from the definitions.
Statistics definedStatistics(std::vector<float> values) {
  std::sort(values.data(), values.data() + values.size());
  const int64_t size = std::ssize(values);
  const auto mean = [&](const auto& term) {
    double sum = 0;
    for (const double value : values) sum += term(value);
    return sum / static_cast<double>(size);
  };
  Statistics s{.finiteCount = size, .min = values.front(), .max = values.back()};
  for (size_t i = 0; i < kPercentileRanks.size(); ++i)
    s.percentiles[i] = values[kPercentileRanks[i] * (size - 1) / 100];
  s.mean = mean([](double x) { return x; });
  const double variance = mean([&](double x) { return std::pow(x - s.mean, 2); });
  s.standardDeviation = std::sqrt(variance);
  s.kurtosis =
      variance > 0 ? mean([&](double x) { return std::pow(x - s.mean, 4); }) / variance / variance - 3 : 0;
  s.sparsity = mean([](double x) { return std::abs(x) < 1e-7; });
  const double fence = 1.5 * (s.percentiles[5] - s.percentiles[3]);
  s.outlierRatio =
      mean([&](double x) { return x < s.percentiles[3] - fence || x > s.percentiles[5] + fence; });
  return s;
}

bool near(double actual, double expected, double tolerance) {
  return std::abs(actual - expected) <= tolerance * std::abs(expected);
}

void compareExactFigures(const Statistics& actual, const Statistics& expected) {
  QCOMPARE(actual.finiteCount, expected.finiteCount);
  QCOMPARE(actual.min, expected.min);
  QCOMPARE(actual.max, expected.max);
  QVERIFY(std::abs(actual.mean - expected.mean) <= 1e-9 * expected.standardDeviation);
  QVERIFY(near(actual.standardDeviation, expected.standardDeviation, 1e-9));
  QVERIFY(near(actual.kurtosis, expected.kurtosis, 1e-7));
  QCOMPARE(actual.sparsity, expected.sparsity);
  QCOMPARE(std::reduce(actual.histogram.counts.begin(), actual.histogram.counts.end()), expected.finiteCount);
}

template <class Change>
std::vector<float> changed(std::vector<float> values, const Change& change) {
  for (float& value : values) value = change(value);
  return values;
}

float relu(float value) {
  return std::max(value, 0.0F);
}

Distribution streamed(std::span<const float> values, size_t sampleSize) {
  Distribution total;
  for (size_t at = 0; at < values.size(); at += sampleSize) {
    const auto sample = values.subspan(at, sampleSize);
    total += Distribution(sample, flat(sample));
  }
  return total;
}

}  // namespace

class StatisticsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void statisticsAreExact_data() {
    QTest::addColumn<std::vector<float>>("values");
    QTest::newRow("one value") << std::vector{-2.5F};
    QTest::newRow("few") << heavyTailed(7);
    QTest::newRow("many") << heavyTailed(1'200'000);
    QTest::newRow("constant") << std::vector(500, 0.25F);
    QTest::newRow("sparse") << changed(bellCurve(5000), relu);
    QTest::newRow("far from zero") << changed(bellCurve(5000), [](float x) { return x - 1e5F; });
    QTest::newRow("few distinct") << changed(bellCurve(5000), [](float x) { return std::round(x); });
    QTest::newRow("tiny") << bellCurve(5000, 1, 1e-7F);
    QTest::newRow("huge") << std::vector{-3.4e38F, 3.4e38F, 1.0F, 1e-7F, 1e-44F, -3e38F};
  }

  void statisticsAreExact() {
    QFETCH(const std::vector<float>, values);
    const Statistics actual = computeStatistics(values, flat(values));
    const Statistics expected = definedStatistics(values);
    compareExactFigures(actual, expected);
    QVERIFY(actual.percentiles == expected.percentiles);
    QCOMPARE(actual.outlierRatio, expected.outlierRatio);
  }

  void statisticsDoNotDependOnTheThreadCount() {
    const int threads = threadCount();
    const std::vector<float> values = bellCurve(1100 * 1000);
    const auto compute = [&](int count) {
      setThreadCount(count);
      const Statistics s = computeStatistics(values, {1100, 1000, 1});
      return std::tuple(s.mean, s.kurtosis, s.percentiles, s.histogram.counts, s.channelRanges);
    };
    QVERIFY(compute(1) == compute(4));
    setThreadCount(threads);
  }

  void valuesThatAreNotFiniteAreCountedApart() {
    const Statistics s =
        computeStatistics(std::vector{1.0F, std::nanf(""), 3.0F, -kInfinity, 2.0F, kInfinity}, {3, 2, 1});
    QCOMPARE(s.nanCount, 1);
    QCOMPARE(s.infinityCount, 2);
    QCOMPARE(s.mean, 2);
    QCOMPARE(s.percentiles[4], 2);
    QVERIFY((s.channelRanges == std::vector<Interval>{{1, 3}, {0, 0}}));
    QCOMPARE(computeStatistics({}, {1, 0, 1}).finiteCount, 0);
  }

  void channelsAreMeasuredAlongTheLayout() {
    const Statistics s = computeStatistics(
        std::vector<float>{1, -2, 0, 0, 3, 4, 16, 1, /**/ 0, 1, 0, 0, 2, 3, 1, 1}, {2, 4, 2});
    QVERIFY((s.channelRanges == std::vector<Interval>{{-2, 1}, {0, 0}, {2, 4}, {1, 16}}));
    QCOMPARE(s.deadChannels(), 1);
    QCOMPARE(s.channelSpread(), 4);
  }

  void aHistogramHoldsBothEndsAndNothingBeyond() {
    const std::vector<float> values{-1, 0, 0.9F, 1, 2.5, 4, 4.1F, std::nanf(""), kInfinity};
    QCOMPARE(histogramOf(values, {0, 4}, 4).counts, (std::vector<int64_t>{2, 1, 1, 1}));
    QCOMPARE(histogramOf(values, {1, 1}, 2).counts, (std::vector<int64_t>{1, 0}));
  }

  void aStreamOfSamplesGivesTheFiguresOfTheWhole() {
    const std::vector<float> values =
        changed(heavyTailed(60'000), [](float x) { return x < -1 ? 0 : x + 0.5F; });
    const Statistics actual = streamed(values, 1000).statistics();
    const Statistics expected = definedStatistics(values);
    compareExactFigures(actual, expected);
    for (size_t i = 0; i < kPercentileRanks.size(); ++i)
      QVERIFY(near(actual.percentiles[i], expected.percentiles[i], 0.008));
    QVERIFY(near(actual.outlierRatio, expected.outlierRatio, 0.02));
    QVERIFY(actual.percentiles == Distribution(values, flat(values)).statistics().percentiles);
  }

  void aHighPercentileIsResolvedBesideAMask() {
    std::vector<float> values = heavyTailed(400'000);
    std::fill_n(values.begin(), 1000, -3.4e38F);
    const Distribution distribution = streamed(values, 50'000);
    std::nth_element(values.begin(), values.end() - 4, values.end());
    QVERIFY(
        near(distribution.chooseRange({Kind::Percentile, 99.999}, 255, false).high, values.end()[-4], 0.008));
    for (const Kind kind : {Kind::MinMax, Kind::Mse, Kind::Entropy, Kind::MovingAverage}) {
      const Interval range = distribution.chooseRange({kind, 0.9}, 255, false);
      QVERIFY(range.low >= -3.4e38F && range.low < 0 && range.high > 0 &&
              range.high <= distribution.extremes().high);
    }
  }

  void mseFindsTheKnownBestClipOfABellCurve() {
    // Max (1960): sixteen even levels fit a unit normal best with a step of 0.335.
    const Interval range = streamed(bellCurve(200'000), 50'000).chooseRange({Kind::Mse}, 15, true);
    QVERIFY(near(range.high, 7.5 * 0.335, 0.08));
  }

  void entropyClipsOutliersAndIgnoresASpikeAtZero() {
    std::vector<float> values = changed(bellCurve(200'000), [](float x) { return std::abs(x); });
    values[0] = 300;
    const float plain = streamed(values, 50'000).chooseRange({Kind::Entropy}, 255, false).high;
    QVERIFY(plain > 3 && plain < 8);
    values.resize(4'000'000);
    std::fill_n(values.end() - 1'000'000, 1'000'000, 1e-9F);
    const float spiked = streamed(values, 1'000'000).chooseRange({Kind::Entropy}, 255, false).high;
    QVERIFY(spiked > 3 && spiked < 8);
  }

  void theMovingAverageFollowsTheOrderOfSamples() {
    const Distribution few = streamed(std::vector<float>{-1, 8, -3, 4, 0, 2}, 2);
    QVERIFY((few.chooseRange({Kind::MovingAverage, 0.5}, 255, false) == Interval{-1, 4}));
    std::vector<float> rising(3000);
    std::iota(rising.begin(), rising.end(), 0);
    QVERIFY(
        near(streamed(rising, 1).chooseRange({Kind::MovingAverage, 0.9}, 255, false).high, 2999 - 9, 1e-5));
  }

  void channelsMergeUntilTheirCountDiffers() {
    Distribution total(std::vector<float>{1, 2, 3, kInfinity}, {2, 2, 1});
    total += Distribution({}, {1, 0, 1});
    total += Distribution(std::vector<float>{-1, 1, 0, 4}, {1, 2, 2});
    QCOMPARE(total.nonFiniteCount(), 1);
    QVERIFY((total.channelRanges() == std::vector<Interval>{{-1, 3}, {0, 4}}));
    QCOMPARE(total.channelMeans()[0].square, 3.0);
    QCOMPARE(total.channelMeans()[1].square, 20.0 / 3);
    QCOMPARE(total.channelMeans()[0].value, 1.0);
    QCOMPARE(total.channelMeans()[1].peak, 3.0);
    total += Distribution(std::vector<float>{2, 2, 0}, {1, 3, 1});
    QVERIFY((total.channelRanges() == std::vector<Interval>{{-1, 4}}));
    QCOMPARE(total.channelMeans().size(), 1);
    QCOMPARE(total.channelMeans()[0].square, 4.0);
  }

  void emptyAndConstantTensorsHaveARangeUnderEveryMethod() {
    for (const RangeMethod method :
         {RangeMethod{Kind::Mse}, {Kind::Entropy}, {Kind::Percentile, 99}, {Kind::MovingAverage, 0.9}}) {
      QVERIFY(Distribution().chooseRange(method, 255, false) == Interval{});
      for (const float value : {0.0F, 0.3F, -2.0F}) {
        QVERIFY((streamed(std::vector(1000, value), 500).chooseRange(method, 255, false) ==
                 Interval{value, value}));
      }
    }
  }
};

QUANTSCOPE_SUITE(StatisticsTest)
#include "statistics_test.moc"
