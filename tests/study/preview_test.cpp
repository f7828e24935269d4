#include "core/study/preview.h"

#include <QScopeGuard>
#include <cmath>
#include <set>

#include "core/base/parallel.h"
#include "core/quantize/quantizer.h"
#include "core/study/estimate.h"
#include "core/study/layer_detail.h"
#include "core/study/layer_output.h"
#include "core/study/sensitivity.h"
#include "tests/support/suites.h"
#include "tests/support/test_samples.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

std::shared_ptr<const Model> chain() {
  return makeModel(R"(m (float[N,32] x) => (float[N,32] y, float[N,32] early) {
      a = MatMul(x, w1)  early = Tanh(a)  b = MatMul(early, w2)  c = Add(b, x)  d = MatMul(c, w3)  y = Add(d, early) })",
                   {{"w1", randomTensor({32, 32}, 1, 0.2F)},
                    {"w2", randomTensor({32, 32}, 2, 0.2F)},
                    {"w3", randomTensor({32, 32}, 3, 0.2F)}});
}

// The first output's SQNR from whole, unoptimized sessions.
double wholeRunSqnr(const Workspace& workspace, const Plan& plan) {
  const Session reference(*workspace.model().network, Optimization::Off);
  const Session quantized(workspace.quantizer().apply(plan, {})->network(), Optimization::Off);
  const Samples& samples = *workspace.data().evaluation;
  ErrorMetrics error;
  for (int64_t i = 0; i < samples.count(); ++i) {
    error += measureError(reference.run(samples.read(i)).front().floats(),
                          quantized.run(samples.read(i)).front().floats());
  }
  return error.sqnrDb();
}

Preview live(const Workspace& workspace, const Plan& plan) {
  Preview last;
  previewLive(
      workspace, plan, {}, [](const Estimate&) {}, [&](Preview preview) { last = std::move(preview); });
  return last;
}

}  // namespace

class PreviewTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void incrementalFiguresEqualThoseOfAFullRun() {
    const auto model = chain();
    const Data data = dataOf(randomSamples({1, 32}));
    const Workspace edited(model, data);
    Plan plan;
    live(edited, plan);
    const std::vector<std::pair<std::string, Scheme>> edits{{"w3", {.format = Format::Int5}},
                                                            {"w1", {.format = Format::Int4}},
                                                            {"w2", {.activations = Activations::UInt8}},
                                                            {"w3", {.format = Format::Float}}};
    for (const auto& [name, scheme] : edits) {
      plan.layers[{name}] = scheme;
      const Quality incremental = live(edited, plan).quality;
      const Quality fresh = previewPlan(Workspace(model, data), plan).quality;
      for (size_t i = 0; i < 2; ++i)
        QCOMPARE(incremental.outputs[i].error.noise, fresh.outputs[i].error.noise);
      QVERIFY(std::abs(incremental.outputs[0].error.sqnrDb() - wholeRunSqnr(edited, plan)) < 0.02);
    }
  }

  void anEditRerunsOnlyWhatFollowsItAndUndoRunsNothing() {
    const auto samples = randomSamples({1, 32});
    const Workspace workspace(chain(), dataOf(samples));
    const double before = live(workspace, {}).quality.sqnrDb();
    const int reads = samples->reads;
    QVERIFY(live(workspace, {.layers = {{{"w3"}, {.format = Format::Int3}}}}).quality.sqnrDb() < before - 10);
    QCOMPARE(samples->reads.load(), reads);

    int steps = 0;
    const Progress counting({}, [&](const std::string&, int64_t, int64_t) { ++steps; });
    QCOMPARE(previewPlan(workspace, {}, counting).quality.sqnrDb(), before);
    QCOMPARE(steps, 0);
  }

  void progressMovesWithEachSample() {
    const auto samples = randomSamples({1, 32});
    const Workspace workspace(chain(), dataOf(samples));
    const auto restore = qScopeGuard([threads = threadCount()] { setThreadCount(threads); });
    setThreadCount(1);
    std::set<int> readsAtSteps;
    const Progress watching({}, [&](const std::string& stage, int64_t done, int64_t) {
      if (stage == "Measuring samples" && done > 0) readsAtSteps.insert(samples->reads);
    });
    previewPlan(workspace, {}, watching);
    QCOMPARE(std::ssize(readsAtSteps), samples->count());
  }

  void anEditThatRaisesTheOpsetStartsAtTheEditedLayer() {
    const auto samples = randomSamples({1, 32}, 1);
    const Workspace workspace(chain(), dataOf(samples));
    Plan edited{.plainDequantize = true};
    live(workspace, edited);

    const int reads = samples->reads;
    edited.layers[{"w3"}] = {.format = Format::Int4};
    QVERIFY(live(workspace, edited).quality.sqnrDb() < 30);
    QCOMPARE(estimatePlan(workspace, edited).opset, 21);
    QCOMPARE(samples->reads.load(), reads);
  }

  void sensitivityBehindAHardSwishEqualsAFullRun() {
    const auto model = makeModel(
        R"(m (float[N,32] x) => (float[N,32] y) <float three = {3}, float zero = {0}, float six = {6}> {
        a = MatMul(x, w1)  b = Add(a, three)  c = Clip(b, zero, six)  d = Mul(a, c)  e = Div(d, six)  y = MatMul(e, w2) })",
        {{"w1", randomTensor({32, 32}, 1)}, {"w2", randomTensor({32, 32}, 2)}});
    const Workspace workspace(model, dataOf(randomSamples({1, 32})));
    const Sensitivity found = measureSensitivity(workspace, {}, SensitivityMode::Alone);
    QCOMPARE(found.layers.size(), 2);
    for (const LayerSensitivity& each : found.layers) {
      const Plan alone{.defaults = {.format = Format::Float}, .layers = {{model->layers[each.layer].id, {}}}};
      QVERIFY(std::abs(each.whole.sqnrDb - wholeRunSqnr(workspace, alone)) < 0.01);
    }
  }

  void theFirstSampleIsReportedAloneAndAStopLeavesNoTrace() {
    const Workspace workspace(chain(), dataOf(randomSamples({1, 32})));
    std::stop_source stop;
    int64_t firstCount = 0;
    const auto stopAtOnce = [&](const Preview& partial) {
      firstCount = partial.quality.sampleCount;
      stop.request_stop();
    };
    QVERIFY_THROWS_EXCEPTION(
        Cancelled,
        previewLive(workspace, {}, Progress(stop.get_token()), [](const Estimate&) {}, stopAtOnce));
    QCOMPARE(firstCount, 1);
    QCOMPARE(previewPlan(workspace, {}).quality.sampleCount, 16);
  }

  void aModelThatCannotRunStillGetsAnEstimate() {
    const auto model = makeModel(R"(<ir_version: 8, opset_import: ["": 17, "acme": 1]>
        m (float[N,32] x) => (float[N,32] y) { h = MatMul(x, w) y = acme.Secret(h) })",
                                 {{"w", randomTensor({32, 32})}});
    const Workspace workspace(model, dataOf(randomSamples({1, 32})));
    QVERIFY(previewPlan(workspace, {}).notRun.find("Secret") != std::string::npos);
    const Estimate estimate = estimatePlan(workspace, planForTarget("server"));
    QCOMPARE(estimate.layers[0].scheme.activations, Activations::Float);
    QVERIFY(estimate.layers[0].error.sqnrDb() > 40);
    QVERIFY(!measureLayerOutputs(workspace, {})[0]);
  }

  void samplesThatTheModelRejectsAreBadInput() {
    const auto model = makeModel("m (float[N,K] x) => (float[N,32] y) { y = MatMul(x, w) }",
                                 {{"w", randomTensor({32, 32})}});
    const Workspace workspace(model, dataOf(randomSamples({1, 31})));
    QVERIFY(messageOf<InputError>([&] { previewPlan(workspace, {}); }).contains("a list"));
  }

  void aLayersOwnErrorIgnoresThoseBeforeIt() {
    const auto model = chain();
    const Workspace workspace(model, dataOf(randomSamples({1, 32})));
    const size_t last = layerIndex(*model, "w3");
    const auto errors = measureLayerOutputs(workspace, {.layers = {{{"w1"}, {.format = Format::Int2}}}});
    QVERIFY(errors[layerIndex(*model, "w1")]->sqnrDb() < 12);
    // On white inputs a product's SQNR is its weights'.
    QVERIFY(std::abs(errors[last]->sqnrDb() - estimatePlan(workspace, {}).layers[last].error.sqnrDb()) < 2);
  }

  void aLayerInABranchThatNeverRunsHasNoOutputError() {
    const auto model = makeModel(R"(m (float[N,32] x) => (float[N,32] y) <float huge = {1e9}> {
        most = ReduceMax<keepdims = 0>(x)  never = Greater(most, huge)
        y = If(never) <then_branch = t () => (float[N,32] a) { a = MatMul(x, idle) },
                       else_branch = e () => (float[N,32] b) { b = MatMul(x, busy) }> })",
                                 {{"idle", randomTensor({32, 32}, 1)}, {"busy", randomTensor({32, 32}, 2)}});
    const auto errors = measureLayerOutputs(Workspace(model, dataOf(randomSamples({1, 32}))), {});
    QVERIFY(std::isinf(errors[layerIndex(*model, "idle")]->sqnrDb()));
    QVERIFY(errors[layerIndex(*model, "busy")]->sqnrDb() < 50);
  }

  void sensitivityIsTheErrorOfThePlanWithOneLayerAloneOrSpared() {
    const auto model = chain();
    const Workspace workspace(model, dataOf(randomSamples({1, 32})));
    const Scheme low{.format = Format::Int4};
    const Scheme kept{.format = Format::Float};
    const Sensitivity alone = measureSensitivity(workspace, {.defaults = low}, SensitivityMode::Alone);
    const Sensitivity spared = measureSensitivity(workspace, {.defaults = low}, SensitivityMode::Spared);
    QCOMPARE(alone.layers.size(), 3U);
    QVERIFY(std::abs(alone.layers[2].whole.sqnrDb -
                     wholeRunSqnr(workspace, {.defaults = kept, .layers = {{{"w3"}, low}}})) < 0.01);
    QVERIFY(std::abs(spared.layers[0].whole.sqnrDb -
                     wholeRunSqnr(workspace, {.defaults = low, .layers = {{{"w1"}, kept}}})) < 0.01);
  }

  void theSharesOfWeightsAndActivationsAddUp() {
    const Workspace workspace(chain(), dataOf(randomSamples({1, 32}, 64)));
    QVERIFY(!measureErrorShares(workspace, {}));
    const Plan plan = planForTarget("server");
    const auto noise = [](double decibels) { return std::pow(10, -decibels / 10); };
    const ErrorShares shares = measureErrorShares(workspace, plan).value();
    const double sum = noise(shares.weightsSqnrDb) + noise(shares.activationsSqnrDb);
    QVERIFY(std::abs(sum / noise(previewPlan(workspace, plan).quality.sqnrDb()) - 1) < 0.25);
  }

  void theDetailShowsWhatClippingCutsOff() {
    const Workspace workspace(chain(), dataOf(randomSamples({1, 32})));
    const Scheme clipped{.granularity = {Granularity::Kind::Tensor},
                         .range = parseRangeMethod("percentile:90")};
    QCOMPARE(describeLayer(*draftOf(workspace, {}, {}), 0).clippedShare, 0.0);
    const LayerDetail detail = describeLayer(*draftOf(workspace, {.defaults = clipped}, {}), 0);
    QVERIFY(detail.clippedShare > 0.05 && detail.clippedShare < 0.25);
    QVERIFY(detail.clip->high < detail.original.range.high);
    QCOMPARE(detail.channelSqnrDb.size(), 32U);
  }
};

QUANTSCOPE_SUITE(PreviewTest)
#include "preview_test.moc"
