#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/model/graph.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

// Without VNNI, x86 adds two neighbouring uint8 × int8 products in 16 bits. These tests do that sum on the
// written codes, and so fail on any processor.
namespace {

constexpr int kMostIn16Bits = 32767;

Tensor codesIn(const std::filesystem::path& file, const std::string& weight) {
  const auto model = readModel(file);
  const onnx::TensorProto* codes = GraphIndex(*model->network).constant(weight + "_quantized");
  if (!codes || codes->data_type() != onnx::TensorProto::INT8) throw Error(weight + " has no int8 codes.");
  return model->network->sourceOf(*codes).read();
}

// Of the codes that are neighbours along the axis that is summed over, with activations of 255.
int largestSum(const Tensor& codes, size_t axis) {
  const Shape& shape = codes.shape();
  const int64_t stride = elementCount({shape.begin() + axis + 1, shape.end()});
  const std::span<const int8_t> values = codes.values<int8_t>();
  int largest = 0;
  for (int64_t i = 0; i < codes.size(); ++i) {
    const int64_t place = i / stride % shape[axis];
    if (place % 2 == 0 && place + 1 < shape[axis])
      largest = std::max(largest, 255 * std::abs(values[i] + values[i + stride]));
  }
  return largest;
}

// Many values near both ends, as clipped or uniform weights have.
Tensor saturating(const Shape& shape, unsigned seed, float offset) {
  Tensor tensor = randomTensor(shape, seed);
  for (float& value : tensor.fill<float>()) value = (std::tanh(value) + offset) / 8;
  return tensor;
}

}  // namespace

class SaturationTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void noWrittenPairOverflows_data() {
    QTest::addColumn<QString>("nodes");
    QTest::addColumn<Shape>("input");
    QTest::addColumn<Shape>("weight");
    QTest::addColumn<int>("summedAxis");
    QTest::newRow("MatMul") << "a = MatMul(x, w)  b = MatMul(x, v)" << Shape{4, 64} << Shape{64, 16} << 0;
    QTest::newRow("Gemm") << "a = Gemm<transB = 1>(x, w)  b = Gemm<transB = 1>(x, v)" << Shape{4, 64}
                          << Shape{16, 64} << 1;
    QTest::newRow("one output") << "a = MatMul(x, w)  b = MatMul(x, v)" << Shape{4, 256} << Shape{256, 1}
                                << 0;
    QTest::newRow("Conv") << "a = Conv(x, w)  b = Conv(x, v)" << Shape{1, 8, 6, 6} << Shape{8, 8, 3, 3} << 1;
  }

  void noWrittenPairOverflows() {
    QFETCH(const QString, nodes);
    QFETCH(const Shape, input);
    QFETCH(const Shape, weight);
    QFETCH(const int, summedAxis);
    const Bench bench(makeModel(fmt::format("m (float[{}] x) => (float[] y) {{ {}  y = Mul(a, b) }}",
                                            fmt::join(input, ","), nodes.toStdString()),
                                {{"w", saturating(weight, 1, 0.4F)}, {"v", saturating(weight, 2, -0.2F)}}),
                      randomSamples(input, 32));
    QVERIFY(largestSum(codesIn(bench.write({}), "w"), summedAxis) >
            kMostIn16Bits);  // float ones need no guard

    for (const Activations type : {Activations::UInt8, Activations::Int8, Activations::Dynamic}) {
      if (type == Activations::Dynamic && weight.size() > 2) continue;
      for (const Symmetry symmetry : {Symmetry::Symmetric, Symmetry::Asymmetric}) {
        for (const Scheme& way : {Scheme(),
                                  {.granularity = {Granularity::Kind::Tensor}},
                                  {.rounding = Rounding::Gptq},
                                  {.scaleGroup = "both"}}) {
          Plan plan{.target = "server", .defaults = way, .fallsBack = false};
          plan.defaults.activations = type;
          plan.defaults.symmetry = symmetry;
          const std::string name = describe(plan.defaults);
          QVERIFY2(bench.heldOutSqnrOf(plan) > 22, name.c_str());
          for (const char* each : {"w", "v"})
            QVERIFY2(largestSum(codesIn(bench.write(plan), each), summedAxis) <= kMostIn16Bits, name.c_str());
        }
      }
    }
  }

  void aTiedHeadIsGuarded() {
    const auto model = tinyDecoder();
    const Bench bench(model, tokenSamples(*model));
    const Plan plan{.defaults = {.activations = Activations::Dynamic}, .fallsBack = false};
    QCOMPARE(bench.layer(plan, "embedding").scheme.activations, Activations::Dynamic);
    const int largest = largestSum(codesIn(bench.write(plan), "embedding"), 1);
    QVERIFY(largest <= kMostIn16Bits && largest > kMostIn16Bits * 9 / 10);
  }

  void layersThatShareAScaleStillShareIt() {
    const Bench bench(makeModel("m (float[4,64] x) => (float[] y) { a = MatMul(x, w)  y = MatMul(a, v) }",
                                {{"w", saturating({64, 16}, 1, 1)}, {"v", randomTensor({16, 16}, 2, 0.01F)}}),
                      randomSamples({4, 64}));
    Plan plan = planForTarget("server");
    plan.defaults.scaleGroup = "both";
    QCOMPARE(bench.layer(plan, "w").weight->grid.scales, bench.layer(plan, "v").weight->grid.scales);
  }
};

QUANTSCOPE_SUITE(SaturationTest)
#include "saturation_test.moc"
