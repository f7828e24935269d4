#include <cmath>

#include "tests/quantize/bench.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Along the first axis, slices are a hundred times as large at one end as at the other.
Tensor uneven(const Shape& shape, unsigned seed) {
  Tensor tensor = randomTensor(shape, seed, 0.2F);
  const int64_t each = tensor.size() / shape[0];
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const int64_t slice = i / each;
    tensor.fill<float>()[i] *=
        std::pow(100.0F, -static_cast<float>(slice) / static_cast<float>(shape[0] - 1));
  }
  return tensor;
}

Bench residualNetwork() {
  return {makeModel(R"(m (float[N,8,8,8] x) => (float[N,10] y) {
      a = Conv<pads = [1,1,1,1]>(x, w1, b1)  b = Relu(a)
      c = MaxPool<kernel_shape = [2,2], strides = [2,2]>(b)
      d = Conv<pads = [1,1,1,1]>(c, w2, b2)  [join] e = Add(d, c)  f = Relu(e)
      g = Conv(f, w3)  h = GlobalAveragePool(g)  i = Flatten(h)
      y = Gemm<transB = 1>(i, w4, b4) })",
                    {{"w1", randomTensor({16, 8, 3, 3}, 1, 0.1F)},
                     {"b1", randomTensor({16}, 2, 0.1F)},
                     {"w2", randomTensor({16, 16, 3, 3}, 3, 0.1F)},
                     {"b2", randomTensor({16}, 4, 0.1F)},
                     {"w3", randomTensor({16, 16, 1, 1}, 5, 0.3F)},
                     {"w4", randomTensor({10, 16}, 6, 0.3F)},
                     {"b4", randomTensor({10}, 7, 0.1F)}}),
          randomSamples({1, 8, 8, 8})};
}

}  // namespace

class ActivationsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void everyLayerOfAResidualNetworkRunsOnIntegers() {
    const Bench bench = residualNetwork();
    for (const char* target : {"server", "mobile", "web"}) {
      const KernelCensus kernels = countKernels(bench.write(planForTarget(target)));
      QCOMPARE(kernels.integer, 4);
      QCOMPARE(kernels.floating, 0);
    }
  }

  void everyTargetBehavesAlikeWithOptimizationsOffAndOn() {
    const Bench bench = residualNetwork();
    for (const char* target : {"server", "mobile", "web", "tensorrt", "npu", "training"}) {
      const double plain = bench.sqnrOf(planForTarget(target), Optimization::Off);
      // A moving average of the extremes clips the samples that lie above it.
      QVERIFY2(plain > (planForTarget(target).defaults.activationRange ? 15 : 25), target);
      QVERIFY2(std::abs(bench.sqnrOf(planForTarget(target)) - plain) < 3, target);
    }
  }

  void aLayerKeptInFloatStaysFloatWhenTheRuntimeOptimizes() {
    const Bench bench = residualNetwork();
    Plan plan = planForTarget("server");
    plan.layers[{"w3"}] = {.format = Format::Float};
    plan.layers[{"w2"}] = {.format = Format::Fp16, .activations = Activations::UInt8};
    const KernelCensus kernels = countKernels(bench.write(plan));
    QCOMPARE(kernels.integer, 2);
    QCOMPARE(kernels.floating, 2);
  }

  void schemesThatNoIntegerKernelTakesStillRun() {
    const Bench bench = residualNetwork();
    for (const char* format : {"int8", "fp8e4m3", "int4", "int6", "int16"}) {
      Plan plan = planForTarget("server");
      plan.defaults.format = parseFormat(format);
      plan.defaults.granularity = parseGranularity("block:16");
      QVERIFY2(std::abs(bench.sqnrOf(plan) - bench.sqnrOf(plan, Optimization::Off)) < 3, format);
    }
  }

  void anOperatorWithoutWeightsFollowsItsNeighboursUnlessItIsNamed() {
    const Bench bench = residualNetwork();
    Plan plan = planForTarget("server");
    QVERIFY(bench.quantizer.resolve(plan, {}).nodes.contains("e"));
    plan.nodes["join"] = Activations::Float;
    QVERIFY(!bench.quantizer.resolve(plan, {}).nodes.contains("e"));
    plan.nodes["join"] = Activations::UInt16;
    QCOMPARE(bench.quantizer.resolve(plan, {}).sourcePairs.at("f")->type, Activations::UInt16);
    QVERIFY(bench.sqnrOf(plan) > 25);
  }

  void tensorRtGetsZeroPointsOfZeroAndFloatBiases() {
    const Network network = residualNetwork().quantizer.apply(planForTarget("tensorrt"), {})->network();
    const GraphIndex index(network);
    int pairs = 0;
    for (const auto& node : network.proto.graph().node()) {
      if (isOp(node, "Conv") && hasInput(node, 2)) QVERIFY(index.constant(node.input(2)));
      if (!isOp(node, "QuantizeLinear")) continue;
      QCOMPARE(index.scalar(node.input(2)), 0.0F);
      QCOMPARE(index.constant(node.input(2))->data_type(), onnx::TensorProto::INT8);
      ++pairs;
    }
    QCOMPARE(pairs, 4);
  }

  void changingMethodsAndWidthsNeverCalibratesAgain() {
    const Bench bench = residualNetwork();
    Plan plan = planForTarget("server");
    plan.defaults.activations = Activations::UInt16;
    bench.quantizer.resolve(plan, {});
    const int reads = bench.samples->reads;
    for (const char* method : {"mse", "entropy", "percentile:99.9", "moving-average:0.9"}) {
      plan.defaults.activationRange = parseRangeMethod(method);
      plan.defaults.activations = Activations::Int16;
      QVERIFY(!bench.quantizer.resolve(plan, {}).sourcePairs.empty());
    }
    QCOMPARE(bench.samples->reads.load(), reads);
  }

  void equalizationSavesQuietChannelsThatMatter() {
    // The second layer makes the first one's quiet channels loud again.
    Tensor second = randomTensor({16, 1, 3, 3}, 2);
    for (int64_t i = 0; i < second.size(); ++i)
      second.fill<float>()[i] *=
          std::pow(100.0F, static_cast<float>(i / 9 % 16) / 15);  // NOLINT(bugprone-integer-division)
    for (const char* between :
         {"b = Relu(a)", "s = HardSigmoid(a) m = Mul(a, s) n = Mul(m, k) b = Add(n, k)"}) {
      const Bench bench(
          makeModel(std::string(
                        "m (float[N,8,6,6] x) => (float[N,16,2,2] y) <float k = {0.01}> { a = Conv(x, w1) ") +
                        between + " c = Conv<group = 16>(b, w2) y = Neg(c) }",
                    {{"w1", uneven({16, 8, 3, 3}, 1)}, {"w2", second}}),
          randomSamples({1, 8, 6, 6}));
      Plan plain = planForTarget("training");
      plain.defaults.activationRange.reset();
      QVERIFY2(bench.sqnrOf(planForTarget("server")) > bench.sqnrOf(plain) + 6, between);
      QCOMPARE(countKernels(bench.write(planForTarget("server"))).integer, 2);
    }
  }

  void biasesTakeUpTheMeanErrorOfRoundingDespitePadding() {
    std::vector<Feed> feeds;
    for (int i = 0; i < 8; ++i) {
      Tensor x = randomTensor({1, 8, 2, 3}, i, 0.1F);
      for (float& value : x.fill<float>()) value += 5;
      feeds.push_back({{"x", x}});
    }
    const Bench bench(makeModel(R"(m (float[N,8,2,3] x) => (float[] y) {
        a = Conv<pads = [1,2,1,0], group = 2>(x, w, b)  y = GlobalAveragePool(a) })",
                                {{"w", randomTensor({16, 4, 3, 3}, 1)}, {"b", randomTensor({16}, 2)}}),
                      std::make_shared<ListedSamples>(feeds));
    const double plain = bench.sqnrOf({.defaults = {.format = Format::Int4}});
    QVERIFY(bench.sqnrOf({.defaults = {.format = Format::Int4, .activations = Activations::UInt16}}) >
            plain + 20);
  }

  void aChannelThatFewSamplesExciteKeepsRoomToGrow() {
    // The channels: loud, quiet throughout, as quiet but in one sample only, and silent.
    std::vector<Feed> feeds;
    for (int i = 0; i < 32; ++i) {
      std::vector<float> sample(64, 0.1F);
      sample[0] = 10;
      sample[2] = i == 0 ? 0.1F : 0;
      sample[3] = 0;
      feeds.push_back({{"x", Tensor::of(ElementType::Float32, {1, 64}, sample)}});
    }
    const Bench bench(
        makeModel("m (float[N,64] x) => (float[N,8] y) { y = MatMul(x, w) }", {{"w", randomTensor({64, 8})}}),
        std::make_shared<ListedSamples>(std::move(feeds)));
    Plan plan = planForTarget("server");
    plan.fallsBack = false;
    const std::vector<float> factors = bench.quantizer.resolve(plan, {}).pairs.at(0)->factors;
    QVERIFY(factors.at(1) < 0.4F);
    QVERIFY(factors.at(2) > 1.5F * factors.at(1));
    QCOMPARE(factors.at(3), factors.at(0));
  }

  void aCastComparisonServesAsItsOwnCodes() {
    const Bench bench(makeModel(R"(m (float[N,32] x) => (float[N,8] y) <float zero = {0}> {
        above = Greater(x, zero)  ones = Cast<to = 1>(above)  y = MatMul(ones, w) })",
                                {{"w", randomTensor({32, 8})}}),
                      randomSamples({1, 32}));
    const Plan plan = planForTarget("server");
    const auto applied = bench.quantizer.apply(plan, {});
    QVERIFY(std::ranges::none_of(applied->network().proto.graph().node(),
                                 [](const auto& node) { return isOp(node, "QuantizeLinear"); }));
    QCOMPARE(countKernels(bench.write(plan)).integer, 1);
    QVERIFY(bench.sqnrOf(plan) > 38);
  }

  void noPairOfWeightsCanSaturateSixteenBits() {
    const Bench bench = residualNetwork();
    const Encoding encoding = bench.quantizer.resolve(planForTarget("server"), {});
    const Tensor codes = encoding.layers[layerIndex(*bench.model, "w2")].weight->codes.read();
    const auto values = codes.values<int8_t>();
    int largest = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (i / 9 % 2 == 0) largest = std::max(largest, std::abs(values[i] + values[i + 9]));
    }
    QVERIFY(255 * largest <= 32767);
    QVERIFY(std::ranges::max(values) > 100);
  }

  void aTargetsOwnActivationsNeedRealSamples() {
    const Bench real = residualNetwork();
    real.samples->synthetic = true;
    for (const char* target : {"server", "mobile", "web", "tensorrt", "openvino", "npu"}) {
      Plan plan = planForTarget(target);
      plan.data.inputShapes["x"] = {1, 8, 8, 8};
      QCOMPARE(real.count(plan, "QuantizeLinear"), 0);
      QCOMPARE(real.layer(plan, "w1").scheme.format, plan.defaults.format);
      QVERIFY(joined(real.layer(plan, "w1").notes).find("need real samples") != std::string::npos);
    }
    Plan named = planForTarget("server");
    named.fallsBack = false;
    QVERIFY(real.count(named, "QuantizeLinear") > 0);
  }

  void aWeightThatOthersReadTooIsNotEqualized() {
    const Bench bench(
        makeModel(
            "m (float[N,8,6,6] x) => (float[16,8,3,3] y, float[] z) { a = Conv(x, w) z = Neg(a) y = Neg(w) }",
            {{"w", uneven({16, 8, 3, 3}, 1)}}),
        randomSamples({1, 8, 6, 6}));
    QVERIFY(bench.sqnrOf(planForTarget("server")) > 35);
  }

  void aLargeBiasBesideTinyWeightsDoesNotOverflow() {
    const Bench bench(makeModel("m (float[N,32] x) => (float[N,8] y) { y = Gemm(x, w, b) }",
                                {{"w", randomTensor({32, 8}, 1, 1e-9F)}, {"b", randomTensor({8}, 2, 20)}}),
                      randomSamples({1, 32}));
    QVERIFY(bench.sqnrOf(planForTarget("server")) > 80);
  }

  void anInputThatHoldsAMaskStaysFloat() {
    const Bench bench(
        makeModel(R"(m (float[N,32] x) => (float[N,8] y) <float zero = {0}, float fill = {-1e30}> {
                                     open = Greater(x, zero)  masked = Where(open, x, fill)  y = MatMul(masked, w) })",
                  {{"w", randomTensor({32, 8})}}),
        randomSamples({1, 32}));
    const Encoding encoding = bench.quantizer.resolve(planForTarget("server"), {});
    QCOMPARE(encoding.layers[layerIndex(*bench.model, "w")].scheme.activations, Activations::Float);
    QVERIFY(encoding.warnings.at(0).message.find("masks") != std::string::npos);
  }

  void aMaskDoesNotMoveTheBias() {
    const Bench bench(
        makeModel(R"(m (float[2,32] x) => (float[8] y) <float[2,1] mask = {0, -1e30}, int64 first = {0}> {
        masked = Add(x, mask)  rows = Gemm(masked, w, b)  y = Gather(rows, first) })",
                  {{"w", randomTensor({32, 8}, 1)}, {"b", randomTensor({8}, 2)}}),
        randomSamples({2, 32}));
    QVERIFY(bench.sqnrOf(planForTarget("server")) > 35);
  }

  void productsWithABiasRunOnIntegersWhateverTheirShapes() {
    for (const Activations type : {Activations::Dynamic, Activations::UInt8}) {
      for (const std::string batch : {"N", "1"}) {
        const Bench bench(makeModel("m (float[" + batch + R"(,4,32] x) => (float[] y) {
                              a = MatMul(x, w1)  b = Add(a, b1)  c = Tanh(b)  d = Flatten(c)  y = Gemm<transB = 1>(d, w2, b2) })",
                                    {{"w1", randomTensor({32, 16}, 1, 0.1F)},
                                     {"b1", randomTensor({16}, 2)},
                                     {"w2", randomTensor({8, 64}, 3)},
                                     {"b2", randomTensor({8}, 4)}}),
                          randomSamples({1, 4, 32}));
        Plan plan = planForTarget("server");
        plan.defaults.activations = type;
        QCOMPARE(countKernels(bench.write(plan)).integer, 2);
        QVERIFY(bench.sqnrOf(plan) > 30);
      }
    }
  }

  void compensatedRoundingBeatsNearestOnCorrelatedInputs_data() {
    QTest::addColumn<QString>("node");
    QTest::addColumn<Shape>("weight");
    QTest::newRow("Conv") << "Conv<pads = [1,0,1,2], strides = [2,1], dilations = [1,2]>(s, w)"
                          << Shape{8, 8, 3, 3};
    QTest::newRow("grouped Conv") << R"(Conv<group = 2, auto_pad = "SAME_LOWER">(s, w))" << Shape{8, 4, 2, 4};
    QTest::newRow("depthwise Conv") << "Conv<group = 8>(s, w)" << Shape{8, 1, 5, 5};
    QTest::newRow("MatMul") << "MatMul(s, w)" << Shape{16, 24};
    QTest::newRow("left MatMul") << "MatMul(w, s)" << Shape{24, 16};
  }

  void compensatedRoundingBeatsNearestOnCorrelatedInputs() {
    QFETCH(QString, node);
    QFETCH(Shape, weight);
    const Bench bench(
        makeModel("m (float[N,8,20,20] x) => (float[] y) { s = AveragePool<kernel_shape = [5,5]>(x) y = " +
                      node.toStdString() + " }",
                  {{"w", randomTensor(weight)}}),
        randomSamples({1, 8, 20, 20}));
    Plan plan{.defaults = {.format = Format::Int3}};
    const double nearest = bench.heldOutSqnrOf(plan);
    plan.defaults.rounding = Rounding::Gptq;
    QVERIFY(bench.heldOutSqnrOf(plan) > nearest + 2);
  }
};

QUANTSCOPE_SUITE(ActivationsTest)
#include "activations_test.moc"
