#include "core/study/timing.h"

#include <future>
#include <thread>

#include "core/base/subprocess.h"
#include "core/runtime/deployed.h"
#include "core/study/user_evaluation.h"
#include "tests/support/suites.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

Workspace twoProducts() {
  return {makeModel("g (float[8,64] x) => (float[8,64] y) { h = MatMul(x, a) r = Relu(h) y = MatMul(r, b) }",
                    {{"a", randomTensor({64, 64})}, {"b", randomTensor({64, 64}, 2)}}),
          dataOf(randomSamples({8, 64}))};
}

}  // namespace

class TimingTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aTimingWaitsForAnotherJobsWholeSessionAndCanBeCancelledThere() {
    const Workspace workspace = twoProducts();
    std::stop_source stop;
    const auto start = [&](const Progress& progress) {
      return std::async(std::launch::async,
                        [&, progress] { return measureLatency(workspace, {}, progress); });
    };
    std::future<Latency> patient;
    int64_t loads = 0;
    {
      const DeploymentLock lock(workspace.model(), {});
      std::future<Latency> cancelled = start(Progress(stop.get_token()));
      QCOMPARE(cancelled.wait_for(std::chrono::milliseconds(500)), std::future_status::timeout);
      stop.request_stop();
      QVERIFY_THROWS_EXCEPTION(Cancelled, cancelled.get());
      loads = Session::counts().loads;
      patient = start({});
    }
    const double ratio = patient.get().ratio.value;
    QCOMPARE(measureLatency(workspace, {}).ratio.value, ratio);
    QCOMPARE(Session::counts().loads, loads + 2);
  }

  void aLatencyIsTheMedianRatioWhateverOneRunTook() {
    std::vector<std::pair<double, double>> pairs{{10, 900}};
    for (int i = 0; i < 24; ++i) pairs.emplace_back(10, 4 + i / 10.0);
    const Latency latency = latencyOf(pairs);
    QCOMPARE(latency.floatMilliseconds, 10.0);
    // The sign test's 95% interval for 25 values runs from the 8th to the 18th.
    QCOMPARE(latency.ratio.value, 0.52);
    QCOMPARE(latency.ratio.low, 0.47);
    QCOMPARE(latency.ratio.high, 0.57);
  }

  void eachLayerHasItsKernel() {
    const Workspace workspace = twoProducts();
    const Plan plan{
        .layers = {{{"a"}, {.format = Format::Float}}, {{"b"}, {.activations = Activations::Dynamic}}}};
    const std::vector<LayerTime> times = timeLayers(workspace, plan);
    QVERIFY(!times[0].kernel.empty() && times[0].kernel.find("Quant") == std::string::npos);
    QVERIFY(times[1].kernel.find("Quant") != std::string::npos ||
            times[1].kernel.find("Integer") != std::string::npos);
  }

  void aDecoderIsTimedOnOneTokenBehindACache() {
    const auto decoder = tinyDecoder();
    const std::optional<Feed> step = decodingStepOf(*decoder, *tokenSamples(*decoder, 2, 12));
    QCOMPARE(step->at("input_ids").size(), 1);
    QVERIFY(std::ranges::count(step->at("past_key_values.0.key").shape(), 11) == 1);
    QVERIFY(!decodingStepOf(*tinyEncoder(), *tokenSamples(*tinyEncoder())));
  }

  void aCommandIsSplitLikeAShellsAndNothingIsExpanded() {
    QCOMPARE(splitCommand(R"(python -c 'print("a b")' "c d" e\ f $HOME '')"),
             (std::vector<std::string>{"python", "-c", "print(\"a b\")", "c d", "e f", "$HOME", ""}));
    QVERIFY(messageOf<InputError>([] { splitCommand("a 'b"); }).contains("close"));
    QCOMPARE(runProgram({{"echo", "$HOME;", "*"}}, {}).output, "$HOME; *\n");
  }

  void theEvaluationsLastLineIsItsNumberAndAFailureShowsItsOutput() {
    const Workspace workspace = twoProducts();
    const MetricValue figure =
        evaluatePlan(workspace, "sh -c 'echo scoring; wc -c < \"$0\"; echo' {model}", {});
    QCOMPARE(figure.floatValue, workspace.model().fileBytes);
    QVERIFY(figure.value < figure.floatValue / 3);
    const auto failureOf = [&](const char* command) {
      return messageOf<InputError>([&] { evaluatePlan(workspace, command, {}); });
    };
    QVERIFY(failureOf("sh -c 'echo out of order >&2; exit 4' {model}").contains("status 4"));
    QVERIFY(failureOf("sh -c 'echo out of order >&2; exit 4' {model}").endsWith("\nout of order"));
    QVERIFY(failureOf("echo mAP {model}").contains("no finite number"));
    QVERIFY(failureOf("no-such-program {model}").contains("cannot be started"));
    QVERIFY(failureOf("true").contains("{model}"));
  }

  void aStopEndsTheEvaluation() {
    const Scratch scratch;
    std::stop_source stop;
    const std::jthread canceller([&] {
      while (!std::filesystem::exists(scratch / "started")) std::this_thread::yield();
      stop.request_stop();
    });
    const std::vector<std::string> words{"sh", "-c", "touch \"$0\"; sleep 600", scratch / "started"};
    QCOMPARE(messageOf<Cancelled>([&] { runProgram({words}, Progress(stop.get_token())); }), "cancelled");
  }
};

QUANTSCOPE_SUITE(TimingTest)
#include "timing_test.moc"
