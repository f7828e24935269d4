#include "core/search/safeguards.h"

#include "core/advise/blame.h"
#include "core/advise/suggestion.h"
#include "core/plan/edits.h"
#include "core/plan/folder_plan.h"
#include "core/search/tune.h"
#include "core/study/preview.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_models.h"
#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// The small convolution `frail` has a huge weight in each channel, which meets a silent input.
Workspace withOneFrailLayer() {
  Tensor frail = randomTensor({16, 16, 1, 1}, 1, 0.25F);
  for (int channel = 0; channel < 16; ++channel) frail.fill<float>()[16 * channel] = 30;
  std::vector<float> gates(16, 1);
  gates.front() = 0;
  return {
      makeModel(
          R"(m (float[1,16,6,6] x) => (float[] y) { a = Min(x, gates)  b = Max(a, zeros)  c = Conv(b, frail)  d = Tanh(c)
              e = Conv(d, wide)  f = Tanh(e)  g = Conv(f, last)  y = Neg(g) })",
          {{"gates", Tensor::of(ElementType::Float32, {16, 1, 1}, gates)},
           {"zeros", Tensor::of(ElementType::Float32, {}, std::vector{0.0F})},
           {"frail", frail},
           {"wide", randomTensor({128, 16, 3, 3}, 2, 0.1F)},
           {"last", randomTensor({64, 128, 2, 2}, 3, 0.05F)}}),
      dataOf(randomSamples({1, 16, 6, 6}, 32))};
}

double sqnrOf(const Workspace& workspace, const Plan& plan) {
  return previewPlan(workspace, plan).quality.sqnrDb();
}

}  // namespace

class SafeguardsTest : public QObject {
  Q_OBJECT

  const Workspace workspace_ = withOneFrailLayer();
  const Layer& frail_ = workspace_.model().layers[layerIndex(workspace_.model(), "frail")];

 private Q_SLOTS:
  void theOneHarmfulLayerIsWidenedWithinThreePercent() {
    const Plan safe = withSafeguards(workspace_, {}, {});
    QCOMPARE(safe.safeguards.size(), 1);
    QCOMPARE(safe.schemeOf(frail_).format, Format::Fp16);
    QVERIFY(sqnrOf(workspace_, safe) > sqnrOf(workspace_, {}) + 10);
    const Estimate estimate = estimatePlan(workspace_, safe);
    QVERIFY(estimate.fileBytes < 1.03 * estimatePlan(workspace_, {}).fileBytes);
    QVERIFY(contains(estimate.warnings, Diagnostic::Kind::Safeguard));
  }

  void anExportGetsThemUnasked() {
    const Scratch folder;
    const Exported exported = exportModel(workspace_, {}, folder / "q.onnx", Verification::None);
    QCOMPARE(exported.estimate.layers[layerIndex(workspace_.model(), "frail")].scheme.format, Format::Fp16);
  }

  void whatTheUserNamedStays() {
    QVERIFY(withSafeguards(workspace_, {.widens = false}, {}).safeguards.empty());
    QVERIFY(withSafeguards(workspace_, {.defaults = {.format = Format::Int6}}, {}).safeguards.empty());
    Plan plan = withSafeguards(workspace_, {}, {});
    assignScheme(plan, frail_, plan.defaults);
    QCOMPARE(withSafeguards(workspace_, plan, {}).schemeOf(frail_).format, Format::Int8);
    plan.layers.clear();
    QCOMPARE(plan.schemeOf(frail_).format, Format::Fp16);
    QVERIFY(withTarget(plan, findTarget("server")).safeguards.empty());
  }

  void aSavedPlanHoldsThemAndAnOlderOneGetsNoWiderWeights() {
    const Plan safe = withSafeguards(workspace_, {}, {});
    const Plan reopened = folderPlanFromJson(folderPlanToJson({safe}, "")).common;
    const int64_t runs = Session::counts().runs;
    QVERIFY(withSafeguards({workspace_.sharedModel(), workspace_.data()}, reopened, {}) == safe);
    QCOMPARE(Session::counts().runs, runs);
    QVERIFY(
        withSafeguards(workspace_, folderPlanFromJson(R"({"version": 2})").common, {}).safeguards.empty());
  }

  void adviceNamesTheLayerAndItsFixRemovesMostOfTheLoss() {
    const Plan plan{.defaults = {.format = Format::Int6}};
    const Quality quality = previewPlan(workspace_, plan).quality;
    const Advice advice = adviseOnLoss(workspace_, plan, quality, {}).value();
    QCOMPARE(advice.layers, std::vector{layerIndex(workspace_.model(), "frail")});
    QVERIFY(previewPlan(workspace_, advice.apply(plan)).quality.steady.loss() < quality.steady.loss() / 2);
    const Plan safe = withSafeguards(workspace_, {}, {});
    QVERIFY(!adviseOnLoss(workspace_, safe, previewPlan(workspace_, safe).quality, {}));
  }

  void namedActivationsCostNoGradients() {
    const int64_t runs = Session::counts().runs;
    const Plan named{.defaults = {.activations = Activations::UInt8}};
    QVERIFY(withSafeguards(withOneFrailLayer(), named, {}) == named);
    QCOMPARE(Session::counts().runs, runs);
  }

  void safeguardsLastAsLongAsWhatTheyWereAllottedFor() {
    const Plan safe = withSafeguards(workspace_, {.data = {.samples = "a.npz"}}, {});
    QVERIFY(!withData(safe, {.samples = "a.npz", .evaluation = "b.npz"}).safeguards.empty());
    QVERIFY(withData(safe, {.samples = "a.npz", .maxSamples = 4}).safeguards.empty());
    Plan changed = safe;
    changed.minElements = 1000;
    QVERIFY(withoutStaleSafeguards(changed, safe).safeguards.empty());

    Plan foreign = safe;
    foreign.safeguards = {{{"of another model"}, {Format::Fp16}}};
    QVERIFY(withSafeguards(workspace_, foreign, {}) == safe);
  }

  void aSearchLeavesAPinnedLayerAsItIsAlsoWhenItsPlanIsUsedAgain() {
    for (Plan plan : {Plan(), withSafeguards(workspace_, {}, {})}) {
      pin(plan, frail_, true);
      const Plan tuned = tunePlan(workspace_, plan, maxSize(40'000)).best.plan;
      QVERIFY(tuned.schemeOf(frail_) == plan.schemeOf(frail_));
      QVERIFY(withSafeguards(workspace_, tuned, {}) == tuned);
    }
  }

  void suggestionsAllotNarrowWidthsOnIntegerKernelsToo() {
    const Plan plan{.defaults = {.format = Format::Int4, .activations = Activations::UInt8}};
    const Scheme suggested =
        allotSuggestions(workspace_, plan, {})[layerIndex(workspace_.model(), "frail")].value().scheme;
    QCOMPARE(suggested.format, Format::Int8);
    QCOMPARE(suggested.activations, Activations::UInt8);
  }

  void suggestionsBeatTheDefaultsAndStayWhenTheyAreFollowed() {
    const std::vector<Layer>& layers = workspace_.model().layers;
    const auto followed = [&](Plan plan) {
      const Suggestions allotted = allotSuggestions(workspace_, plan, {});
      for (size_t i = 0; i < layers.size(); ++i)
        assignScheme(plan, layers[i],
                     suggestScheme(layers[i], reviewLayer(layers[i]), plan, allotted[i]).scheme);
      return plan;
    };
    const Plan once = followed({});
    QVERIFY(followed(once) == once);
    QVERIFY(sqnrOf(workspace_, once) > sqnrOf(workspace_, {}) + 10);
    const int64_t bytes = estimatePlan(workspace_, {}).fileBytes;
    QVERIFY(estimatePlan(workspace_, once).fileBytes < 1.01 * bytes);
    for (const Plan& plan : {once, tunePlan(workspace_, {}, maxSize(bytes)).best.plan})
      QVERIFY(infoOf(plan.schemeOf(frail_).format).bits >= 16);
  }
};

QUANTSCOPE_SUITE(SafeguardsTest)
#include "safeguards_test.moc"
