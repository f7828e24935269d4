#include "core/backend/least_runtime.h"
#include "core/grids/multipliers.h"
#include "core/search/tune.h"
#include "core/study/diagnose/quantized_layers.h"
#include "core/study/estimate.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr std::array kNarrowFormats{Format::Binary, Format::Ternary, Format::Int2, Format::Int3, Format::Int4,
                                    Format::UInt4,  Format::Int5,    Format::Int6, Format::Int7};

// Sizes that fill neither whole bytes nor whole blocks.
Bench convolutionAndHead() {
  return {makeModel(R"(m (float[N,17,6,6] x) => (float[] y) {
      a = Conv(x, kernel, bias)  b = Relu(a)  c = Flatten(b)  d = Gemm<transB = 1>(c, rows, offsets)  e = Tanh(d)
      y = MatMul(e, columns) })",
                    {{"kernel", randomTensor({19, 17, 3, 3}, 1, 0.1F)},
                     {"bias", randomTensor({19}, 2)},
                     {"rows", randomTensor({75, 304}, 3, 0.03F)},
                     {"offsets", randomTensor({75}, 4, 0.1F)},
                     {"columns", randomTensor({75, 21}, 5)}}),
          randomSamples({1, 17, 6, 6})};
}

Bench oneProduct(int64_t width) {
  return {makeModel("m (float[N,T,W] x) => (float[] y) { n = LayerNormalization(x, gain)  y = MatMul(n, w) }",
                    {{"gain", Tensor::of(ElementType::Float32, {width}, std::vector<float>(width, 1))},
                     {"w", randomTensor({width, 203})}}),
          randomSamples({1, 8, width})};
}

std::vector<Scheme> schemesOf(Format format, Activations activations) {
  std::vector<Scheme> schemes;
  for (const char* granularity : {"channel", "tensor", "block:32"}) {
    for (const Symmetry symmetry : {Symmetry::Symmetric, Symmetry::Asymmetric})
      schemes.push_back({.format = format,
                         .symmetry = symmetry,
                         .granularity = parseGranularity(granularity),
                         .activations = activations});
  }
  return schemes;
}

// The graph that the runtime makes of the plan's file at its defaults.
std::shared_ptr<const Model> optimized(const Bench& bench, const Plan& plan, const Scratch& folder) {
  writeOptimized(bench.write(plan), folder / "optimized.onnx");
  return readModel(folder / "optimized.onnx");
}

const onnx::NodeProto& nodeOf(const Model& model, std::string_view op) {
  const auto& nodes = model.network->proto.graph().node();
  const auto found = std::ranges::find(nodes, op, &onnx::NodeProto::op_type);
  if (found == nodes.end()) throw Error("There is no " + std::string(op));
  return *found;
}

Tensor constantOf(const Model& model, const std::string& name) {
  return toFloat32(model.network->sourceOf(*GraphIndex(*model.network).constant(name)).read());
}

Tensor previewedWeights(const Bench& bench, const Plan& plan, const std::string& name) {
  const auto weight = bench.layer(plan, name).weight;
  return dequantize(weight->codes.read(), weight->grid);
}

}  // namespace

class WidthsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void everyWidthRunsOnIntegerKernelsWithThePreviewedWeights() {
    const Bench bench = convolutionAndHead();
    const Scratch folder;
    for (const Format format : kNarrowFormats) {
      for (const Scheme& scheme : schemesOf(format, Activations::UInt8)) {
        const Plan plan{.target = "server", .defaults = scheme};
        const std::string name = describe(scheme);
        const KernelCensus kernels = countKernels(bench.write(plan));
        QVERIFY2(kernels.integer == 3 && kernels.floating == 0, name.c_str());
        QVERIFY2(std::abs(bench.sqnrOf(plan) - bench.sqnrOf(plan, Optimization::Exact)) < 0.2, name.c_str());

        const auto model = optimized(bench, plan, folder);
        const onnx::NodeProto& convolution = nodeOf(*model, "QLinearConv");
        const Tensor codes = constantOf(*model, convolution.input(3));
        const Tensor scales = constantOf(*model, convolution.input(4));
        const Tensor previewed = previewedWeights(bench, plan, "kernel");
        for (int64_t i = 0; i < codes.size(); ++i) {
          QVERIFY2(
              codes.floats()[i] * scales.floats()[i * scales.size() / codes.size()] == previewed.floats()[i],
              name.c_str());
          QVERIFY2(std::abs(codes.floats()[i]) <= kLargestWidenedCode, name.c_str());
        }
      }
    }
  }

  void everyWidthRunsOnTheDynamicKernelAtItsTrueSize() {
    const Bench bench = oneProduct(500);
    for (const Format format : kNarrowFormats) {
      for (const Scheme& scheme : schemesOf(format, Activations::Dynamic)) {
        const Plan plan{.defaults = scheme};
        const std::filesystem::path file = bench.write(plan);
        const std::string name = describe(scheme);
        QVERIFY2(countKernels(file).integer == 1, name.c_str());
        const double codes = 500 * 203 * infoOf(format).bits / 8;
        const double blocks = scheme.granularity.kind == Granularity::Kind::Block ? 2 * 16 * 203 : 0;
        QVERIFY2(static_cast<double>(std::filesystem::file_size(file)) < codes + blocks + 6000, name.c_str());
        const double previewed = bench.layer(plan, "w").weight->error.sqnrDb();
        QVERIFY2(std::abs(bench.sqnrOf(plan) - previewed) < 1.5, name.c_str());
      }
    }
  }

  void everyWidthRunsOnAPackedKernel() {
    const Bench bench = oneProduct(192);
    const Scratch folder;
    const std::pair<Format, int> kernels[] = {{Format::Int2, 2}, {Format::Int3, 4}, {Format::Int4, 4},
                                              {Format::Int5, 8}, {Format::Int6, 8}, {Format::Int7, 8},
                                              {Format::Int8, 8}};
    for (const auto& [format, bits] : kernels) {
      for (const Scheme& scheme : schemesOf(format, Activations::Float)) {
        Plan plan{.target = "transformers", .defaults = scheme, .protects = false};
        const auto model = optimized(bench, plan, folder);
        const onnx::NodeProto& product = nodeOf(*model, "MatMulNBits");
        QCOMPARE(intAttribute(product, "bits", 0), bits);
        QCOMPARE(intAttribute(product, "accuracy_level", 0), 4);
        QVERIFY(GraphIndex(*model->network).constant(product.input(1)));
        const double packed = bench.sqnrOf(plan);
        plan.target = "storage";
        QVERIFY2(std::abs(packed - bench.sqnrOf(plan)) < (format == Format::Int8 ? 4 : 1.5),
                 describe(scheme).c_str());
      }
    }
  }

  void aWrittenFileTellsItsTrueWidth() {
    const Bench bench = oneProduct(128);
    for (const Format format : {Format::Int2, Format::Int3, Format::Int5, Format::Int7}) {
      const Scheme blocks{.format = format, .granularity = parseGranularity("block:32")};
      Scheme onIntegers = blocks;
      onIntegers.activations = Activations::UInt8;
      for (const Plan& plan : {Plan{.defaults = blocks}, Plan{.defaults = onIntegers},
                               Plan{.target = "transformers", .defaults = blocks, .protects = false}}) {
        const std::vector<QuantizedLayer> layers = findQuantizedLayers(*readModel(bench.write(plan)));
        QCOMPARE(layers.size(), 1);
        QCOMPARE(layers[0].bits, infoOf(format).bits);
        QCOMPARE(layers[0].bytes, 128 * 203 * static_cast<int64_t>(infoOf(format).bits) / 8);
        QVERIFY(layers[0].granularity.starts_with("block"));
      }
    }
  }

  void blocksAsMultipliersKeepMostOfTheirGainAndSuitGptq() {
    Tensor weights = randomTensor({256, 64});
    for (int k = 0; float& weight : weights.fill<float>()) weight *= k++ / 64 / 32 % 2 == 0 ? 1 : 0.25F;
    const Bench bench(makeModel("m (float[N,T,256] x) => (float[] y) { y = MatMul(x, w) }", {{"w", weights}}),
                      randomSamples({1, 64, 256}));
    const auto sqnrOf = [&](const char* granularity, Activations activations) {
      const Scheme scheme{
          .format = Format::Int4, .granularity = parseGranularity(granularity), .activations = activations};
      return bench.layer({.defaults = scheme}, "w").weight->error.sqnrDb();
    };
    QVERIFY(sqnrOf("block:32", Activations::Dynamic) > sqnrOf("channel", Activations::Dynamic) + 1.5);
    QVERIFY(sqnrOf("block:32", Activations::Dynamic) > sqnrOf("block:32", Activations::Float) - 0.7);

    const Plan fitted{.defaults = {.format = Format::Int3,
                                   .symmetry = Symmetry::Asymmetric,
                                   .granularity = parseGranularity("block:32"),
                                   .rounding = Rounding::Gptq,
                                   .activations = Activations::UInt8}};
    const Scratch folder;
    const auto model = optimized(bench, fitted, folder);
    const onnx::NodeProto& product = nodeOf(*model, "MatMulIntegerToFloat");
    const Tensor codes = constantOf(*model, product.input(1));
    const Tensor scales = constantOf(*model, product.input(3));
    const Tensor previewed = previewedWeights(bench, fitted, "w");
    for (int64_t i = 0; i < codes.size(); ++i)
      QVERIFY(codes.floats()[i] * scales.floats()[i % 64] == previewed.floats()[i]);
  }

  void aHugeBiasRaisesTheScaleUnderTheMultipliers() {
    const Bench bench(makeModel("m (float[N,64] x) => (float[] y) { y = Gemm(x, w, b) }",
                                {{"w", randomTensor({64, 8}, 1, 1e-9F)}, {"b", randomTensor({8}, 2, 100)}}),
                      randomSamples({1, 64}));
    const Plan plan{.defaults = {.format = Format::Int4,
                                 .granularity = parseGranularity("block:16"),
                                 .activations = Activations::UInt8}};
    QCOMPARE(countKernels(bench.write(plan)).integer, 1);
    QVERIFY(bench.sqnrOf(plan) > 60);
  }

  void onlyTheBackendThatIsKnownToFoldWidens() {
    const Bench bench = convolutionAndHead();
    const Scheme scheme{.format = Format::Int4, .activations = Activations::UInt8};
    for (const char* target : {"mobile", "web", "openvino", "edge", "training"})
      QVERIFY2(!bench.layer({.target = target, .defaults = scheme}, "kernel").widened, target);
    QVERIFY(
        !bench.layer({.target = "server", .defaults = scheme, .plainDequantize = true}, "kernel").widened);
  }

  void arithmeticOnBytesNeedsALaterRelease() {
    const Bench bench = convolutionAndHead();
    const auto releaseFor = [&](Format format) {
      return leastRuntimeFor(
          bench.quantizer.apply({.defaults = {.format = format, .activations = Activations::UInt8}}, {})
              ->network());
    };
    QCOMPARE(releaseFor(Format::Int4), "1.17");
    QCOMPARE(releaseFor(Format::Int5), "1.21");
  }

  void theMemoryIsThatOfTheGraphThatTheRuntimeHolds() {
    const Bench bench = oneProduct(512);
    const Scratch folder;
    const Plan plans[] = {{.defaults = {.format = Format::Int3}},
                          {.defaults = {.format = Format::Int3, .activations = Activations::UInt8}},
                          {.target = "transformers",
                           .defaults = {Format::Int3, {}, parseGranularity("block:32")},
                           .protects = false}};
    for (const Plan& plan : plans) {
      const Estimate estimate = estimateOf(*bench.quantizer.apply(plan, {}), plan);
      const auto held = static_cast<double>(optimized(bench, plan, folder)->fileBytes);
      QVERIFY(std::abs(static_cast<double>(estimate.memoryBytes) / held - 1) < 0.1);
      QVERIFY(estimate.memoryBytes > 1.2 * static_cast<double>(estimate.fileBytes));
    }
  }

  void aSearchForASizeStaysOnIntegerKernels() {
    const Bench bench = convolutionAndHead();
    Plan plan = planForTarget("server");
    plan.fallsBack = false;
    const Plan tuned = tunePlan({bench.model, dataOf(bench.samples)}, plan, maxSize(20'000)).best.plan;
    const std::filesystem::path file = bench.write(tuned);
    QVERIFY(std::filesystem::file_size(file) <= 20'000);
    QCOMPARE(countKernels(file).integer, 3);
  }

  void withoutANormalizationTheGradientsDecideTheAccuracyLevel() {
    const auto roundsInput = [](float outlier, bool synthetic) {
      std::vector<float> gains(64, 1);
      gains.front() = outlier;
      Tensor weights = randomTensor({64, 32});
      std::ranges::fill(weights.fill<float>().first(32), 0);
      const auto samples = randomSamples({1, 8, 64});
      samples->synthetic = synthetic;
      const Bench bench(
          makeModel("m (float[N,T,64] x) => (float[] y) { a = Mul(x, gains)  y = MatMul(a, w) }",
                    {{"gains", Tensor::of(ElementType::Float32, {64}, gains)}, {"w", weights}}),
          samples);
      return bench
          .layer({.target = "transformers", .defaults = {.format = Format::Int4}, .protects = false}, "w")
          .packing.roundsInput;
    };
    QVERIFY(roundsInput(1, false));
    QVERIFY(!roundsInput(1000, false));
    QVERIFY(!roundsInput(1, true));
  }
};

QUANTSCOPE_SUITE(WidthsTest)
#include "widths_test.moc"
