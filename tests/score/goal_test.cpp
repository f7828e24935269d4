#include <QObject>
#include <QTest>

#include "core/advise/guidance.h"
#include "core/base/time_left.h"
#include "core/model/model_traits.h"
#include "core/plan/folder_plan.h"
#include "core/score/goal_check.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;

class GoalTest : public QObject {
  Q_OBJECT

  static Standing standingOf(const Goal& goal, const MetricValue& figure, bool synthetic = false,
                             bool runsHere = true) {
    const Quality quality{.sampleCount = 500, .synthetic = synthetic};
    return holdToGoal(goal, {&figure, 1}, &quality, runsHere).standing();
  }

 private Q_SLOTS:
  void onlyAWholeIntervalSettlesALimit() {
    const Goal goal{.atMost = {{"accuracy_drop", "1 point"}}};
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 0.2, 0, -0.3, 0.9}), Standing::Met);
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 0.8, 0, 0.1, 1.5}), Standing::NotSettled);
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 1.2, 0, 0.5, 1.9}), Standing::NotSettled);
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 6, 0, 4, 8}), Standing::Missed);
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 0.2, 0}), Standing::NotSettled);
    QCOMPARE(standingOf(goal, {&kAccuracyDrop, 0.2, 0, -0.3, 0.9}, true), Standing::NotSettled);
    QCOMPARE(standingOf(goal, {&kDivergence, 0, 0, 0, 0}), Standing::NotSettled);
  }

  void aSizeIsExactAndATimingCountsOnlyWhereItWillRun() {
    QCOMPARE(standingOf({.atMost = {{"mb", "2 MB"}}}, {&kMegabytes, 2}), Standing::Met);
    QCOMPARE(standingOf({.atMost = {{"mb", "2 MB"}}}, {&kMegabytes, 2.000001}), Standing::Missed);
    const Goal twice{.atMost = {{"latency", "0.5"}}};
    QCOMPARE(standingOf(twice, {&kLatency, 1.43, 1, 1.4, 1.5}), Standing::Missed);
    QCOMPARE(standingOf(twice, {&kLatency, 1.43, 1, 1.4, 1.5}, false, false), Standing::NotSettled);
    QCOMPARE(describeSpeed(1.43), "1.4× slower");
    QCOMPARE(describeSpeed(0.5), "2.0× faster");
  }

  void aGoalSurvivesItsFileAndAMistakeIsNamed() {
    const Goal typed =
        folderPlanFromJson(
            R"({"version": 3, "Goal": {"AT_MOST": {"MB": "300 kB"}, "at_least": {"agreement": 99.5}}})")
            .common.goal;
    const std::vector<Limit> limits{{&kMegabytes, Limit::Side::AtMost, 0.3},
                                    {&kAgreement, Limit::Side::AtLeast, 99.5}};
    QVERIFY(limitsOf(typed) == limits);
    QVERIFY(limitsOf(folderPlanFromJson(folderPlanToJson({{.goal = goalOf(limits)}})).common.goal) == limits);
    QVERIFY(test::messageOf<InputError>([] {
              limitsOf({.atMost = {{"size", "2"}}});
            }).contains("\"size\" is not a metric"));
  }

  void aWorseAndSlowerModelIsNotSentToExport() {
    using enum NextStep::Kind;
    const MetricValue slower{&kLatency, 1.3, 1, 1.25, 1.35};
    const Quality good{.figures = {{&kAccuracyDrop, 0, 0, -0.5, 0.5}}, .steady = {&kDivergence, 1e-4, 0}};
    const Quality worse{.figures = {{&kAccuracyDrop, 6, 0, 4, 8}}, .steady = {&kDivergence, 0.3, 0}};
    QCOMPARE(nextStepFor({{}, &worse}, false, true).kind, ReadAdvice);
    QCOMPARE(nextStepFor({{}, &good, &slower}, false, true).kind, ReadAdvice);
    QCOMPARE(nextStepFor({{}, &good}, false, false).kind, SetGoal);
    const std::vector<Advice> advice = adviseOnCosts(planForTarget("server"), {{}, &good, &slower});
    QCOMPARE(advice.at(0).apply(planForTarget("server")).defaults.activations, Activations::Float);

    const auto against = [](const Quality& quality) {
      return Result{holdToGoal({.atMost = {{"accuracy_drop", "1"}}}, quality.figures, &quality, true),
                    &quality};
    };
    QCOMPARE(nextStepFor(against(worse), false, true).kind, Tune);
    QCOMPARE(nextStepFor(against(worse), true, true).kind, ReadAdvice);
    QCOMPARE(nextStepFor(against(good), true, false).kind, Export);
  }

  void aHubsModelIsCalledByItsFolder() {
    QCOMPARE(titleOfModel("/a/sst2/onnx/model.onnx"), "sst2/model.onnx");
    QCOMPARE(titleOfModel("/a/models--openai--whisper-tiny/snapshots/1f/encoder_model.onnx"),
             "whisper-tiny/encoder_model.onnx");
    QCOMPARE(titleOfModel("/a/resnet18.onnx"), "resnet18.onnx");
  }

  void theTimeLeftFollowsTheStagesPace() {
    using std::chrono::seconds;
    TimeLeft clock;
    const TimeLeft::Time start;
    QCOMPARE(clock.after("Fitting", 0, 100, start), "");
    QCOMPARE(clock.after("Fitting", 20, 100, start + seconds(10)), ", about 40 s left");
    QCOMPARE(clock.after("Fitting", 25, 100, start + seconds(60)), ", about 3 min left");
    QCOMPARE(clock.after("Writing", 1, 100, start + seconds(61)), "");
  }
};

QUANTSCOPE_SUITE(GoalTest)
#include "goal_test.moc"
