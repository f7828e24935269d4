#include "core/score/output_quality.h"

#include "core/study/preview.h"
#include "tests/score/judged_outputs.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// The figures of a graph's outputs y and z, where both hold `values` before and after the change.
Quality qualityOf(const std::string& body, const Tensor& values, const Labels& labels = {}) {
  const Tensors outputs{values, values};
  return Judged{"g (float[1,4] x, bool c) => (float[1,4] y, float[1,4] z) { " + body + " }",
                {{outputs, outputs}},
                labels}
      .quality();
}

bool hasTop1(const std::string& body, const Tensor& values) {
  return qualityOf("z = Neg(x) " + body, values).outputs.at(0).top1Agreement.has_value();
}

bool hasTop1At(const std::string& body, const Shape& shape) {
  return hasTop1(body, randomTensor(shape));
}

constexpr const char* kSorted = R"(g (float[1,4] x) => (float[1,N,2] y) <int64[1] k = {3}> {
    h = MatMul(x, w)  v, i = TopK(h, k)  y = GatherElements(h, i) })";

Quality previewOf(const std::string& text, const Scheme& scheme = {}) {
  const Workspace workspace(makeModel(text, {{"w", randomTensor({32, 16})}}), dataOf(randomSamples({1, 32})));
  return previewPlan(workspace, {.defaults = scheme}).quality;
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

  void classFiguresFollowTheirDefinitions() {
    const auto row = [](float p) { return Tensors{floats({1, 2}, {p, 1 - p})}; };
    const OutputQuality output = Judged{"g (float[1,2] x) => (float[1,2] p) { p = Softmax(x) }",
                                        {{row(0.9F), row(0.9F)}, {row(0.6F), row(0.4F)}},
                                        {0, 0}}
                                     .quality()
                                     .outputs.at(0);
    QCOMPARE(output.top1Agreement, 0.5);
    QCOMPARE(output.accuracy, 0.5);
    QCOMPARE(output.floatAccuracy, 1.0);
    QCOMPARE(output.worstSample, 1);
    QVERIFY(isNear(*output.klDivergence, 0.2 * std::log(1.5) / 2));
    QVERIFY(isNear(output.sqnrDb, 10 * std::log10(1.34 / 0.08), 1e-4));
  }

  void scoresBesideCoordinatesAreJudgedApart() {
    const Judged joined{
        "g (float[1,4] x) => (float[1,2,2] y) { y = Concat<axis = 1>(x, x) }",
        {{{floats({1, 2, 2}, {600, 300, 0.8F, 0.6F})}, {floats({1, 2, 2}, {600, 300, 0.7F, 0.6F})}}}};
    QVERIFY(isNear(joined.quality().sqnrDb(), 20, 1e-3));
    QVERIFY(joined.quality().outputs.at(0).error.sqnrDb() > 70);
  }

  void rowsThatSwapPlacesAreNoError() {
    const Tensors rows{floats({1, 3, 2}, {1, 2, 3, 4, 5, 6})};
    QCOMPARE((Judged{kSorted, {{rows, {floats({1, 3, 2}, {3, 4, 1, 2, 5, 6})}}}}.quality().sqnrDb()),
             INFINITY);
  }

  void rowsThatARouterOnlySteersKeepTheirPlaces() {
    const Judged routed{R"(g (float[3,4] x) => (float[3,4] y) <int64[1] k = {2}, int64[1] last = {1}> {
        scores = MatMul(x, w)  best, experts = TopK(scores, k)  gate = ReduceSum(best, last)  y = Mul(x, gate) })",
                        {{{floats({3, 4}, {1, 1, 1, 1, 2, 2, 2, 2, 0, 0, 0, 0})},
                          {floats({3, 4}, {2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0})}}}};
    QVERIFY(isNear(routed.quality().sqnrDb(), 10 * std::log10(20.0 / 8)));
  }

  void lostRowsAreCountedAndOnlyAFewAreForgiven() {
    const Tensors rows{floats({1, 3, 2}, {1, 2, 3, 4, 5, 6})};
    const Quality quality = Judged{kSorted, {{rows, {floats({1, 1, 2}, {1, 2})}}}}.quality();
    QCOMPARE(quality.outputs.at(0).changedShapes, 1);
    QCOMPARE(quality.outputs.at(0).rowsLeftOut, 1);
    QVERIFY(isNear(quality.sqnrDb(), 10 * std::log10(30.0 / 25)));
    QVERIFY(contains(quality.warnings, Diagnostic::Kind::Outputs));
    QCOMPARE((Judged{kSorted, {{rows, {floats({1, 0, 2}, {})}}}}.quality().sqnrDb()), 0.0);
  }

  void aShorterSignalLosesItsEnd() {
    const Judged signal{"g (float[1,4] x) => (float[1,N] y) { y = Tanh(x) }",
                        {{{floats({1, 3}, {3, 0, 1})}, {floats({1, 2}, {3, 0})}}}};
    QVERIFY(isNear(signal.quality().sqnrDb(), 10));
  }

  void whatWasNotMeasuredIsNotExact() {
    const Tensors none{floats({1, 0, 2}, {})};
    const Quality quality = Judged{kSorted, {{none, none}}}.quality();
    QVERIFY(std::isnan(quality.sqnrDb()) && quality.figures.empty() && !quality.warnings.empty());
  }

  void classNumbersHaveAgreementAndTheSqnrOfTheirScores() {
    const Quality numbers = previewOf(
        "g (float[1,32] x) => (int64[1] y) { h = MatMul(x, w) y = ArgMax<axis = 1, keepdims = 0>(h) }",
        {.format = Format::Int2});
    const Quality scores =
        previewOf("g (float[1,32] x) => (float[1,16] y) { y = MatMul(x, w) }", {.format = Format::Int2});
    QVERIFY(isNear(numbers.sqnrDb(), scores.sqnrDb()));
    QCOMPARE(numbers.outputs.at(0).top1Agreement, scores.outputs.at(0).top1Agreement);
    QVERIFY(numbers.headline().metric == &kAgreement && numbers.headline().value < 100);
  }

  void theNumbersInASequenceAreMeasured() {
    const double plain = previewOf("g (float[1,32] x) => (float[1,16] y) { y = MatMul(x, w) }").sqnrDb();
    QVERIFY(isNear(
        previewOf(
            "g (float[1,32] x) => (seq(float[1,16]) y) { h = MatMul(x, w) y = SequenceConstruct(h, h) }")
            .sqnrDb(),
        plain, 1e-3));
  }

  void bothModelsGetTheSameDraws() {
    const std::string noisy = R"(g (float[1,32] x) => (float[1,16] y) {
        h = MatMul(x, w)  n = RandomNormalLike<scale = 5.0>(h)  u = RandomUniform<shape = [1, 16]>()  y = Sum(h, n, u) })";
    QVERIFY(previewOf(noisy).sqnrDb() > 40);
    // Σ y² over the values is the variance 32 of the product, 25 of the first draw, and a third of the
    // second.
    const ErrorMetrics error = previewOf(noisy).outputs.at(0).error;
    QVERIFY(isNear(error.signal / error.count, 57, 20));
  }

  void labelsMakeAClassifierOfAModelThatShowsNoScores() {
    QVERIFY(qualityOf("y = Relu(x) z = Neg(x)", randomTensor({1, 4}), {2}).outputs.at(0).accuracy);
  }
};

QUANTSCOPE_SUITE(OutputQualityTest)
#include "output_quality_test.moc"
