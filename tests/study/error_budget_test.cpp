#include "core/study/error_budget.h"

#include <fmt/ranges.h>

#include "core/plan/edits.h"
#include "core/study/estimate.h"
#include "core/study/forecast.h"
#include "core/study/preview.h"
#include "core/study/sensitivity.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"
#include "tests/support/test_samples.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

Workspace smallNetwork(const std::string& body, const Shape& shape, const Initializers& weights) {
  return {makeModel(fmt::format("m (float[{}] x) => (float[] y) {}", fmt::join(shape, ","), body), weights),
          dataOf(randomSamples(shape, 64))};
}

Workspace convolutions() {
  return smallNetwork(
      R"({ a = Conv<pads = [1, 1, 1, 1]>(x, first)  b = Relu(a)  c = Conv<group = 16, strides = [2, 2]>(b, depthwise)
          d = Relu(c)  e = ConvTranspose<strides = [2, 2]>(d, up)  y = Tanh(e) })",
      {1, 8, 9, 9},
      {{"first", randomTensor({16, 8, 3, 3}, 1, 0.1F)},
       {"depthwise", randomTensor({16, 1, 3, 3}, 2, 0.3F)},
       {"up", randomTensor({16, 8, 2, 2}, 3, 0.2F)}});
}

// The predicted loss of each layer over the measured one, and last that of the whole plan.
std::vector<double> predictedOverMeasured(const Workspace& workspace, const Plan& plan) {
  const Sensitivity predicted = predictSensitivity(workspace, plan, SensitivityMode::Alone, {});
  const Sensitivity measured = measureSensitivity(workspace, plan, SensitivityMode::Alone);
  if (predicted.plan.steady.metric != measured.plan.steady.metric ||
      predicted.layers.size() != measured.layers.size())
    return {0};
  std::vector<double> ratios(measured.layers.size());
  std::ranges::transform(predicted.layers, measured.layers, ratios.begin(), [](const auto& a, const auto& b) {
    return a.whole.steady.loss() / b.whole.steady.loss();
  });
  ratios.push_back(predicted.plan.steady.loss() / measured.plan.steady.loss());
  return ratios;
}

// Empty if all lie within a factor of two.
QString misses(const std::vector<double>& ratios) {
  const auto isClose = [](double ratio) { return ratio > 0.5 && ratio < 2; };
  return QString::fromStdString(
      std::ranges::all_of(ratios, isClose) ? "" : fmt::format("{:.2f}", fmt::join(ratios, " ")));
}

const Plan kFiveBits{.defaults = {.format = Format::Int5}};

}  // namespace

class ErrorBudgetTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theDivergenceAndTheCosineArePredicted() {
    for (const auto& [model, metric] : {std::pair(tinyDecoder(), &kDivergence), {tinyEncoder(), &kCosine}}) {
      const Workspace workspace(model, dataOf(tokenSamples(*model, 64)));
      QCOMPARE(errorBudgetOf(workspace, {}, {})->valueOf(0).metric, metric);
      QCOMPARE(misses(predictedOverMeasured(workspace, kFiveBits)), "");
    }
  }

  void everyKindOfWeightIsPredicted() {
    QCOMPARE(misses(predictedOverMeasured(convolutions(), kFiveBits)), "");
    const Workspace others = smallNetwork(
        R"({ a = MatMul(left, x)  b = Einsum<equation = "btc,cd->btd">(a, mixed)  c = MatMul(b, stacked)  y = Sin(c) })",
        {2, 16, 16},
        {{"left", randomTensor({16, 16}, 1, 0.2F)},
         {"mixed", randomTensor({16, 24}, 2, 0.2F)},
         {"stacked", randomTensor({2, 24, 8}, 3, 0.2F)}});
    QCOMPARE(misses(predictedOverMeasured(others, kFiveBits)), "");
    QVERIFY(errorBudgetOf(others, {}, {})->gains().obstacles.empty());
  }

  void activationsArePredicted() {
    const Plan calibrated{.defaults = {.format = Format::Float, .activations = Activations::UInt8}};
    QCOMPARE(misses({predictedOverMeasured(convolutions(), calibrated).back()}), "");
    const auto model = tinyEncoder();
    QCOMPARE(misses(predictedOverMeasured({model, dataOf(tokenSamples(*model, 64))},
                                          {.defaults = {.activations = Activations::Dynamic}})),
             "");
  }

  void eachSampleGoesBackThroughTheBranchThatItTakes() {
    const Workspace workspace = smallNetwork(
        R"(<float zero = {0}> { sum = ReduceSum<keepdims = 0>(x)  up = Greater(sum, zero)  h = MatMul(x, shared)
            y = If(up) <then_branch = t () => (float[] a) { p = MatMul(h, loud)  a = Neg(p) }, else_branch = e () => (float[] b) { q = MatMul(h, quiet)  b = Neg(q) }> })",
        {8, 32},
        {{"shared", randomTensor({32, 32}, 1)},
         {"loud", randomTensor({32, 32}, 2)},
         {"quiet", randomTensor({32, 32}, 3, 0.5F)}});
    QCOMPARE(misses(predictedOverMeasured(workspace, kFiveBits)), "");
    QVERIFY(std::ranges::all_of(errorBudgetOf(workspace, {}, {})->gains().layers, &LayerGains::isKnown));
  }

  void layersBeforeAnOperatorWithoutARuleAreRunAndThatIsSaid() {
    const Workspace workspace = smallNetwork(
        "{ a = Conv(x, before)  b = LRN<size = 3>(a)  c = Conv(b, after)  y = Neg(c) }", {1, 16, 4, 4},
        {{"before", randomTensor({16, 16, 1, 1}, 1)}, {"after", randomTensor({16, 16, 1, 1}, 2)}});
    QCOMPARE(misses(predictedOverMeasured(workspace, kFiveBits)), "");
    QCOMPARE(predictSensitivity(workspace, kFiveBits, SensitivityMode::Alone, {}).obstacles,
             std::vector<std::string>{"LRN"});
    const Gains& gains = errorBudgetOf(workspace, {}, {})->gains();
    QVERIFY(!gains.layers[layerIndex(workspace.model(), "before")].isKnown &&
            gains.layers[layerIndex(workspace.model(), "after")].isKnown);
  }

  void aFusedOperatorInAFormThatCannotBeSpelledIsAnObstacle() {
    const Workspace workspace(makeModel(R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
            m (float[1,4,32] x) => (float[] y) { q = MatMul(x, before)
              a = com.microsoft.MultiHeadAttention<num_heads = 2>(q, cached, cached)  b = MatMul(a, after)  y = Neg(b) })",
                                        {{"before", randomTensor({32, 32}, 1, 0.1F)},
                                         {"cached", randomTensor({1, 2, 3, 16}, 2)},
                                         {"after", randomTensor({32, 32}, 3)}}),
                              dataOf(randomSamples({1, 4, 32}, 32)));
    QCOMPARE(errorBudgetOf(workspace, {}, {})->gains().obstacles,
             std::vector<std::string>{"MultiHeadAttention"});
  }

  void eachKindOfHeadIsPredicted() {
    const auto ratiosOf = [](TaskKind task, const std::string& outputs, const std::string& body) {
      const Workspace workspace(
          makeModel("m (float[1,32] x) => (" + outputs +
                        ") <float mean = {50}> { p = MatMul(x, a) q = MatMul(x, b) " + body + " }",
                    {{"a", randomTensor({32, 24}, 1, 0.2F)}, {"b", randomTensor({32, 24}, 2, 0.2F)}}),
          dataOf(randomSamples({1, 32}, 128)));
      Plan plan = kFiveBits;
      plan.judging.task = task;
      return misses(predictedOverMeasured(workspace, plan));
    };
    QCOMPARE(ratiosOf(TaskKind::MultiLabel, "float[1,24] y", "y = Add(p, q)"), "");
    QCOMPARE(ratiosOf(TaskKind::Regression, "float[1,24] y", "y = Sum(p, q, mean)"), "");
    for (const TaskKind task : {TaskKind::AnswerSpan, TaskKind::TwoTowers})
      QCOMPARE(ratiosOf(task, "float[1,24] y, float[1,24] z", "y = Neg(p) z = Neg(q)"), "");
  }

  void aForecastTakesNoRunAndStartsFromTheMeasuredPlan() {
    const auto model = tinyDecoder();
    const Workspace workspace(model, dataOf(tokenSamples(*model, 64)));
    const auto budget = errorBudgetOf(workspace, kFiveBits, {});
    const int64_t bytes = estimatePlan(workspace, kFiveBits).fileBytes;
    const MetricValue measured = previewPlan(workspace, kFiveBits).quality.steady;
    Plan edited = kFiveBits;
    edited.layers[{"down"}] = {.format = Format::Ternary};

    const Session::Counts before = Session::counts();
    QCOMPARE(errorBudgetOf(workspace, edited, {}), budget);
    const Forecast same = forecast(*budget, kFiveBits, kFiveBits, bytes, kFiveBits, measured);
    const Forecast other = forecast(*budget, edited, kFiveBits, bytes, kFiveBits, measured);
    QCOMPARE(Session::counts().runs, before.runs);
    QCOMPARE(same.steady.value, measured.value);
    const int64_t saved = bytes - estimatePlan(workspace, edited).fileBytes;
    QVERIFY(saved > 300);
    QVERIFY(std::abs(bytes - other.fileBytes - saved) < 200);  // the nodes that unpack a width are guessed
    QCOMPARE(misses({other.steady.value / previewPlan(workspace, edited).quality.steady.value}), "");
  }

  // Each further sample goes once forward and once backward through each segment.
  void allLayersCostOnePassEachWay() {
    const auto model = tinyDecoder();
    const auto runsOn = [&](int count) {
      const Workspace workspace(model, dataOf(tokenSamples(*model, count)));
      const int64_t before = Session::counts().runs;
      const int64_t segments = std::ssize(errorBudgetOf(workspace, {}, {})->prepared().variant().links());
      return std::pair(Session::counts().runs - before, segments);
    };
    const auto [few, segments] = runsOn(4);
    QCOMPARE(runsOn(8).first - few, 4 * 2 * segments);
  }

  void theGradientsDoNotDependOnTheMemoryBudget() {
    const auto lossOf = [] { return errorBudgetOf(convolutions(), {}, {})->lossOf(kFiveBits); };
    const double whole = lossOf();
    const auto restore =
        qScopeGuard([limit = MemoryBudget::shared().limit()] { MemoryBudget::shared().setLimit(limit); });
    MemoryBudget::shared().setLimit(10'000);
    QCOMPARE(lossOf(), whole);
  }

  // Half of the rows never reach the output, and have inputs of another kind.
  void gptqFitsTheRowsThatMatter() {
    std::vector<Feed> feeds;
    for (int i = 0; i < 64; ++i) {
      Tensor x = randomTensor({2, 8, 32}, 100 + i);
      const std::span<float> values = x.fill<float>();
      for (int k = 0; k < 8 * 32; ++k) {
        values[k] = values[k - k % 4] + 0.1F * values[k];
        values[k + 8 * 32] *= 10;
      }
      feeds.push_back({{"x", x}});
    }
    const auto model = makeModel(
        "m (float[2,8,32] x) => (float[] y) <int64 first = {0}> { a = MatMul(x, w)  b = Gather(a, first)  y "
        "= Neg(b) }",
        {{"w", randomTensor({32, 32})}});
    const Workspace workspace(model, dataOf(std::make_shared<ListedSamples>(std::move(feeds))));
    Plan plan = kFiveBits;
    const double nearest = previewPlan(workspace, plan).quality.sqnrDb();
    plan.defaults.rounding = Rounding::Gptq;
    QVERIFY(previewPlan(workspace, plan).quality.sqnrDb() > nearest + 3);
  }
};

QUANTSCOPE_SUITE(ErrorBudgetTest)
#include "error_budget_test.moc"
