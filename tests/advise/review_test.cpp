#include "core/advise/review.h"

#include <cmath>

#include "core/advise/advice.h"
#include "core/advise/suggestion.h"
#include "core/formats/convert.h"
#include "core/plan/edits.h"
#include "tests/support/random_values.h"
#include "tests/support/suites.h"
#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// A MatMul's weight.
Layer layerOf(const std::vector<float>& values, int64_t channels, ElementType type = ElementType::Float32) {
  const int64_t rows = std::ssize(values) / channels;
  return {
      .id = {"dense.weight"},
      .source = TensorSource::of(convert(Tensor::of(ElementType::Float32, {rows, channels}, values), type)),
      .op = "MatMul",
      .quantizable = true,
      .layout = {rows, channels, 1},
      .title = "dense.weight"};
}

bool mentions(const std::string& text, const char* words) {
  return text.find(words) != std::string::npos;
}

}  // namespace

class ReviewTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aSmallBalancedLayerGetsSymmetricBytes() {
    const LayerReview review = reviewLayer(layerOf(bellCurve(4096), 32));
    QVERIFY(review.quantizable);
    QVERIFY(review.diagnosis.empty());
    QVERIFY(review.suggestion.scheme == Scheme{});
    QVERIFY(mentions(review.suggestion.reason, "balanced"));
    // 128 normal values reach about 2.8 deviations, so the noise is (2.8 / 127)² / 12.
    QVERIFY(std::abs(review.suggestion.sqnrDb - 43.9) < 1);
  }

  void aLargeLayerGetsFourBitBlocksOnlyIfItTakesThemWell() {
    const Scheme bell = reviewLayer(layerOf(bellCurve(1 << 18), 1024)).suggestion.scheme;
    QVERIFY(bell.format == Format::Int4 && bell.granularity.kind == Granularity::Kind::Block);
    const Suggestion heavy = reviewLayer(layerOf(heavyTailed(1 << 18), 1024)).suggestion;
    QCOMPARE(infoOf(heavy.scheme.format).bits, 8);
    QVERIFY(mentions(heavy.reason, "heavy tails"));
  }

  void aFigureFromSomeOfTheChannelsIsCalledAnEstimate() {
    QVERIFY(mentions(reviewLayer(layerOf(bellCurve(1 << 18), 1024)).suggestion.reason, "SQNR of about 2"));
    QVERIFY(mentions(reviewLayer(layerOf(bellCurve(4096), 32)).suggestion.reason, "SQNR of 4"));
  }

  void oneSidedValuesGetAnAsymmetricGrid() {
    const Suggestion suggestion =
        reviewLayer(layerOf(draw(4096, std::uniform_real_distribution<float>(), 1), 32)).suggestion;
    QVERIFY(!suggestion.scheme.isSymmetric());
    QVERIFY(mentions(suggestion.reason, "one-sided"));
  }

  void anOutlierInEveryChannelCallsForBlocks() {
    std::vector<float> values = bellCurve(1024 * 8);
    std::fill_n(values.begin(), 8, 60);
    QVERIFY(reviewLayer(layerOf(values, 8)).suggestion.scheme.granularity.kind == Granularity::Kind::Block);
  }

  void sparseValuesKeepAnExactZero() {
    std::vector<float> values = bellCurve(4096);
    std::ranges::replace_if(values, [](float value) { return std::abs(value) < 1.5; }, 0.0F);
    const Suggestion suggestion = reviewLayer(layerOf(values, 32)).suggestion;
    QVERIFY(infoOf(suggestion.scheme.format).coding == Coding::Integer);
    QVERIFY(mentions(suggestion.reason, "stays exact"));
  }

  void tinyAndFlatLayersAreNotWorthIt() {
    for (const std::vector<float>& values :
         {bellCurve(64), std::vector(4096, 0.25F), std::vector(4096, 0.0F)}) {
      const LayerReview review = reviewLayer(layerOf(values, 8));
      QVERIFY(review.quantizable);
      QVERIFY(review.suggestion.scheme.format == Format::Float);
      QVERIFY(mentions(review.suggestion.reason, "Not worth"));
    }
  }

  void aKeptLayerHasStatisticsAndItsOwnReason() {
    Layer bias = layerOf(bellCurve(512), 1, ElementType::Float16);
    bias.quantizable = false;
    bias.reason = "It is a bias.";
    const LayerReview review = reviewLayer(bias);
    QCOMPARE(review.statistics.finiteCount, 512);
    QVERIFY(!review.quantizable && review.suggestion.scheme.format == Format::Float);
    QCOMPARE(review.suggestion.reason, bias.reason);
  }

  void diagnosesNameTheTensorAndTheRemedy() {
    std::vector<float> values = bellCurve(4096);
    for (size_t i = 0; i < values.size(); i += 32) values[i] = 0;
    const LayerReview dead = reviewLayer(layerOf(values, 32));
    QVERIFY(dead.quantizable && mentions(dead.diagnosis, "1 dead channel") &&
            mentions(dead.diagnosis, "prune"));

    values[5] = std::nanf("");
    const LayerReview spoiled = reviewLayer(layerOf(values, 32));
    QVERIFY(!spoiled.quantizable && mentions(spoiled.diagnosis, "1 NaN") &&
            mentions(spoiled.diagnosis, "checkpoint"));

    const LayerReview tiny = reviewLayer(layerOf(bellCurve(4096, 1, 1e-20F), 32));
    QVERIFY(mentions(tiny.diagnosis, "tiny range"));
    for (const LayerReview& review : {dead, spoiled, tiny})
      QVERIFY(mentions(review.diagnosis, "dense.weight"));
  }

  void aSuggestionLeavesActivationsAndRounding() {
    const Layer layer = layerOf(bellCurve(1 << 18), 1024);
    const Scheme current{.range = RangeMethod{RangeMethod::Kind::Percentile, 99.9},
                         .rounding = Rounding::Gptq,
                         .activations = Activations::UInt8};
    const Scheme suggested = suggestScheme(layer, reviewLayer(layer), {.defaults = current}).scheme;
    QCOMPARE(suggested.format, Format::Int4);
    // There 4 bits would leave the integer kernel.
    QCOMPARE(
        suggestScheme(layer, reviewLayer(layer), {.target = "mobile", .defaults = current}).scheme.format,
        Format::Int8);
    QVERIFY(suggested.rounding == Rounding::Gptq && suggested.activations == Activations::UInt8);
    QVERIFY(suggested.rangeForActivations() == current.rangeForActivations());
  }

  void adviceHasNothingAgainstAnySuggestion() {
    const Workspace workspace(
        makeModel("g (float[1,256] x) => (float[1,128] y) { t = MatMul(x, a) y = MatMul(t, b) }",
                  {{"a", randomTensor({256, 256})},
                   {"b", Tensor::of(ElementType::Float32, {256, 128}, heavyTailed(1 << 15))}}),
        dataOf(randomSamples({1, 256}, 4)));
    const std::vector<Layer>& layers = workspace.model().layers;
    const std::vector<LayerReview> reviews{reviewLayer(layers[0]), reviewLayer(layers[1])};
    for (const Target& target : targetTable()) {
      for (const bool hasSamples : {false, true}) {
        Plan plan = planForTarget(target.name);
        const Suggestions allotted =
            hasSamples ? allotSuggestions(workspace, plan, {}) : Suggestions(layers.size());
        for (size_t i = 0; i < layers.size(); ++i)
          assignScheme(plan, layers[i], suggestScheme(layers[i], reviews[i], plan, allotted[i]).scheme);
        for (const Advice& advice :
             advise(workspace, plan, estimatePlan(workspace, plan), [&](size_t i) { return &reviews[i]; }))
          QVERIFY2(!advice.apply, (plan.target + ": " + advice.message).c_str());
      }
    }
  }
};

QUANTSCOPE_SUITE(ReviewTest)
#include "review_test.moc"
