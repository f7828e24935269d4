#include "core/evaluate/output_quality.h"

#include <QTest>

#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// The figures of a graph's outputs y and z, where both hold `values` before and after the change.
Quality qualityOf(const std::string& body, const Tensor& values, const std::vector<int64_t>& labels = {}) {
  const auto model = makeModel("g (float[1,4] x, bool c) => (float[1,4] y, float[1,4] z) { " + body + " }",
                               {{"w", randomTensor({4, 4})}, {"b", randomTensor({4})}});
  ListedSamples samples(std::vector<Feed>(1));
  samples.labels = labels;
  QualityMeter meter(*model, samples);
  const std::vector<Tensor> outputs{values, values};
  meter.add(0, meter.compare(0, outputs, outputs));
  return meter.result();
}

bool hasTop1(const std::string& body, const Tensor& values) {
  return qualityOf("z = Neg(x) " + body, values).outputs.at(0).top1Agreement.has_value();
}

bool hasTop1At(const std::string& body, const Shape& shape) {
  return hasTop1(body, randomTensor(shape));
}

}  // namespace

class OutputQualityTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theScoresOfALinearLayerAreClasses() {
    QVERIFY(hasTop1At("y = Gemm(x, w, b)", {1, 4}));
    QVERIFY(hasTop1At("h = MatMul(x, w) a = Add(b, h) y = Identity(a)", {1, 7, 4}));
    QVERIFY(hasTop1At("h = Conv(x, w) y = GlobalAveragePool(h)", {1, 4, 1, 1}));
    QVERIFY(
        hasTop1At("y = If(c) <then_branch = p () => (float[1,4] u) { u = MatMul(x, w) }, "
                  "else_branch = q () => (float[1,4] v) { v = MatMul(x, w) }>",
                  {1, 4}));
  }

  void probabilitiesAreClassesHoweverTheyAreComputed() {
    QVERIFY(hasTop1("e = Exp(x) s = ReduceSum(e) y = Div(e, s)",
                    Tensor::of<float>(ElementType::Float32, {1, 4}, {0.1F, 0.2F, 0.3F, 0.4F})));
  }

  void statesAndMapsHoldNoClasses() {
    QVERIFY(!hasTop1At("h = MatMul(x, w) y = LayerNormalization(h, b, b)", {1, 7, 4}));
    QVERIFY(!hasTop1At("h = MatMul(x, w) y = Add(h, x)", {1, 7, 4}));
    QVERIFY(!hasTop1At("h = MatMul(x, w) y = Tanh(h)", {1, 4}));
    QVERIFY(!hasTop1At("y = Concat <axis = 0> (x, x)", {2, 1, 4}));
    QVERIFY(!hasTop1At("y = MatMul(x, w)", {1, 2, 7, 4}));  // an attention cache
    QVERIFY(!hasTop1At("y = Conv(x, w)", {1, 4, 9}));
  }

  void labelsGoToTheScoresAndNotToTheFeaturesBesideThem() {
    const Quality quality = qualityOf("y = Relu(x) z = Gemm(y, w)", randomTensor({1, 4}), {2});
    QVERIFY(!quality.outputs.at(0).accuracy && quality.outputs.at(1).accuracy);
  }

  void labelsMakeAClassifierOfAModelThatShowsNoScores() {
    QVERIFY(qualityOf("y = Relu(x) z = Neg(x)", randomTensor({1, 4}), {2}).outputs.at(0).accuracy);
  }
};

QTEST_APPLESS_MAIN(OutputQualityTest)
#include "output_quality_test.moc"
