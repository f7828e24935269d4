
#include "core/search/speed_fallback.h"
#include "core/study/forecast.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Three narrow depthwise blocks on a large picture, and then two wide convolutions on a small one.
Bench narrowThenWide() {
  std::string body = "v0 = Identity(x)";
  Initializers weights{{"widen", randomTensor({64, 16, 3, 3}, 1, 0.1F)},
                       {"wide", randomTensor({64, 64, 3, 3}, 2, 0.05F)}};
  for (int i = 0; i < 3; ++i) {
    const std::string own = std::to_string(i);
    body += " d" + own + " = Conv<group = 16, pads = [1, 1, 1, 1]>(v" + own + ", depthwise" + own + ")";
    body += " v" + std::to_string(i + 1) + " = Conv(d" + own + ", pointwise" + own + ")";
    weights["depthwise" + own] = randomTensor({16, 1, 3, 3}, 3 + i, 0.3F);
    weights["pointwise" + own] = randomTensor({16, 16, 1, 1}, 6 + i, 0.25F);
  }
  return {makeModel("m (float[N,16,24,24] x) => (float[] y) {" + body +
                        " a = Conv<strides = [2, 2]>(v3, widen)  b = Relu(a)  y = Conv(b, wide) }",
                    weights),
          randomSamples({1, 16, 24, 24})};
}

std::shared_ptr<const ErrorBudget> budgetOf(const Bench& bench, const Plan& plan) {
  return errorBudgetOf({bench.model, dataOf(bench.samples)}, plan, {});
}

}  // namespace

class SpeedTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void activationsStayFloatWhereIntegerKernelsWouldLose() {
    const Bench bench = narrowThenWide();
    const Plan plan = bench.safeguarded(planForTarget("server"));
    QCOMPARE(bench.layer(plan, "depthwise0").scheme.activations, Activations::Float);
    QVERIFY(joined(bench.layer(plan, "depthwise0").notes).find("slower") != std::string::npos);
    QCOMPARE(bench.layer(plan, "wide").scheme.activations, Activations::UInt8);
    QVERIFY(countKernels(bench.write(plan)).integer >= 2);
  }

  void namedActivationsAndUntimedRuntimesKeepTheirIntegers() {
    const Bench bench = narrowThenWide();
    Plan named = planForTarget("server");
    named.fallsBack = false;
    for (const Plan& plan : {named, planForTarget("mobile"), planForTarget("training")})
      QCOMPARE(bench.layer(bench.safeguarded(plan), "depthwise0").scheme.activations, Activations::UInt8);
  }

  void theCutIsTheQuickestOfAllChoices() {
    const Bench bench = narrowThenWide();
    const Plan plan = planForTarget("server");
    const auto budget = budgetOf(bench, plan);
    const Settings usual = budget->settingsOf(plan);
    double least = budget->time().timeOf(usual);
    for (unsigned inFloat = 0; inFloat < 1U << usual.size(); ++inFloat) {
      Settings settings = usual;
      for (size_t i = 0; i < usual.size(); ++i) {
        if ((inFloat >> i & 1) != 0) settings[i] = {};
      }
      least = std::min(least, budget->time().timeOf(settings));
    }
    Settings cut = usual;
    for (const size_t layer : quickerInFloat(budget->time(), usual)) cut[layer] = {};
    QCOMPARE(budget->time().timeOf(cut), least);
    QVERIFY(budget->time().ratioToFloat(cut) < std::min(1.0, budget->time().ratioToFloat(usual)));
  }

  void aProductWithoutAnIntegerKernelIsUnpackedAtLoad() {
    const Bench bench(makeModel("m (float[N,32] x) => (float[] y) { y = MatMul(x, stacked) }",
                                {{"stacked", randomTensor({4, 32, 32})}}),
                      randomSamples({1, 32}));
    QCOMPARE(bench.count(bench.safeguarded(planForTarget("server")), "DequantizeLinear"), 0);
  }

  void aProductBeforeAReluAndAFloatHeadKeepsItsIntegerKernel() {
    const Bench bench(
        makeModel("m (float[N,128] x) => (float[] y) { a = Gemm(x, w, b)  c = Relu(a)  y = MatMul(c, head) }",
                  {{"w", randomTensor({128, 64})},
                   {"b", randomTensor({64}, 2)},
                   {"head", randomTensor({64, 1}, 3)}}),
        randomSamples({1, 128}));
    QCOMPARE(countKernels(bench.write(bench.safeguarded(planForTarget("server")))).integer, 1);
  }

  void fusedProductsGetIntegerKernels() {
    const Bench bench(makeModel(R"(<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        m (float[N,32,8,8] x) => (float[] y) {
        a = com.microsoft.FusedConv<activation = "Clip", activation_params = [0.0, 6.0], pads = [1, 1, 1, 1]>(x, first, bias)
        b = com.microsoft.FusedConv<activation = "Relu", pads = [1, 1, 1, 1]>(a, second, bias, a)  c = Flatten(b)
        y = com.microsoft.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.2>(c, head, bias) })",
                                {{"first", randomTensor({32, 32, 3, 3}, 1, 0.06F)},
                                 {"second", randomTensor({32, 32, 3, 3}, 2, 0.06F)},
                                 {"bias", randomTensor({32}, 3)},
                                 {"head", randomTensor({2048, 32}, 4, 0.02F)}}),
                      randomSamples({1, 32, 8, 8}));
    const Plan plan = bench.safeguarded(planForTarget("server"));
    QCOMPARE(countKernels(bench.write(plan)).integer, 3);
    QVERIFY(bench.sqnrOf(plan) > 28);
  }

  void aForecastFollowsTheKernelsAndGoesThroughTheLastTiming() {
    const Bench bench = narrowThenWide();
    const Plan server = bench.safeguarded(planForTarget("server"));
    const auto budget = budgetOf(bench, server);
    Plan narrower = server;
    narrower.defaults.format = Format::Int3;
    Plan halfway = server;
    halfway.layers[{"wide"}] = {};
    const Plan inFloat{.target = "server"};
    QCOMPARE(forecastLatency(*budget, inFloat, nullptr, 1), 1.0);
    QCOMPARE(forecastLatency(*budget, inFloat, &server, 0.6), 1.0);
    QCOMPARE(forecastLatency(*budget, narrower, &server, 0.6), 0.6);
    QVERIFY(forecastLatency(*budget, halfway, &server, 0.6) > 0.65);
  }
};

QUANTSCOPE_SUITE(SpeedTest)
#include "speed_test.moc"
