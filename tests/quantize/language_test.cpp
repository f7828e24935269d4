#include <fmt/format.h>

#include <cmath>

#include "core/plan/folder_plan.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

Tensor filled(const Shape& shape, float value) {
  return Tensor::of(ElementType::Float32, shape, std::vector<float>(elementCount(shape), value));
}

Plan planWith(std::string_view target, Rounding rounding) {
  Plan plan = planForTarget(target);
  plan.defaults.rounding = rounding;
  return plan;
}

Bench decoderBench() {
  const auto model = tinyDecoder();
  return {model, tokenSamples(*model)};
}

// A normalization with one huge gain, whose channel the first layer all but ignores; and a harmless, wider
// layer.
Bench outlierBench(float outlier) {
  Tensor gain = filled({32}, 1);
  gain.fill<float>()[0] = outlier;
  Tensor first = randomTensor({32, 16}, 1, 0.2F);
  for (float& weight : first.fill<float>().first(16)) weight = 0;
  return {makeModel(R"(m (float[N,T,32] x) => (float[N,T,512] y) {
      n = LayerNormalization(x, gain, offset)  a = MatMul(n, first)  b = Add(a, bias)  y = MatMul(b, second) })",
                    {{"gain", gain},
                     {"offset", randomTensor({32}, 4, 0.1F)},
                     {"first", first},
                     {"bias", randomTensor({16}, 2)},
                     {"second", randomTensor({16, 512}, 3)}}),
          randomSamples({1, 8, 32})};
}

// Seeded rows whose channels are correlated, and a hundred times as large at one end as at the other.
std::shared_ptr<ListedSamples> unevenSamples(int count) {
  std::vector<Feed> feeds;
  for (int i = 0; i < count; ++i) {
    Tensor x = randomTensor({1, 16, 32}, 50 + i);
    float walk = 0;
    for (int k = 0; float& value : x.fill<float>()) {
      walk = 0.9F * walk + 0.4F * value;
      value = (walk + 2) * std::pow(100.0F, static_cast<float>(k++ % 32) / -31);
    }
    feeds.push_back({{"x", x}});
  }
  return std::make_shared<ListedSamples>(std::move(feeds));
}

}  // namespace

class LanguageTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void gptqSteersByTheInputsThatEqualizationLeaves() {
    Tensor weights = randomTensor({32, 24});
    for (int k = 0; float& weight : weights.fill<float>())
      weight *= std::pow(100.0F, std::floor(k++ / 24.0F) / 31);
    const Bench bench(makeModel("m (float[N,T,32] x) => (float[] y) { a = MatMul(x, w)  y = Add(a, b) }",
                                {{"w", weights}, {"b", randomTensor({24}, 2)}}),
                      unevenSamples(16));
    Plan plan = planWith("server", Rounding::Nearest);
    plan.fallsBack = false;
    plan.defaults.format = Format::Int5;
    const double nearest = bench.heldOutSqnrOf(plan);
    plan.defaults.rounding = Rounding::Gptq;
    QVERIFY(bench.layer(plan, "w").equalized);
    QVERIFY(bench.heldOutSqnrOf(plan) > nearest + 1);
    const auto noiseOf = [&](Fit fit) {
      return bench.quantizer.resolve(plan, {}, {.fit = fit})
          .layers[layerIndex(*bench.model, "w")]
          .weight->outputNoise;
    };
    QVERIFY(std::abs(std::log2(noiseOf(Fit::Independent) / noiseOf(Fit::Sequential))) < 1);
  }

  void aLaterLayerMakesUpForAnEarlierOne() {
    const std::pair<const char*, Shape> cases[] = {
        {"a = MatMul(x, coarse)  y = MatMul(a, fine)", {16, 16}},
        {"a = MatMul(x, coarse)  b = MatMul(x, fine)  y = Add(a, b)", {16, 16}},
        {"a = Conv(x, coarse)  b = Conv(x, fine)  y = Add(a, b)", {16, 16, 1}}};
    for (const auto& [body, shape] : cases) {
      const Bench bench(makeModel(std::string("m (float[N,16,16] x) => (float[] y) {") + body + "}",
                                  {{"coarse", randomTensor(shape, 1)}, {"fine", randomTensor(shape, 2)}}),
                        randomSamples({1, 16, 16}, 64));
      Plan plan;
      plan.layers[{"coarse"}] = {.format = Format::Int3};
      const double nearest = bench.heldOutSqnrOf(plan);
      plan.defaults.rounding = Rounding::Gptq;
      QVERIFY2(bench.heldOutSqnrOf(plan) > nearest + 4, body);
    }
  }

  void transformersRoundsByGptqThroughATiedHeadThatIsStoredOnce() {
    const Bench bench = decoderBench();
    const Plan plan = planForTarget("transformers");
    QCOMPARE(describe(bench.layer(plan, "embedding").scheme), "int8 gptq");
    QCOMPARE(describe(bench.layer(plan, "down").scheme), "int4 asymmetric block:32 gptq");
    const KernelCensus kernels = countKernels(bench.write(plan));
    QCOMPARE(kernels.packed, 7);
    QCOMPARE(kernels.floating, 0);
    QCOMPARE(
        std::ranges::count_if(bench.quantizer.apply(plan, {})->network().sources,
                              [](const auto& entry) { return entry.second.size() >= kTinyVocabulary * 32; }),
        1);
    QVERIFY(bench.heldOutSqnrOf(plan) > bench.heldOutSqnrOf(planWith("transformers", Rounding::Nearest)));
  }

  void aTableThatIsStoredForItsHeadIsPackedToo() {
    const auto model =
        makeModel(R"(m (int64[1,12] input_ids) => (float[1,12,96] logits) {
        table = Transpose<perm = [1, 0]>(head)  x = Gather(table, input_ids)
        normal = LayerNormalization(x, gain)  logits = MatMul(normal, head) })",
                  {{"head", randomTensor({32, kTinyVocabulary})}, {"gain", randomTensor({32}, 2)}});
    const Scratch folder;
    const Verdict verdict =
        exportModel(Workspace(model, dataOf(tokenSamples(*model))), planForTarget("transformers"),
                    folder / "out.onnx", Verification::Required)
            .verdict;
    QCOMPARE(verdict.kernels.value().packed, 1);
    QVERIFY(verdict.quality()->sqnrDb() > 30);
  }

  void withoutSamplesItStillProtectsTheEnds() {
    const auto model = tinyDecoder();
    const auto samples = tokenSamples(*model);
    samples->synthetic = true;
    const Bench bench(model, samples);
    const Plan plan = planForTarget("transformers");
    QCOMPARE(describe(bench.layer(plan, "embedding").scheme), "int8");
    QCOMPARE(bench.layer(plan, "down").scheme.rounding, Rounding::Nearest);
    QVERIFY(bench.quantizer.resolve(plan, {}).warnings.empty());
    const Plan released =
        folderPlanFromJson(R"({"version": 1, "target": "transformers", "defaults": {"format": "int4"}})")
            .common;
    QCOMPARE(bench.layer(released, "embedding").scheme.format, Format::Int4);
  }

  void packedWeightsComputeWhatStandardOperatorsDo() {
    const Bench bench(makeModel(R"(m (int64[N] x) => (float[] y) {
        e = Gather(table, x)  a = LayerNormalization(e, gain)
        b = Gemm<transB = 1>(a, rows, bias)  c = MatMul(b, columns)
        head = Transpose<perm = [1, 0]>(table)  y = MatMul(c, head) })",
                                {{"table", randomTensor({11, 40}, 1)},
                                 {"gain", filled({40}, 1)},
                                 {"rows", randomTensor({35, 40}, 2)},
                                 {"bias", randomTensor({35}, 3)},
                                 {"columns", randomTensor({35, 40}, 4)}}),
                      std::make_shared<ListedSamples>(std::vector<Feed>{
                          {{"x", Tensor::of(ElementType::Int64, {3}, std::vector<int64_t>{0, 10, 4})}}}));
    for (const Format format : {Format::Int2, Format::Int3, Format::Int4, Format::UInt4, Format::Int5,
                                Format::Int7, Format::Int8, Format::UInt8}) {
      for (const auto& [granularity, symmetry] : {std::pair("block:16", Symmetry::Asymmetric),
                                                  {"block:32", Symmetry::Symmetric},
                                                  {"channel", Symmetry::Asymmetric},
                                                  {"tensor", Symmetry::Symmetric}}) {
        Plan plan{.target = "transformers",
                  .defaults = {format, symmetry, parseGranularity(granularity)},
                  .protects = false};
        QCOMPARE(bench.count(plan, "MatMulNBits"), 3);
        const double packed = bench.sqnrOf(plan, Optimization::Off);
        QVERIFY(bench.sqnrOf(plan) > packed - 8);
        plan.target = "storage";
        QVERIFY2(std::abs(packed - bench.sqnrOf(plan)) < 0.01, describe(plan.defaults).c_str());
      }
    }
  }

  void anEmbeddingTakesEmptyIds() {
    const auto model = tinyDecoder();
    const Bench table(makeModel("m (int64[N,T] input_ids) => (float[] y) { y = Gather(w, input_ids) }",
                                {{"w", randomTensor({kTinyVocabulary, 21})}}),
                      tokenSamples(*model));
    for (const Format format : {Format::Int4, Format::Int3, Format::Ternary}) {
      const Session session(
          table.write({.defaults = {.format = format, .granularity = parseGranularity("block:8")}}),
          Optimization::Default);
      for (const Shape& shape : {Shape{1, 0}, Shape{0, 5}}) {
        QCOMPARE(session.run({{"input_ids", Tensor(ElementType::Int64, shape)}}).front().shape(),
                 (Shape{shape[0], shape[1], 21}));
      }
    }
  }

  void dynamicActivationsFallBackWhereAChannelIsHuge() {
    const Plan dynamic{.defaults = {.activations = Activations::Dynamic}};
    const Bench harmed = outlierBench(300);
    const Plan plan = harmed.safeguarded(dynamic);
    QCOMPARE(harmed.layer(plan, "first").scheme.activations, Activations::Float);
    QVERIFY(contains(harmed.layer(plan, "first").notes, Diagnostic::Kind::Safeguard));
    QCOMPARE(harmed.layer(plan, "second").scheme.activations, Activations::Dynamic);
    QVERIFY(harmed.sqnrOf(plan) > 30);
    QVERIFY(outlierBench(1).safeguarded(dynamic).safeguards.empty());
  }

  void aFallbackIsCheaperWhereAttentionTakesTheTime() {
    std::vector<float> gains(128, 1);
    gains.front() = 8;
    Tensor first = randomTensor({128, 128}, 1);
    std::ranges::fill(first.fill<float>().first(128), 0);
    const auto activationsBeside = [&](const std::string& other) {
      const Bench bench(makeModel(R"(m (float[N,T,128] x) => (float[] y, float[] z) {
          a = Mul(x, gains)  b = MatMul(a, first)  c = MatMul(x, second)  y = Add(b, c)
          t = Transpose<perm = [0, 2, 1]>(x)  z = )" +
                                      other + " }",
                                  {{"gains", Tensor::of(ElementType::Float32, {128}, gains)},
                                   {"first", first},
                                   {"second", randomTensor({128, 128}, 2)}}),
                        randomSamples({1, 512, 128}, 4));
      return bench.layer(bench.safeguarded({.defaults = {.activations = Activations::Dynamic}}), "first")
          .scheme.activations;
    };
    QCOMPARE(activationsBeside("Neg(t)"), Activations::Dynamic);
    QCOMPARE(activationsBeside("MatMul(x, t)"), Activations::Float);
  }

  void aStaticTypeFallsBackOnlyIfTheTargetChoseIt() {
    const Bench bench = outlierBench(1e5);
    Plan plan = bench.safeguarded(planForTarget("server"));
    QCOMPARE(bench.layer(plan, "first").scheme.activations, Activations::Float);
    QVERIFY(!bench.layer(plan, "first").packing);  // its one block holds the huge channel too
    QVERIFY(bench.sqnrOf(plan) > 30);
    QVERIFY(folderPlanFromJson(folderPlanToJson({plan}, "")).common == plan);
    plan = planForTarget("server");
    plan.fallsBack = false;
    QCOMPARE(bench.layer(bench.safeguarded(plan), "first").scheme.activations, Activations::UInt8);
  }

  void hugeTokensFallBackToBlocks() {
    std::vector<float> gains(8, 1);
    gains.front() = 60;
    const Bench bench(makeModel(R"(m (float[N,8,32] x) => (float[] y) { n = LayerNormalization(x, gain)
        a = Mul(n, tokens)  b = MatMul(a, first)  c = LayerNormalization(b, narrow)  y = MatMul(c, second) })",
                                {{"gain", filled({32}, 1)},
                                 {"tokens", Tensor::of(ElementType::Float32, {8, 1}, gains)},
                                 {"first", randomTensor({32, 16})},
                                 {"narrow", filled({16}, 1)},
                                 {"second", randomTensor({16, 512}, 2)}}),
                      randomSamples({1, 8, 32}));
    const Plan plan = bench.safeguarded(planForTarget("server"));
    const KernelCensus kernels = countKernels(bench.write(plan));
    QCOMPARE(kernels.packed, 1);
    QCOMPARE(kernels.integer, 1);
    QVERIFY(bench.sqnrOf(plan) > 30);
  }

  void smoothingFactorsFoldIntoTheNormalization() {
    const Bench bench = outlierBench(30);
    Plan plan = planForTarget("server");
    plan.fallsBack = false;
    QVERIFY(bench.layer(plan, "first").equalized);
    QCOMPARE(bench.count(plan, "Mul"), 0);
    QCOMPARE(bench.count(plan, "LayerNormalization"), 1);
    QCOMPARE(bench.count(plan, "MatMulIntegerToFloat"), 1);
    QVERIFY(bench.sqnrOf(plan) > 27);
  }

  void attentionIsFusedOnlyForOnnxRuntimesOwnTargets() {
    const Bench bench(
        makeModel(R"(m (float[N,T,32] x) => (float[N,T,32] y)
        <int64[4] heads = {0, 0, -1, 8}, int64[1] width = {32}, int64[1] first = {0}, int64[1] second = {1},
         float root = {2}, int64[1] last = {2},
         int64[2] middle = {1, 2}> {
        sums = ReduceSum<keepdims = 0>(x, last)  mask = Unsqueeze(sums, middle)
        q0 = MatMul(x, wq)  q1 = Reshape(q0, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k2 = Transpose<perm = [0, 2, 1, 3]>(k1)
        k = Transpose<perm = [0, 1, 3, 2]>(k2)
        v1 = Reshape(x, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
        s0 = MatMul(q, k)  s1 = Div(s0, root)  s2 = Add(s1, mask)  p = Softmax(s2)
        m = MatMul(p, v)  back = Transpose<perm = [0, 2, 1, 3]>(m)
        sizes = Shape(back)  batch = Gather(sizes, first)  length = Gather(sizes, second)
        joined = Concat<axis = 0>(batch, length, width)  y = Reshape(back, joined) })",
                  {{"wq", randomTensor({32, 32}, 1, 0.2F)}, {"wk", randomTensor({32, 32}, 2, 0.2F)}}),
        randomSamples({2, 5, 32}));
    QCOMPARE(bench.count(planForTarget("server"), "MultiHeadAttention"), 1);
    QVERIFY(bench.sqnrOf(planForTarget("server")) > 30);
    QCOMPARE(bench.count({.defaults = {.activations = Activations::UInt8}}, "MultiHeadAttention"), 0);
  }

  void productsInBranchesAndLoopsGetKernelsAndGptq() {
    const Bench bench(
        makeModel(R"(m (float[N,T,32] x) => (float[] y) <int64 passes = {2}, bool always = {1}> {
        y = Loop(passes, always, x) <body = pass (int64 i, bool go, float[N,T,32] h) => (bool on, float[N,T,32] next) {
          on = Identity(go)
          next = If(go) <then_branch = a () => (float[N,T,32] p) { s = Neg(h)  t = MatMul(s, w)  p = Neg(t) },
                         else_branch = b () => (float[N,T,32] q) { q = Identity(h) }> }> })",
                  {{"w", randomTensor({32, 32}, 1, 0.2F)}}),
        unevenSamples(16));
    for (const Plan& plan : {planForTarget("server"), planForTarget("transformers")}) {
      const KernelCensus kernels = countKernels(bench.write(plan));
      QCOMPARE(kernels.integer + kernels.packed, 1);
      QCOMPARE(kernels.floating, 0);
    }
    Plan plan{.defaults = {.format = Format::Int4}};
    const double nearest = bench.heldOutSqnrOf(plan);
    plan.defaults.rounding = Rounding::Gptq;
    QVERIFY(bench.heldOutSqnrOf(plan) > nearest + 1);
  }

  void aWeightSharedWithALoopKeepsFixedRangesOutsideIt() {
    for (const std::string product : {"MatMul(@, w)", "Gemm(@, w, c)", "Gemm<transB = 1>(@, w, c)"}) {
      const auto of = [&](const std::string& input) {
        return std::string(product).replace(product.find('@'), 1, input);
      };
      const Bench bench(makeModel(fmt::format(R"(
        m (float[N,32] x) => (float[] y) <int64 passes = {{2}}, bool always = {{1}}> {{
          first = {}
          y = Loop(passes, always, first)
              <body = pass (int64 i, bool go, float[N,32] h) => (bool on, float[N,32] next) {{
            on = Identity(go)  s = Tanh(h)  t = {}  next = Neg(t) }}> }})",
                                              of("x"), of("s")),
                                  {{"w", randomTensor({32, 32}, 1, 0.2F)}, {"c", randomTensor({32}, 2)}}),
                        randomSamples({4, 32}));
      for (const Activations type : {Activations::UInt8, Activations::UInt16}) {
        const Plan plan{.defaults = {.activations = type}};
        QCOMPARE(bench.count(plan, "QuantizeLinear"), 1);
        QCOMPARE(bench.count(plan, "DynamicQuantizeLinear"), type == Activations::UInt8 ? 1 : 0);
        QVERIFY(bench.sqnrOf(plan) > 25);
      }
      const KernelCensus kernels = countKernels(bench.write(planForTarget("server")));
      QCOMPARE(kernels.integer, 2);
      QCOMPARE(kernels.floating, 0);
    }
  }

  void aFloat16ModelGetsActivationsAndGptq() {
    const auto half = [](const Tensor& tensor) { return convert(tensor, ElementType::Float16); };
    std::vector<Feed> feeds(16);
    for (int i = 0; i < 16; ++i) feeds[i] = {{"x", half(unevenSamples(16)->read(i).at("x"))}};
    const Bench bench(
        makeModel(
            "m (float16[N,T,32] x) => (float16[N,T,64] y) { a = MatMul(x, w)  b = Add(a, c)  y = Neg(b) }",
            {{"w", half(randomTensor({32, 64}))}, {"c", half(randomTensor({64}, 2))}}),
        std::make_shared<ListedSamples>(std::move(feeds)));
    QCOMPARE(countKernels(bench.write(planForTarget("server"))).integer, 1);
    QVERIFY(bench.sqnrOf(planForTarget("server")) > 30);
    QVERIFY(bench.heldOutSqnrOf(planForTarget("transformers")) >
            bench.heldOutSqnrOf(planWith("transformers", Rounding::Nearest)) + 3);
    QCOMPARE(bench.quantizer.resolve(planForTarget("transformers"), {}).prepared->layers.front().values.type,
             ElementType::Float16);
  }

  void aFixedTransformBeforeALogarithmStaysFloat() {
    const auto roleWith = [](const std::string& step) {
      const auto model = makeModel("m (float[N,32] x) => (float[] y) { a = MatMul(x, w)  b = " + step +
                                       "  c = Log(b)  d = MatMul(c, v)  y = Relu(d) }",
                                   {{"w", randomTensor({32, 32})}, {"v", randomTensor({32, 32}, 2)}});
      const auto formatOf = [&](const char* name) {
        return Plan().schemeOf(model->layers[layerIndex(*model, name)]).format;
      };
      return std::pair(formatOf("w"), formatOf("v"));
    };
    QVERIFY(roleWith("Mul(a, a)") == std::pair(Format::Float, Format::Int8));
    QVERIFY(roleWith("Softmax(a)") == std::pair(Format::Int8, Format::Int8));
  }

  void weightsBehindArithmeticAreStoredAsItLeavesThem() {
    const Bench bench(
        makeModel(R"(m (float[N,64] x) => (float[] y) <float step = {0.03125}, int8 zero = {0}> {
        norm = ReduceL2<axes = [0]>(v)  unit = Div(v, norm)  w = Mul(gain, unit)  a = MatMul(x, w)
        codes = QuantizeLinear(trained, step, zero)  t = DequantizeLinear(codes, step, zero)  y = MatMul(a, t) })",
                  {{"v", randomTensor({64, 64})},
                   {"gain", randomTensor({1, 64}, 2)},
                   {"trained", randomTensor({64, 64}, 3)}}),
        randomSamples({1, 64}));
    QCOMPARE(bench.count({}, "ReduceL2") + bench.count({}, "QuantizeLinear"), 0);
    QVERIFY(static_cast<int64_t>(std::filesystem::file_size(bench.write({}))) < bench.model->fileBytes / 3);
    QVERIFY(bench.sqnrOf({}, Optimization::Off) > 35);
  }

  void positionTablesAndFusedOperatorsHaveWeights() {
    const Bench bench(makeModel(R"(<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        m (float[N,256,64] x) => (float[] y) {
        a = Add(x, positions)  b = com.microsoft.FusedMatMul<transB = 1>(a, turned)
        y = com.microsoft.Attention<num_heads = 2>(b, qkv, bias) })",
                                {{"positions", randomTensor({1, 256, 64})},
                                 {"turned", randomTensor({16, 64}, 2, 0.05F)},
                                 {"qkv", randomTensor({16, 48}, 3, 0.3F)},
                                 {"bias", randomTensor({48}, 4)}}),
                      randomSamples({1, 256, 64}, 1));
    for (const auto& [name, axis] : {std::pair("positions", 1), {"turned", 0}, {"qkv", 1}}) {
      QCOMPARE(bench.model->layers[layerIndex(*bench.model, name)].channelAxis, axis);
      QVERIFY(bench.layer({}, name).weight);
    }
    QVERIFY(bench.sqnrOf({}) > 30);
  }

  void expertsDeformableKernelsAndTablesBehindGatherNdAreWeights() {
    const Bench bench(makeModel(R"(<ir_version: 9, opset_import: ["" : 19, "com.microsoft" : 1]>
        m (float[1,16,4,4] x) => (float[] y) <int64[2] rows = {16, 16}> {
        offsets = Conv(x, shifts)  a = DeformConv(x, kernel, offsets)  b = Reshape(a, rows)  scores = MatMul(b, router)
        c = com.microsoft.MoE<k = 2, activation_type = "swiglu", swiglu_fusion = 1>(b, scores, up, "", down)
        best = ArgMax<axis = 1>(scores)  d = GatherND(table, best)  y = Add(c, d) })",
                                {{"shifts", randomTensor({2, 16, 1, 1}, 1, 0.1F)},
                                 {"kernel", randomTensor({16, 16, 1, 1}, 2, 0.25F)},
                                 {"router", randomTensor({16, 4}, 3)},
                                 {"up", randomTensor({4, 32, 16}, 4, 0.25F)},
                                 {"down", randomTensor({4, 16, 16}, 5, 0.25F)},
                                 {"table", randomTensor({12, 16}, 6)}}),
                      randomSamples({1, 16, 4, 4}, 1));
    for (const auto& [name, axis] : {std::pair("kernel", 0), {"up", 1}, {"down", 1}, {"table", 0}}) {
      QCOMPARE(bench.model->layers[layerIndex(*bench.model, name)].channelAxis, axis);
      QVERIFY(bench.layer({}, name).weight);
    }
    QVERIFY(bench.sqnrOf({}) > 25);
  }
};

QUANTSCOPE_SUITE(LanguageTest)
#include "language_test.moc"
