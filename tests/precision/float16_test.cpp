#include "core/base/python.h"
#include "core/data/synthetic.h"
#include "core/export/compare_models.h"
#include "core/precision/conversion.h"
#include "core/precision/float_graph.h"
#include "core/study/preview.h"
#include "tests/backend/bench.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_runtimes.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

Plan inFloat16(const char* target = "webgpu") {
  Plan plan = planForTarget(target);
  plan.precision = Precision::Float16;
  plan.defaults = {.format = Format::Fp16};
  return plan;
}

Tensor filled(const Shape& shape, float value) {
  return Tensor::of(ElementType::Float32, shape, std::vector<float>(elementCount(shape), value));
}

// Between two products: `a` is the first one's result, and `b` the second one's input.
ExportBench around(const std::string& middle, float gain, Initializers more = {}) {
  more["first"] = randomTensor({64, 64}, 1, gain / 8);
  more["second"] = randomTensor({64, 16}, 2, 0.125F);
  return {makeModel("m (float[1,256,64] x) => (float[1,T,16] y) <float one = {1}, float two = {2}, float eps "
                    "= {1e-3}> {"
                    "a = MatMul(x, first) " +
                        middle + " y = MatMul(b, second) }",
                    more),
          randomFeeds({1, 256, 64})};
}

// Its squares overflow.
ExportBench normalization() {
  return around(
      "[square] s = Pow(a, two)  m = ReduceMean<axes = [-1]>(s)  e = Add(m, eps)  r = Sqrt(e)  b = Div(a, r)",
      300);
}

// No value does, but the sum of 256 within the mean.
ExportBench pooling() {
  return around("r = Relu(a)  [pool] b = ReduceMean<axes = [1]>(r)", 1000);
}

Exported exported(const ExportBench& bench, const Plan& plan, const Scratch& folder,
                  bool withSamples = true) {
  const std::shared_ptr<const Samples> real = std::make_shared<ListedSamples>(bench.feeds);
  const Data data{withSamples ? real : syntheticSamples(bench.model->inputs, {}), real};
  return exportModel(Workspace(bench.model, data), plan, folder / "out.onnx", Verification::Required);
}

// "Pow overflow" for each float32 node.
std::set<std::string> keptIn(std::span<const Island> islands) {
  std::set<std::string> kept;
  for (const Island& island : islands) {
    for (const Island::Node& node : island.nodes) kept.insert(node.op + " " + nameOf(node.reason.cause));
  }
  return kept;
}

std::set<std::string> keptBy(const ExportBench& bench, const Plan& plan) {
  return keptIn(bench.quantizer.apply(plan, {})->encoding.precisions->islands);
}

double sqnrOnWebGpu(const Verdict& verdict) {
  if (!verdict.proof || !verdict.proof->onSoftware)
    throw Error("It did not run: " + joined(verdict.failures) +
                (verdict.proof ? verdict.proof->obstacle : ""));
  return verdict.proof->onSoftware->sqnrDb();
}

// Those that change nothing, undo another, or repeat one.
int needlessCasts(const Network& network) {
  const FloatGraph graph(network);
  std::set<std::tuple<const void*, std::string, ElementType>> seen;
  return static_cast<int>(std::ranges::count_if(graph.nodes, [&](const onnx::NodeProto* node) {
    if (!isOp(*node, "Cast") || !isFloat(graph.typeOf(node->output(0)))) return false;
    const ElementType type = graph.typeOf(node->output(0));
    const onnx::NodeProto* before = graph.index.producer(node->input(0));
    return graph.typeOf(node->input(0)) == type ||
           (before && isOp(*before, "Cast") && graph.typeOf(before->input(0)) == type) ||
           !seen.emplace(graph.index.graphOf(*node), node->input(0), type).second;
  }));
}

}  // namespace

class Float16Test : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void init() { choosePython(runtimesEnvironment()); }

  void whatWouldOverflowStaysFloat32_data() {
    QTest::addColumn<bool>("normalizes");
    QTest::addColumn<bool>("withSamples");
    QTest::addColumn<QString>("kept");
    QTest::newRow("normalization") << true << true << "Pow overflow";
    QTest::newRow("normalization, unseen") << true << false << "Pow precaution";
    QTest::newRow("sum") << false << true << "ReduceMean overflow";
    QTest::newRow("sum, unseen") << false << false << "ReduceMean precaution";
  }

  void whatWouldOverflowStaysFloat32() {
    QFETCH(bool, normalizes);
    QFETCH(bool, withSamples);
    QFETCH(QString, kept);
    const Scratch folder;
    const auto [files, estimate, verdict] =
        exported(normalizes ? normalization() : pooling(), inFloat16(), folder, withSamples);
    QCOMPARE(verdict.outcome(), Verdict::Outcome::Passed);
    QVERIFY(keptIn(estimate.islands).contains(kept.toStdString()));
    QCOMPARE(estimate.islands.size(), 1U);
    QCOMPARE(joined(estimate.warnings).find("precaution") != std::string::npos, !withSamples);
    QCOMPARE(verdict.products.float16, 2);
    QVERIFY(sqnrOnWebGpu(verdict) > 45);
    QVERIFY(!verdict.latency);
    const auto written = readModel(files.front());
    QCOMPARE(countOps(*written->network, "Cast"), 4);
    QCOMPARE(written->inputs.front().type, ElementType::Float32);
    QCOMPARE(written->outputs.front().type, ElementType::Float32);
  }

  void theCpuShowsTheOverflowThatAGpuHas() {
    Plan plan = inFloat16();
    plan.nodePrecisions["*"] = Precision::Float16;
    for (const auto make : {normalization, pooling}) {
      const ExportBench bench = make();
      const Scratch folder;
      const auto [files, estimate, verdict] = exported(bench, plan, folder);
      QVERIFY(estimate.islands.empty());
      QVERIFY(bench.sqnrOf(plan, Optimization::Default) > 45);  // as a CPU flatters it
      QVERIFY(sqnrOnWebGpu(verdict) < 1);
      QVERIFY(verdict.quality()->sqnrDb() < 1 && verdict.previewed.value().sqnrDb() < 1);
      const Workspace workspace(bench.model, dataOf(std::make_shared<ListedSamples>(bench.feeds)));
      QVERIFY(compareModels(workspace, *readModel(files.front())).quality()->sqnrDb() < 1);
    }
  }

  void sumsWithinOtherKernelsAreFoundToo() {
    const ExportBench exponentials = around("b = ReduceLogSumExp<axes = [1]>(a)", 8);
    QVERIFY(keptBy(exponentials, inFloat16()).contains("ReduceLogSumExp overflow"));
    const ExportBench gram(makeModel(R"(m (float[4096,16] x) => (float[8,8] y) {
        a = MatMul(x, w)  s = Sigmoid(a)  t = Transpose(s)  y = MatMul(t, s) })",
                                     {{"w", randomTensor({16, 8})}}),
                           randomFeeds({4096, 16}, 2));
    QVERIFY(keptBy(gram, inFloat16()).contains("MatMul overflow"));
    const Scratch folder;
    for (const ExportBench* bench : {&exponentials, &gram})
      QVERIFY(sqnrOnWebGpu(exported(*bench, inFloat16(), folder).verdict) > 45);
  }

  void aMeanOfSquaresIsAHazardHoweverItIsSpelled() {
    const ExportBench bench = around(
        "s = Mul(a, a)  t = ReduceSum(s, last)  m = Div(t, width)  e = Add(m, eps)  r = Sqrt(e)  b = Div(a, "
        "r)",
        300, {{"last", Tensor::of<int64_t>(ElementType::Int64, {1}, {-1})}, {"width", filled({}, 64)}});
    const Scratch folder;
    QVERIFY(exported(bench, inFloat16("cuda"), folder, false).verdict.quality()->sqnrDb() > 45);
  }

  void largeScoresKeepTheirMask() {
    Tensor mask = filled({64}, 0);
    std::ranges::fill(mask.fill<float>().first(32), -3e38F);
    // The first sample's scores are small, so a trial run on it shows no change.
    std::vector<Feed> feeds = randomFeeds({1, 256, 64});
    for (float& value : feeds.front().at("x").fill<float>()) value /= 100;
    const ExportBench bench(
        around("t = Abs(a)  s = Add(t, mask)  b = Softmax(s)", 9000, {{"mask", mask}}).model, feeds);
    Plan plan = inFloat16();
    plan.defaults.format = Format::Float;
    QVERIFY(bench.sqnrOf(plan, Optimization::Off) > 20);
    QCOMPARE(countOps(bench.quantizer.apply(plan, {})->network(), "Max"), 0);
  }

  void aMaskIsBoundedSoThatItsScoresCanBeFloat16() {
    const Scratch folder;
    const auto [files, estimate, verdict] = exported(encoderBench(), inFloat16(), folder);
    QVERIFY(sqnrOnWebGpu(verdict) > 40);
    const std::set<std::string> kept = keptIn(estimate.islands);
    QVERIFY(kept.contains("Mul overflow"));
    QVERIFY(std::ranges::none_of(kept, [](const std::string& node) { return node.starts_with("Softmax"); }));
    const auto written = readModel(files.front());
    QCOMPARE(countOps(*written->network, "LayerNormalization"), 1);
    QCOMPARE(needlessCasts(*written->network), 0);
  }

  void sumsRoundOnTheCpuAsMuchAsInTheTarget() {
    const ExportBench bench(makeModel("m (float[8,1024] x) => (float[8,64] y) { y = MatMul(x, w) }",
                                      {{"w", randomTensor({1024, 64}, 1, 0.03F)}}),
                            randomFeeds({8, 1024}));
    const Scratch folder;
    const Verdict verdict = exported(bench, inFloat16(), folder).verdict;
    QVERIFY(std::abs(sqnrOnWebGpu(verdict) - verdict.quality()->sqnrDb()) < 2);
    QVERIFY(exported(bench, inFloat16("cuda"), folder).verdict.quality()->sqnrDb() >
            sqnrOnWebGpu(verdict) + 15);
  }

  void theErrorBudgetKeepsACancellationInFloat32() {
    const ExportBench bench = around("o = Add(a, offset)  m = ReduceMax<axes = [-1]>(o)  b = Sub(o, m)", 0.5F,
                                     {{"offset", filled({64}, 2000)}});
    QVERIFY(keptBy(bench, inFloat16()).contains("Add error"));
    const Scratch folder;
    QVERIFY(sqnrOnWebGpu(exported(bench, inFloat16(), folder).verdict) > 30);
  }

  void aGuardAgainstZeroHoldsOnInputsThatTheSamplesLack() {
    ExportBench bench =
        around("s = Mul(a, a)  m = ReduceMax<axes = [-1]>(s)  e = Add(m, tiny)  r = Sqrt(e)  b = Div(a, r)",
               1, {{"tiny", filled({}, 1e-20F)}});
    QVERIFY(keptBy(bench, inFloat16()).contains("Div constant"));
    const Session emulated(bench.quantizer.apply(inFloat16(), {})->emulated(), Optimization::Off);
    QCOMPARE(emulated.run({{"x", filled({1, 256, 64}, 0)}}).front().floats().front(), 0.0F);
  }

  void thePlanOverrulesAnIsland() {
    const ExportBench bench = around("[gate] b = Tanh(a)", 1);
    Plan plan = inFloat16();
    QVERIFY(keptBy(bench, plan).empty());
    plan.nodePrecisions = {{"g*", Precision::Float32}, {"absent", Precision::Float32}};
    QCOMPARE(keptBy(bench, plan), std::set<std::string>{"Tanh chosen"});
    QVERIFY(joined(bench.quantizer.apply(plan, {})->encoding.warnings).find("\"absent\" matches no") !=
            std::string::npos);
    plan.nodePrecisions["gate"] = Precision::Float16;
    QVERIFY(keptBy(bench, plan).empty());
  }

  void aNodeBetweenTwoIslandsJoinsThem() {
    const ExportBench bench = around("[one] t = Tanh(a)  n = Softsign(t)  [two] b = Tanh(n)", 1);
    Plan plan = inFloat16();
    plan.nodePrecisions = {{"one", Precision::Float32}, {"two", Precision::Float32}};
    QCOMPARE(keptBy(bench, plan), (std::set<std::string>{"Tanh chosen", "Softsign fewer-casts"}));
  }

  void everySchemeComputesInFloat16AsItDoesInFloat32_data() {
    QTest::addColumn<QString>("target");
    QTest::addColumn<Activations>("activations");
    for (const char* target : {"portable", "webgpu", "cuda", "transformers", "edge"})
      QTest::newRow(target) << target << Activations::Float;
    QTest::newRow("tensorrt") << "tensorrt" << Activations::Int8;
    QTest::newRow("server") << "server" << Activations::UInt8;
    QTest::newRow("dynamic") << "server" << Activations::Dynamic;
  }

  void everySchemeComputesInFloat16AsItDoesInFloat32() {
    QFETCH(QString, target);
    QFETCH(Activations, activations);
    Sampler sampler(target.toStdString(), everyScheme(activations));
    const Feed& feed = sampler.bench.feeds.front();
    sampler.plan.precision = Precision::Float32;
    const Tensors expected = Session(sampler.bench.write(sampler.plan), Optimization::Off).run(feed);
    sampler.plan.precision = Precision::Float16;
    const auto applied = sampler.bench.quantizer.apply(sampler.plan, {});
    const Tensors actual = Session(applied->emulated(), Optimization::Exact).run(feed);
    for (size_t i = 0; i < expected.size(); ++i) {
      const std::string& name = sampler.bench.model->outputs[i].name;
      QVERIFY2(measureError(expected[i].floats(), actual[i].floats()).sqnrDb() > 35,
               (name + " " + describe(sampler.plan.layers.at({name.substr(0, name.size() - 2)}))).c_str());
    }
    QCOMPARE(Session(sampler.bench.write(sampler.plan), Optimization::Default).run(feed).size(),
             expected.size());
    QCOMPARE(needlessCasts(applied->network()), 0);
    QVERIFY(productPrecisionsOf(applied->network()).float16 > 0);
  }

  void tensorRtsPairsMeetTheirProductsWithoutACast() {
    Plan plan = planForTarget("tensorrt");
    plan.precision = Precision::Float16;
    const ExportBench bench = residualBench();
    const auto applied = bench.quantizer.apply(plan, {});
    const FloatGraph graph(applied->network());
    QVERIFY(countOps(graph.network, "Conv") > 0);
    for (const onnx::NodeProto* node : graph.nodes) {
      if (!isOp(*node, "Conv") || !graph.index.producer(node->input(1))) continue;
      QCOMPARE(graph.typeOf(node->output(0)), ElementType::Float16);
      for (const int input : {0, 1})
        QCOMPARE(graph.index.producer(node->input(input))->op_type(), "DequantizeLinear");
    }
  }

  void fourBitsRunPackedOnWebGpu() {
    const auto model = tinyDecoder();
    const auto samples = tokenSamples(*model, 4);
    for (const Precision precision : {Precision::Float32, Precision::Float16}) {
      Plan plan = planForTarget("webgpu");
      plan.precision = precision;
      plan.defaults = {.format = Format::UInt4, .granularity = parseGranularity("block:16")};
      const Scratch folder;
      const auto [files, estimate, verdict] =
          exportModel(Workspace(model, dataOf(samples)), plan, folder / "out.onnx", Verification::Required);
      QCOMPARE(countOps(*readModel(files.front())->network, "MatMulNBits"), 7);
      QVERIFY(std::abs(sqnrOnWebGpu(verdict) - verdict.quality()->sqnrDb()) < 1);
    }
  }

  void branchesAndLoopsComputeInFloat16Too() {
    const ExportBench bench(
        makeModel(R"(m (float[4,32] x) => (float[4,32] y) <int64 turns = {2}, float zero = {0}> {
        a = MatMul(x, w1)  sum = ReduceMax<keepdims = 0>(a)  positive = Greater(sum, zero)
        b = If(positive) <then_branch = taken () => (float[4,32] t) { t = MatMul(a, w2) },
                          else_branch = other () => (float[4,32] e) { e = Identity(a) }>
        y = Loop(turns, "", b) <body = step (int64 i, bool go, float[4,32] state) => (bool on, float[4,32] next) {
          on = Identity(go)  product = MatMul(state, w3)  next = Add(product, a) }> })",
                  {{"w1", randomTensor({32, 32}, 1, 0.2F)},
                   {"w2", randomTensor({32, 32}, 2, 0.2F)},
                   {"w3", randomTensor({32, 32}, 3, 0.2F)}}),
        randomFeeds({4, 32}));
    const Scratch folder;
    const auto [files, estimate, verdict] = exported(bench, inFloat16("cuda"), folder);
    QVERIFY2(verdict.passed(), joined(verdict.failures).c_str());
    QCOMPARE(verdict.products.float16, 3);
    QVERIFY(verdict.quality()->sqnrDb() > 55);
    QCOMPARE(needlessCasts(*readModel(files.front())->network), 0);
  }

  void aCacheIsHandedOverWithoutCasts() {
    const auto model = tinyDecoder();
    const Quantizer quantizer(model, tokenSamples(*model, 4), true);
    const Network network = withFloat16Ports(
        quantizer.apply(inFloat16(), {})->network(),
        {"past_key_values.0.key", "past_key_values.0.value", "present.0.key", "present.0.value"});
    QCOMPARE(countOps(network, "Cast"), 1);  // of the logits
    QCOMPARE(FloatGraph(network).typeOf("present.0.key"), ElementType::Float16);
  }

  void storedFloat16IsToldApart() {
    const Scratch folder;
    const Verdict verdict =
        exported(around("b = Relu(a)", 1), {.defaults = {.format = Format::Fp16}}, folder).verdict;
    QCOMPARE(verdict.products.widened, 2);
    QVERIFY(std::ranges::any_of(describe(verdict), [](const std::string& line) {
      return line.find("every product computes in float32") != std::string::npos;
    }));
  }

  void onlyShapeArithmeticMayStayOnTheCpu() {
    const ExportBench bench = encoderBench();
    QVERIFY(!leavesFloatWork({.left = {{"Concat", 1}, {"Range", 1}, {"Shape", 2}}}, *bench.model->network));
    QVERIFY(leavesFloatWork({.left = {{"Concat", 1}, {"Erf", 1}}}, *bench.model->network));
  }
};

QUANTSCOPE_SUITE(Float16Test)
#include "float16_test.moc"
