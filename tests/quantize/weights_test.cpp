#include <cmath>
#include <limits>
#include <random>

#include "core/model/network_writer.h"
#include "core/quantize/emit/rewrite.h"
#include "core/quantize/quantizer.h"
#include "tests/support/suites.h"
#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Each case computes `y` from the weight `w`, and takes `x`, which is 0 to 4 for a lookup.
struct Case {
  const char* name;
  const char* node;
  Shape weight;
  Shape input;
};

const std::vector<Case> kCases{
    {"MatMul", "y = MatMul(x, w)", {37, 13}, {2, 37}},
    {"left MatMul", "y = MatMul(w, x)", {7, 35}, {35, 2}},
    {"batched MatMul", "y = MatMul(x, w)", {3, 19, 5}, {3, 2, 19}},
    {"Gemm", "y = Gemm<transB = 1>(x, w)", {20, 32}, {2, 32}},
    {"Conv", "y = Conv<group = 2>(x, w)", {6, 5, 3, 3}, {1, 10, 4, 4}},
    {"ConvTranspose", "y = ConvTranspose(x, w)", {21, 3, 2, 2}, {1, 21, 3, 3}},
    {"Gather", "y = Gather(w, x)", {5, 37}, {2, 3}},
    {"Einsum", R"(y = Einsum<equation = "bi,oi->bo">(x, w))", {9, 33}, {2, 33}},
    {"RNN", "y = RNN<hidden_size = 19>(x, w, w)", {1, 19, 19}, {3, 1, 19}},
    {"Transpose", "t = Transpose(w) y = MatMul(x, t)", {11, 40}, {2, 40}},
};

bool isLookup(const Case& each) {
  return std::string_view(each.name) == "Gather";
}

std::shared_ptr<const Model> modelOf(const Case& each, const Tensor& weight) {
  const std::string input = isLookup(each) ? "int64[] x" : "float[] x";
  return makeModel("m (" + input + ") => (float[] y) {" + each.node + "}", {{"w", weight}});
}

std::shared_ptr<const Samples> samplesOf(const Case& each) {
  if (!isLookup(each)) return randomSamples(each.input, 1);
  const Tensor rows = Tensor::of<int64_t>(ElementType::Int64, each.input, {4, 0, 2, 2, 1, 3});
  return std::make_shared<ListedSamples>(std::vector<Feed>{{{"x", rows}}});
}

Plan planOf(const Scheme& scheme, const std::string& target = "portable") {
  return {.target = target, .defaults = scheme, .minElements = 1};
}

Plan plainPlanOf(const Scheme& scheme) {
  Plan plan = planOf(scheme);
  plan.plainDequantize = true;
  return plan;
}

int countOps(const Network& network, std::string_view op) {
  return static_cast<int>(std::ranges::count(network.proto.graph().node(), op, &onnx::NodeProto::op_type));
}

std::vector<Scheme> schemesOf(const FormatInfo& format) {
  if (!format.hasScale()) return {{.format = format.format}};
  std::vector<Scheme> schemes;
  for (const char* granularity : {"tensor", "channel", "block:16"}) {
    schemes.push_back({.format = format.format, .granularity = parseGranularity(granularity)});
    if (format.coding != Coding::Integer) continue;
    schemes.push_back(schemes.back());
    schemes.back().symmetry = format.isUnsigned() ? Symmetry::Symmetric : Symmetry::Asymmetric;
  }
  return schemes;
}

}  // namespace

class WeightsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theRuntimeDecodesEveryExportAsWeDo_data() {
    QTest::addColumn<int>("index");
    QTest::addColumn<QString>("target");
    for (int i = 0; i < std::ssize(kCases); ++i) {
      for (const char* target : {"edge", "storage"})
        QTest::addRow("%s, %s", kCases[i].name, target) << i << target;
    }
    QTest::addRow("MatMul, training") << 0 << "training";
    QTest::addRow("Conv, training") << 4 << "training";
  }

  void theRuntimeDecodesEveryExportAsWeDo() {
    QFETCH(int, index);
    QFETCH(QString, target);
    const Case& each = kCases[index];
    const auto model = modelOf(each, randomTensor(each.weight, 1, 0.2F));
    const auto samples = samplesOf(each);
    const Quantizer quantizer(model, samples, true);
    const Scratch folder;
    for (const FormatInfo& format : formatTable()) {
      if (format.coding == Coding::Kept) continue;
      for (const Scheme& scheme : schemesOf(format)) {
        const Encoding encoding = quantizer.resolve(planOf(scheme, target.toStdString()), {});
        const LayerEncoding& layer = encoding.layers[layerIndex(*model, "w")];
        QCOMPARE(layer.scheme.format, format.format);
        const Network network = rewrite(*encoding.prepared->network, encoding);
        StagedModel(network, folder / "out.onnx", {}).commit();
        QCOMPARE(int64_t(std::filesystem::file_size(folder / "out.onnx")), writtenSize(network));

        const Tensor decoded =
            dequantize(layer.weight->codes.read(), layer.weight->grid).reshaped(each.weight);
        Network plain = *model->network;
        plain.assign(*plain.proto.mutable_graph()->mutable_initializer(0), "w", TensorSource::of(decoded));
        const Tensor expected = Session(plain, Optimization::Off).run(samples->read(0)).front();
        const Tensor actual = Session(folder / "out.onnx", Optimization::Off).run(samples->read(0)).front();
        QVERIFY2(expected.shape() == actual.shape(), describe(scheme).c_str());
        QVERIFY2(measureError(expected.floats(), actual.floats()).sqnrDb() > 110, describe(scheme).c_str());
        // At its defaults the runtime may multiply packed weights by 8-bit activations.
        const Tensor fused =
            Session(folder / "out.onnx", Optimization::Default).run(samples->read(0)).front();
        QVERIFY2(measureError(expected.floats(), fused.floats()).sqnrDb() > 35, describe(scheme).c_str());
      }
    }
  }

  void everyFormatTakesItsTrueWidth() {
    const Case each{"", "y = MatMul(x, w)", {1000, 400}, {1, 1000}};
    const Quantizer quantizer(modelOf(each, randomTensor(each.weight)), samplesOf(each), true);
    for (const FormatInfo& format : formatTable()) {
      const int64_t bytes = writtenSize(quantizer.apply(planOf({.format = format.format}), {})->network());
      const auto codes = static_cast<int64_t>(400'000 * format.bits / 8);
      QVERIFY2(bytes >= codes && bytes < codes + 3000, format.name.data());
    }
  }

  void raisesTheOpsetOnlyAsFarAsNeeded() {
    const auto model = makeModel(
        R"(<ir_version: 4, opset_import: ["": 9]> m (float[1,32] x) => (float[1,8] y) { y = MatMul(x, w) })",
        {{"w", randomTensor({32, 8})}});
    const Quantizer quantizer(model, randomSamples({1, 32}), true);
    const auto opsetFor = [&](const Plan& plan) { return quantizer.apply(plan, {})->network().opset(); };
    QCOMPARE(opsetFor(planOf({.format = Format::Fp16})), 9);
    QCOMPARE(opsetFor(planOf({})), 9);
    QCOMPARE(opsetFor(planOf({.format = Format::Int4})), 11);
    QCOMPARE(opsetFor(plainPlanOf({.granularity = {Granularity::Kind::Tensor}})), 10);
    QCOMPARE(opsetFor(plainPlanOf({})), 13);
    QCOMPARE(opsetFor(plainPlanOf({.format = Format::Int4})), 21);
  }

  void nothingIsDecodedAtRunTimeUnlessThePlanAsksForIt() {
    for (const Case& each : kCases) {
      const Quantizer quantizer(modelOf(each, randomTensor(each.weight)), samplesOf(each), true);
      for (const char* target : {"portable", "storage"})
        QCOMPARE(countOps(quantizer.apply(planOf({}, target), {})->network(), "DequantizeLinear"), 0);
      QCOMPARE(countOps(quantizer.apply(plainPlanOf({}), {})->network(), "DequantizeLinear"), 1);
    }
  }

  void anEmbeddingIsGatheredBeforeItIsDecoded() {
    const Case& each = kCases[6];
    const Quantizer quantizer(modelOf(each, randomTensor(each.weight)), samplesOf(each), true);
    for (const Format format : {Format::Int8, Format::Int4, Format::Fp16, Format::Fp8E4M3}) {
      const Network network = quantizer.apply(planOf({.format = format}), {})->network();
      const GraphIndex index(network);
      QCOMPARE(index.uses("w_quantized").size(), 1U);
      QCOMPARE(index.uses("w_quantized").front().node->op_type(), "Gather");
    }
  }

  void layersOfOneGroupShareTheirScale() {
    const auto model = makeModel("m (float[1,16] x) => (float[1,16] y) { h = MatMul(x, a) y = MatMul(h, b) }",
                                 {{"a", randomTensor({16, 16}, 1, 1)}, {"b", randomTensor({16, 16}, 2, 3)}});
    const Encoding encoding =
        Quantizer(model, randomSamples({1, 16}), true).resolve(planOf({.scaleGroup = "both"}), {});
    const auto [low, high] = extremes(randomTensor({16, 16}, 2, 3).floats());
    for (const LayerEncoding& layer : encoding.layers)
      QCOMPARE(layer.weight->grid.scales, std::vector{std::max(-low, high) / 127});
  }

  void aLayerThatCannotTakeItsSchemeFallsBackAndSaysSo() {
    const auto resolved = [](float first, const Scheme& scheme) {
      const Case each{"", "y = MatMul(x, w)", {1024, 4}, {1, 1024}};
      Tensor weight = randomTensor(each.weight);
      weight.fill<float>()[0] = first;
      const Encoding encoding =
          Quantizer(modelOf(each, weight), samplesOf(each), true).resolve(planOf(scheme), {});
      return std::pair(encoding.layers[0].scheme, QString::fromStdString(encoding.warnings.at(0).message));
    };
    const auto [spoiled, spoiledWarning] = resolved(std::numeric_limits<float>::quiet_NaN(), {});
    QCOMPARE(spoiled.format, Format::Float);
    QVERIFY(spoiledWarning.startsWith("w: ") && spoiledWarning.contains("NaN"));
    QCOMPARE(resolved(1e6, {.format = Format::Fp16}).first.format, Format::Bf16);
    const Scheme wide{.format = Format::Int4, .granularity = {Granularity::Kind::Block, 512}};
    QCOMPARE(resolved(0, wide).first.granularity.blockSize, 256);
  }

  void aModelThatCannotBeConvertedKeepsItsOpsetAndItsPackedWeights() {
    const auto model = makeModel(R"(<ir_version: 7, opset_import: ["": 14]>
        m (float[1,64] x) => (float[1,64] y) { h = MatMul(x, w) y = LayerNormalization(h, g, g) })",
                                 {{"w", randomTensor({64, 64})}, {"g", randomTensor({64})}});
    const auto samples = randomSamples({1, 64}, 1);
    const Network network =
        Quantizer(model, samples, true).apply(planOf({.format = Format::Int4}), {})->network();
    QVERIFY(writtenSize(network) < 64 * 64);
    const Tensor expected = Session(*model->network, Optimization::Off).run(samples->read(0)).front();
    const Tensor actual = Session(network, Optimization::Off).run(samples->read(0)).front();
    QVERIFY(measureError(expected.floats(), actual.floats()).sqnrDb() > 12);
  }

  void thePredictedSizeIsTheWrittenSizeForRandomPlans() {
    const auto model = readModel(sampleFile("fashion_mnist.onnx"));
    const Quantizer quantizer(model, openData({}, *model).calibration, true);
    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the plans must repeat
    const Scratch folder;
    for (int round = 0; round < 12; ++round) {
      Plan plan = planForTarget(targetTable()[random() % targetTable().size()].name);
      for (const Layer& layer : model->layers) {
        const auto schemes = schemesOf(formatTable()[random() % formatTable().size()]);
        Scheme scheme = schemes[random() % schemes.size()];
        scheme.activations = static_cast<Activations>(random() % 6);
        if (layer.quantizable) plan.layers[layer.id] = scheme;
      }
      const Network network = quantizer.apply(plan, {})->network();
      StagedModel(network, folder / "out.onnx", {}).commit();
      QCOMPARE(int64_t(std::filesystem::file_size(folder / "out.onnx")), writtenSize(network));
      const Feed feed{{"image", randomTensor({1, 1, 28, 28})}};
      QCOMPARE(Session(folder / "out.onnx", Optimization::Default).run(feed).front().size(), 10);
    }
  }
};

QUANTSCOPE_SUITE(WeightsTest)
#include "weights_test.moc"
