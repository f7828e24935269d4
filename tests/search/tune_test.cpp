#include "core/search/tune.h"

#include <cmath>
#include <numeric>

#include "core/base/parallel.h"
#include "core/search/knapsack.h"
#include "core/study/estimate.h"
#include "core/study/preview.h"
#include "core/study/timing.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Three branches of one size, which reach the output at full, a tenth and a hundredth of their strength.
std::shared_ptr<const Model> branches() {
  return makeModel(R"(m (float[N,16,64] x) => (float[N,16,64] y) {
      a = MatMul(x, loud)  b = MatMul(x, middle)  c = MatMul(x, quiet)  y = Sum(a, b, c) })",
                   {{"loud", randomTensor({64, 64}, 1, 1)},
                    {"middle", randomTensor({64, 64}, 2, 0.1F)},
                    {"quiet", randomTensor({64, 64}, 3, 0.01F)}});
}

Data twoSets() {
  return {randomSamples({1, 16, 64}, 16, 100), randomSamples({1, 16, 64}, 16, 200)};
}

double bitsOf(const Plan& plan, const std::string& layer) {
  return infoOf(plan.layers.at({layer}).format).bits;
}

const TuneGoal kAboutFourBits = test::maxSize(8500);

std::shared_ptr<const Model> classifier() {
  return makeModel(
      "m (float[N,64] x) => (float[N,10] logits) { h = MatMul(x, a) r = Relu(h) logits = MatMul(r, b) }",
      {{"a", randomTensor({64, 64}, 1, 0.2F)}, {"b", randomTensor({64, 10}, 2, 0.3F)}});
}

Limit atMost(const char* text) {
  return parseLimit(text, Limit::Side::AtMost);
}

double figureOf(const Workspace& workspace, const Plan& plan, const Metric& metric) {
  const Quality quality = previewPlan(workspace, plan).quality;
  return findValue(quality.figures, metric)->value;
}

}  // namespace

class TuneTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void allocationTakesALargeStepThatGreedWouldSkip() {
    const Knapsack knapsack{{{0, 100}, {10, 0}}, {{0, 22}, {2, 0}}};
    QCOMPARE(quietestWithin(knapsack, 10), (Choice{1, 0}));
    QCOMPARE(quietestWithin(knapsack, 9), (Choice{0, 1}));
    QCOMPARE(cheapestBelow(knapsack, 30), (Choice{1, 0}));
  }

  void theRoomToDecodeGoesToTheLayerThatGainsMost() {
    const auto layer = [](double noise) {
      return std::vector<Item>{{4, noise}, {5, noise / 4, 0.6}, {8, 0}};
    };
    QCOMPARE(quietestWithin({layer(1), layer(2)}, 10), (Choice{0, 1}));
  }

  void noOutputIsSacrificedUnlessItIsLeftOut() {
    const Workspace workspace(
        makeModel("m (float[N,64] x) => (float[N,10] logits, float[N,256] mask) { logits = MatMul(x, a) mask "
                  "= MatMul(x, b) }",
                  {{"a", randomTensor({64, 10}, 1, 0.1F)}, {"b", randomTensor({64, 256}, 2)}}),
        dataOf(randomSamples({1, 64}, 64)));
    const auto maskDb = [&](const Plan& plan) {
      const Tuned tuned = tunePlan(workspace, plan, {.limits = {atMost("kl=0.4")}});
      return tuned.met ? previewPlan(workspace, tuned.best.plan).quality.outputs.at(1).sqnrDb : NAN;
    };
    QVERIFY(maskDb({}) >= 10);
    const Plan onlyLogits{.judging = {.outputs = {"logits"}}};
    QVERIFY(maskDb(onlyLogits) < 10);
    const TuneGoal tiny =
        maxSize(tunePlan(workspace, onlyLogits, {.limits = {atMost("kl=0.4")}}).best.bytes + 100);
    const Tuned squeezed = tunePlan(workspace, {}, tiny);
    QVERIFY(!squeezed.met && squeezed.summary.find("loses an output") != std::string::npos);
    QVERIFY(tunePlan(workspace, onlyLogits, tiny).met);
  }

  void anOffsetHidesNoLossFromASearch() {
    const Workspace workspace(
        makeModel("m (float[N,64] x) => (float[N,1] kelvin) <float mean = {290}> { h = MatMul(x, a) s = "
                  "MatMul(h, b) kelvin = Add(s, mean) }",
                  {{"a", randomTensor({64, 256}, 1, 0.125F)}, {"b", randomTensor({256, 1}, 2, 0.0625F)}}),
        dataOf(randomSamples({1, 64}, 64)));
    const Tuned tuned = tunePlan(workspace, {}, {.limits = {parseLimit("sqnr=30", Limit::Side::AtLeast)}});
    // The output varies by about 1 around its mean.
    QVERIFY(tuned.met && previewPlan(workspace, tuned.best.plan).quality.outputs.at(0).error.mse() < 0.12);
  }

  void aLimitAgainstLabelsHoldsThoughTheSearchsSamplesHaveNone() {
    const Tensor weights = randomTensor({256, 1}, 1, 0.0625F);
    const auto model =
        makeModel("m (float[N,256] x) => (float[N,1] y) { y = MatMul(x, w) }", {{"w", weights}});
    const auto calibration = randomSamples({1, 256}, 64, 100);
    const auto evaluation = randomSamples({1, 256}, 256, 1000);
    const Tensor errors = randomTensor({256}, 7, 0.1F);
    for (int64_t i = 0; i < 256; ++i) {
      const Tensor x = evaluation->read(i).at("x");
      evaluation->labels.emplace_back(Numbers{std::inner_product(
          x.floats().begin(), x.floats().end(), weights.floats().begin(), 1.0 * errors.floats()[i])});
    }
    calibration->labelKind = LabelKind::Reals;
    const Workspace workspace(model, {calibration, evaluation});
    for (const Limit& limit :
         {atMost("rmse=0.12"), parseLimit("rank_correlation=0.985", Limit::Side::AtLeast)}) {
      const Tuned tuned = tunePlan(workspace, {}, {.limits = {limit}});
      QVERIFY(tuned.met && limit.allows(figureOf(workspace, tuned.best.plan, *limit.metric)));
    }
    // The float model itself is 0.1 off.
    QVERIFY(!tunePlan(workspace, {}, {.limits = {atMost("rmse=0.05")}}).met);
  }

  void aBudgetGoesWhereItMattersAndBeatsUniformWidths() {
    const Workspace workspace(branches(), twoSets());
    const Tuned tuned = tunePlan(workspace, {}, kAboutFourBits);
    QVERIFY(tuned.met);
    QCOMPARE(estimatePlan(workspace, tuned.best.plan).fileBytes, tuned.best.bytes);
    QVERIFY(tuned.best.bytes <= 8500);
    QVERIFY(bitsOf(tuned.best.plan, "loud") > bitsOf(tuned.best.plan, "quiet"));
    const double uniform = previewPlan(workspace, {.defaults = {.format = Format::Int4}}).quality.sqnrDb();
    QVERIFY(previewPlan(workspace, tuned.best.plan).quality.sqnrDb() > uniform + 10);
    QVERIFY(std::ranges::any_of(tuned.frontier, [](const FrontierPoint& point) { return !point.measured; }));
  }

  void aSizeTakesOneMeasuredPlanAndNoSimplerOneBeatsIt() {
    const Workspace workspace(branches(), twoSets());
    QCOMPARE(std::ranges::count(tunePlan(workspace, {}, test::maxSize(10'000)).frontier, true,
                                &FrontierPoint::measured),
             1);
    const Workspace even(
        makeModel("m (float[N,16,64] x) => (float[N,16,64] y) { a = MatMul(x, w)  y = Neg(a) }",
                  {{"w", randomTensor({64, 64})}}),
        twoSets());
    const Tuned tuned = tunePlan(even, {}, test::maxSize(estimatePlan(even, {}).fileBytes));
    QVERIFY(previewPlan(even, tuned.best.plan).quality.sqnrDb() >
            previewPlan(even, {}).quality.sqnrDb() - 0.5);
  }

  void aFloorHoldsOnNewDataWhichNeverSteersTheSearch() {
    const auto fresh = randomSamples({1, 16, 64}, 16, 200);
    const Workspace workspace(branches(), {twoSets().calibration, fresh});
    const Tuned tuned = tunePlan(workspace, {}, test::minSqnr(28));
    QCOMPARE(fresh->reads.load(), 0);
    QVERIFY(tuned.met);
    QVERIFY(previewPlan(workspace, tuned.best.plan).quality.sqnrDb() >= 28);
    QVERIFY(tuned.best.bytes < estimatePlan(workspace, {}).fileBytes * 2 / 3);
  }

  void aFloorHoldsOnSamplesAtTheEndOfALongSet() {
    // The layer "quiet" sees only the later samples.
    std::vector<Feed> feeds(500);
    for (int i = 0; i < 500; ++i)
      feeds[i] = {{"x", randomTensor({1, 64}, i)},
                  {"z", randomTensor({1, 64}, 1000 + i, i < 300 ? 1e-6F : 3)}};
    const auto model = makeModel(
        "m (float[1,64] x, float[1,64] z) => (float[1,64] y) { a = MatMul(x, loud) b = MatMul(z, quiet) y = "
        "Add(a, b) }",
        {{"loud", randomTensor({64, 64}, 1)}, {"quiet", randomTensor({64, 64}, 2)}});
    const Workspace workspace(model, dataOf(std::make_shared<ListedSamples>(feeds)));
    const Tuned tuned = tunePlan(workspace, {}, test::minSqnr(25));
    QVERIFY(tuned.met);
    QVERIFY(previewPlan(workspace, tuned.best.plan).quality.sqnrDb() >= 25);
  }

  void aFloorWithoutRoomSaysSo() {
    const Workspace workspace(branches(), dataOf(twoSets().calibration));
    const Plan plan{.layers = {{{"loud"}, {.format = Format::Int4}}}, .pinned = {{"loud"}}};
    const Tuned tuned =
        tunePlan(workspace, plan, test::minSqnr(previewPlan(workspace, plan).quality.sqnrDb() - 0.01));
    QVERIFY(tuned.met && contains(tuned.warnings, Diagnostic::Kind::Margin));
  }

  void severalLimitsOnTheTaskHoldOnNewData() {
    const Workspace workspace(classifier(),
                              {randomSamples({1, 64}, 96, 100), randomSamples({1, 64}, 96, 300)});
    const Tuned tuned =
        tunePlan(workspace, {}, {{atMost("kl=0.02"), parseLimit("agreement=85", Limit::Side::AtLeast)}});
    QVERIFY(tuned.met);
    QVERIFY(figureOf(workspace, tuned.best.plan, kDivergence) <= 0.02);
    QVERIFY(figureOf(workspace, tuned.best.plan, kAgreement) >= 85);
    QVERIFY(tuned.best.bytes < estimatePlan(workspace, {}).fileBytes);
  }

  void aLimitThatCannotBeMeasuredIsRefused() {
    const Workspace workspace(classifier(), dataOf(randomSamples({1, 64})));
    const auto refusalOf = [&](const TuneGoal& goal) {
      return messageOf<InputError>([&] { tunePlan(workspace, {}, goal); });
    };
    QVERIFY(refusalOf({{atMost("accuracy_drop=1")}}).contains("needs a label"));
    QVERIFY(refusalOf({{atMost("perplexity=30")}}).contains("does not apply"));
    QVERIFY(refusalOf({{atMost("kl=1")}, TuneGoal::Minimize::Error}).contains("mb or latency"));
    QVERIFY(refusalOf({{atMost("mb=1")}, TuneGoal::Minimize::Size}).contains("useless"));
  }

  void aSearchForLatencyTimesItsPlansAndKeepsTheLimit() {
    const Workspace workspace(classifier(), dataOf(randomSamples({1, 64}, 32)));
    const Tuned tuned = tunePlan(workspace, {}, {{atMost("kl=0.01")}, TuneGoal::Minimize::Latency});
    QVERIFY(tuned.met && figureOf(workspace, tuned.best.plan, kDivergence) <= 0.01);
    QCOMPARE(findValue(tuned.best.figures, kLatency)->value,
             measureLatency(workspace, tuned.best.plan).ratio.value);
  }

  void aSearchOffersNoRangesFromSyntheticInputs() {
    const auto samples = randomSamples({1, 64}, 8);
    samples->synthetic = true;
    const Workspace workspace(classifier(), dataOf(samples));
    const Tuned tuned = tunePlan(workspace, {}, {{atMost("kl=1")}, TuneGoal::Minimize::Latency});
    QVERIFY(tuned.frontier.size() > 1);
    for (const FrontierPoint& point : tuned.frontier)
      QVERIFY(!estimatePlan(workspace, point.plan).usesSamples);
  }

  void theUsersEvaluationIsCalledAHandfulOfTimes() {
    // The larger the file, the better its score.
    const Scratch scratch;
    const std::string command =
        R"(sh -c 'echo >> "$1"; wc -c < "$0"' {model} )" + (scratch / "calls").string();
    const Workspace workspace(branches(), twoSets());
    const Tuned tuned = tunePlan(
        workspace, {}, {.limits = {parseLimit("command=7000", Limit::Side::AtLeast)}, .command = command});
    QVERIFY(tuned.met && tuned.best.bytes >= 7000 && tuned.best.bytes < 8500);
    QCOMPARE(findValue(tuned.best.figures, kCommand)->value, tuned.best.bytes);
    QVERIFY(readFile(scratch / "calls").size() <= 8);
  }

  void aTimeLimitStillGivesAPlan() {
    TuneGoal goal = test::minSqnr(28);
    goal.seconds = 1e-9;
    const Tuned tuned = tunePlan(Workspace(branches(), twoSets()), {}, goal);
    QVERIFY(tuned.met && !tuned.cancelled && tuned.best.sqnrDb() >= 28);
  }

  void theResultIsTheSameAtAnyThreadCount() {
    const int threads = threadCount();
    setThreadCount(1);
    const Tuned single = tunePlan(Workspace(branches(), twoSets()), {}, kAboutFourBits);
    setThreadCount(std::max(threads, 2));
    const Tuned several = tunePlan(Workspace(branches(), twoSets()), {}, kAboutFourBits);
    QVERIFY(single.best.plan == several.best.plan);
    QVERIFY(single.best.sqnrDb() == several.best.sqnrDb());
  }

  void pinsAndTheTargetsLimitsAreKept() {
    const Workspace workspace(branches(), twoSets());
    const Plan plan{
        .target = "tensorrt", .layers = {{{"quiet"}, {.format = Format::Fp16}}}, .pinned = {{"quiet"}}};
    const Tuned tuned = tunePlan(workspace, plan, test::maxSize(15'500));
    QVERIFY(tuned.met);
    QCOMPARE(tuned.best.plan.layers.at({"quiet"}).format, Format::Fp16);
    QCOMPARE(tuned.best.plan.layers.at({"middle"}).format, Format::Int4);
    for (const LayerEstimate& layer : estimatePlan(workspace, tuned.best.plan).layers)
      QVERIFY(layer.notes.empty());
  }

  void aBranchThatTheSamplesNeverTakeIsNotStarved() {
    const auto model = makeModel(R"(m (float[N,16,64] x) => (float[N,16,64] y) <float huge = {1e9}> {
        most = ReduceMax<keepdims = 0>(x)  never = Greater(most, huge)
        y = If(never) <then_branch = t () => (float[N,16,64] a) { a = MatMul(x, idle) },
                       else_branch = e () => (float[N,16,64] b) { b = MatMul(x, busy) }> })",
                                 {{"idle", randomTensor({64, 64}, 1)}, {"busy", randomTensor({64, 64}, 2)}});
    const Tuned tuned = tunePlan(Workspace(model, twoSets()), {}, test::maxSize(7000));
    QVERIFY(bitsOf(tuned.best.plan, "idle") >= bitsOf(tuned.best.plan, "busy") - 1);
  }

  void anImpossibleBudgetGetsTheSmallestPlan() {
    const Tuned tuned = tunePlan(Workspace(branches(), twoSets()), {}, test::maxSize(100));
    QVERIFY(!tuned.met);
    QCOMPARE(bitsOf(tuned.best.plan, "loud"), 1.0);
    QVERIFY(tuned.summary.find("nearest") != std::string::npos);
  }

  void aFloorForIntegersGivesUpOnlyTheLayerThatNeedsIt() {
    const Workspace workspace(branches(), twoSets());
    const Tuned tuned = tunePlan(workspace, planForTarget("server"), test::minSqnr(50));
    QVERIFY(tuned.met);
    QCOMPARE(tuned.best.plan.layers.at({"loud"}).activations, Activations::Float);
    QCOMPARE(tuned.best.plan.layers.at({"middle"}).activations, Activations::UInt8);
    QCOMPARE(tuned.best.plan.layers.at({"quiet"}).activations, Activations::UInt8);
  }

  void aStoppedSearchKeepsItsBestPlan() {
    std::stop_source stop;
    const auto stopAtFirstSearched = [&](const FrontierPoint& point) {
      if (point.origin == FrontierPoint::Origin::Searched) stop.request_stop();
    };
    const Tuned tuned = tunePlan(Workspace(branches(), twoSets()), {}, kAboutFourBits,
                                 Progress(stop.get_token()), stopAtFirstSearched);
    QVERIFY(tuned.cancelled && tuned.met);
    QCOMPARE(tuned.best.origin, FrontierPoint::Origin::Searched);
  }

  void theSimpleRuleGivesEachLayerTheLowestWidthWithinTheLimit() {
    const Workspace workspace(branches(), twoSets());
    const Tuned tuned = tunePlan(workspace, {}, {.weightError = 0.012});
    // The RMSE of normal weights is about 0.6 deviations at 1 bit, 0.1 at 4 bits and 0.011 at 7.
    QCOMPARE(bitsOf(tuned.best.plan, "quiet"), 1.0);
    QCOMPARE(bitsOf(tuned.best.plan, "middle"), 4.0);
    QCOMPARE(bitsOf(tuned.best.plan, "loud"), 7.0);
  }
};

QUANTSCOPE_SUITE(TuneTest)
#include "tune_test.moc"
