#include "core/advise/advice.h"

#include "tests/support/random_values.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Kind = Granularity::Kind;

class RandomSamples : public Samples {
 public:
  explicit RandomSamples(int64_t count) : count_(count) {}

  int64_t count() const override { return count_; }
  Feed read(int64_t index) const override { return {{"x", randomTensor({1, 512}, index + 1)}}; }

 private:
  int64_t count_;
};

// Two layers, of which `wild` has heavy tails and a channel that is far wider than the others.
std::shared_ptr<const Model> twoLayers() {
  std::vector<float> wild = heavyTailed(512 * 16);
  for (size_t i = 0; i < wild.size(); i += 16) wild[i] *= 20;
  return makeModel(
      R"(
      net (float[1,512] x) => (float[1,16] a, float[1,16] b) {
        a = MatMul(x, calm)
        b = MatMul(x, wild)
      })",
      {{"calm", randomTensor({512, 16})}, {"wild", Tensor::of(ElementType::Float32, {512, 16}, wild)}});
}

std::vector<Advice> adviceOn(const std::shared_ptr<const Model>& model, const Plan& plan,
                             int64_t sampleCount = 200) {
  const auto samples = std::make_shared<RandomSamples>(sampleCount);
  const Workspace workspace(model, {samples, samples});
  std::vector<LayerReview> reviews;
  for (const Layer& layer : model->layers) reviews.push_back(reviewLayer(layer));
  return advise(workspace, plan, estimatePlan(workspace, plan),
                [&](size_t layer) { return &reviews[layer]; });
}

Plan planWith(const Scheme& scheme, const char* target = "portable") {
  return {.target = target, .defaults = scheme};
}

}  // namespace

class AdviceTest : public QObject {
  Q_OBJECT

  std::shared_ptr<const Model> model_ = twoLayers();

 private Q_SLOTS:
  void soundPlansGetNoAdvice() {
    for (const char* target :
         {"portable", "storage", "server", "transformers", "tensorrt", "npu", "extreme"}) {
      QVERIFY2(adviceOn(model_, planForTarget(target)).empty(), target);
    }
  }

  void eachHazardNamesItsLayersAndItsRemedyRemovesIt_data() {
    QTest::addColumn<Plan>("plan");
    QTest::addColumn<QString>("kind");
    QTest::addColumn<bool>("bothLayers");
    const auto blocks = [](int64_t size) {
      return planWith({.format = Format::Int4, .granularity = {Kind::Block, size}});
    };
    QTest::newRow("tiny blocks") << blocks(4) << "poor-block-size" << true;
    QTest::newRow("odd blocks") << blocks(48) << "poor-block-size" << true;
    QTest::newRow("huge blocks") << blocks(300) << "poor-block-size" << true;
    QTest::newRow("min-max") << planWith({.format = Format::Int4, .range = RangeMethod{}})
                             << "minmax-on-outliers" << false;
    QTest::newRow("per tensor") << planForTarget("edge") << "uneven-channels" << false;
    QTest::newRow("nf4 on TensorRT") << planWith({.format = Format::Nf4}, "tensorrt") << "unsupported-scheme"
                                     << true;
    QTest::newRow("4-bit weights on a phone")
        << planWith({.format = Format::Int4, .activations = Activations::UInt8}, "mobile")
        << "off-integer-path" << true;
    QTest::newRow("16-bit activations")
        << planWith({.activations = Activations::Int16}) << "off-integer-path" << true;
  }

  void eachHazardNamesItsLayersAndItsRemedyRemovesIt() {
    QFETCH(const Plan, plan);
    QFETCH(const QString, kind);
    QFETCH(const bool, bothLayers);
    const std::vector<Advice> advice = adviceOn(model_, plan);
    QCOMPARE(advice.size(), 1);
    QCOMPARE(advice[0].kind, kind.toStdString());
    QCOMPARE(advice[0].layers.size(), bothLayers ? 2 : 1);
    QVERIFY(QString::fromStdString(advice[0].message).contains(bothLayers ? "calm and wild" : "wild"));

    const Plan mended = advice[0].apply(plan);
    QVERIFY(adviceOn(model_, mended).empty());
    QCOMPARE(mended.layers.size(), bothLayers ? 0 : 1);
    QCOMPARE(mended.defaults == plan.defaults, !bothLayers);
  }

  void fewSamplesMatterOnlyToPlansThatUseThem() {
    QVERIFY(adviceOn(model_, Plan(), 3).empty());
    for (const Plan& plan : {planForTarget("server"), planWith({.rounding = Rounding::Gptq})}) {
      const std::vector<Advice> advice = adviceOn(model_, plan, 3);
      QCOMPARE(advice.size(), 1);
      QCOMPARE(advice[0].kind, "too-few-samples");
      QVERIFY(advice[0].layers.empty() && !advice[0].apply);
    }
  }

  void aLayerWithoutAReviewIsPassedOver() {
    const Workspace workspace(model_, openData({}, *model_));
    const Plan plan = planForTarget("edge");
    QVERIFY(advise(workspace, plan, estimatePlan(workspace, plan), [](size_t) { return nullptr; }).empty());
  }
};

QUANTSCOPE_SUITE(AdviceTest)
#include "advice_test.moc"
