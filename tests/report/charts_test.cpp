#include "core/report/charts.h"

#include <fmt/format.h>

#include <limits>

#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;

namespace {

constexpr double kExact = std::numeric_limits<double>::infinity();
constexpr double kNotRun = std::numeric_limits<double>::quiet_NaN();

}  // namespace

class ChartsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void ticksCarryTheirUnit() {
    QCOMPARE(Axis{.unit = Axis::Unit::Bytes}.tickLabel(2'500'000), "2.5 MB");
    QCOMPARE(Axis{.unit = Axis::Unit::Count}.tickLabel(10'000), "10 k");
    QCOMPARE(Axis{.unit = Axis::Unit::Index}.tickLabel(10'000), "10000");
    QCOMPARE(Axis{}.tickLabel(3 * 0.1), "0.3");
  }

  void ticksNeverRepeatALabel() {
    const Axis axis{.labelAt = kAccuracy.format};
    QCOMPARE(axis.withoutRepeats({93.56, 93.6, 93.64, 93.68, 93.72}), (std::vector{93.6, 93.72}));
  }

  void aLongPathShowsBlocksAndBlamesByTheBudget() {
    Model model;
    ErrorPath path;
    for (size_t layer = 0; layer < 60; ++layer) {
      model.layers.push_back({.title = fmt::format("h.{}.{}", layer / 2, layer % 2 == 0 ? "up" : "down")});
      // The SQNR falls at h.5.up, where the output does not care.
      const ErrorMetrics error{.count = 1, .signal = 1, .noise = layer == 10 ? 0.1 : 1e-4};
      path.points.push_back({"t", "MatMul", layer, error});
      path.points.insert(path.points.end(), 9, {"t", "Mul", {}, error});
      path.costs.push_back({.weightLoss = layer == 41 ? 41.0 : 1});
    }
    QCOMPARE(path.steepestFall()->layer, 10);
    QVERIFY(
        explainErrorPath(model, path).ends_with("h.20.down causes the largest share of the error: 41.0%."));
    const Series blocks = errorPathChart(model, path, {}).series.at(1);
    QCOMPARE(blocks.x.size(), 30);
    QCOMPARE(blocks.labels.at(20), "h.20");
    QCOMPARE(std::ranges::count(blocks.labels, ""), 29);
  }

  void fewValuesGetFewerBinsAndNoneIsLost() {
    const Histogram ones{{-1, 1}, std::vector<int64_t>(200, 1)};
    const Chart chart = distributionChart({.original = ones, .quantized = ones, .clip = Interval{-0.5, 0.5}});
    for (const Series& series : chart.series) {
      QCOMPARE(series.y, std::vector<double>(40, 5));
      QCOMPARE(series.x.front(), -0.975);
    }
    QCOMPARE(chart.marks, (std::vector{-0.5, 0.5}));
    QCOMPARE(chart.describe(39), "Around 0.975\nOriginal: 5\nQuantized: 5");
  }

  void sensitivityBarsAreNamedAndOutliveTheirModel() {
    const std::vector<LayerSensitivity> results{{.layer = 0, .whole = {30, {&kSqnr, 30}}},
                                                {.layer = 1, .whole = {kExact, {&kSqnr, kExact}}}};
    const Chart chart = sensitivityChart(
        *test::makeModel(
            R"(g (float[1,8] x) => (float[1,8] y) { t = MatMul(x, "up.weight") y = MatMul(t, down) })",
            {{"up.weight", test::randomTensor({8, 8})}, {"down", test::randomTensor({8, 8}, 2)}}),
        results, SensitivityMode::Alone);
    const Series& bars = chart.series.front();
    QCOMPARE(bars.labels, (std::vector<std::string>{"up", "down"}));
    QVERIFY(chart.y.reversed && bars.y[0] < bars.y[1] && bars.y[1] < chart.barBase);
    QVERIFY(chart.describe(0).starts_with("up.weight\n") && chart.describe(1).ends_with("exact"));
  }

  void aDivergenceIsPlacedByItsOrderOfMagnitudeWithBetterUpwards() {
    const FrontierPoint worse{.bytes = 100, .figures = {{&kDivergence, 0.1, 0}}};
    const FrontierPoint better{.bytes = 200, .figures = {{&kDivergence, 0.001, 0}}};
    const Chart chart = frontierChart(std::vector{&worse}, &better);
    QCOMPARE(chart.y.title, "KL divergence");
    QCOMPARE(chart.series.back().y.at(0) - chart.series[1].y.at(0), 20.0);
    QCOMPARE(chart.y.tickLabel(chart.series[1].y.at(0)), "0.1");
  }

  void theFrontiersLineJoinsMeasuredPlansThatNoneBeats() {
    const std::vector<FrontierPoint> plans{{.bytes = 300, .figures = {{&kSqnr, 30}}},
                                           {.bytes = 50, .figures = {{&kSqnr, kNotRun}}},
                                           {.bytes = 100, .figures = {{&kSqnr, 20}}},
                                           {.bytes = 200, .figures = {{&kSqnr, 15}}},
                                           {.bytes = 150, .figures = {{&kSqnr, 25}}, .measured = false}};
    std::vector<const FrontierPoint*> points(plans.size());
    std::ranges::transform(plans, points.begin(), [](const FrontierPoint& plan) { return &plan; });
    const FrontierPoint current{.bytes = 120, .figures = {{&kSqnr, 22}}};
    const Chart chart = frontierChart(points, &current);
    QCOMPARE(chart.series[0].x, (std::vector<double>{100, 300}));
    QCOMPARE(chart.series[1].items, (std::vector<size_t>{0, 2, 3}));
    QCOMPARE(chart.series.back().items, std::vector<size_t>{5});
  }
};

QUANTSCOPE_SUITE(ChartsTest)
#include "charts_test.moc"
