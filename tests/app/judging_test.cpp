
#include <QJsonValue>

#include "core/base/atomic_file.h"
#include "tests/app/program.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// On the bundled sample, with its labels.
Finished run(const Scratch& folder, const QString& command, const QStringList& more) {
  return runIn(folder / "", QStringList{command, sampleFile("fashion_mnist.onnx").c_str(), "--samples",
                                        sampleFile("evaluation.npz").c_str(), "--labels",
                                        sampleFile("labels.npy").c_str(), "--max-samples", "60", "--json"} +
                                more);
}

double valueOf(const QJsonObject& result, const char* metric, const char* field = "value") {
  return result["metrics"][metric][field].toDouble(NAN);
}

}  // namespace

class JudgingTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void anExportHasItsMetricsInTheJsonAndTheCsv() {
    const Scratch folder;
    const QJsonObject result = run(folder, "quantize", {"-o", "out.onnx", "--report", "out.csv"}).json();
    QCOMPARE(result["task"]["kind"], "classifier");
    QCOMPARE(result["headline"], "accuracy");
    QCOMPARE(valueOf(result, "accuracy"), 100 * result["outputs"][0]["accuracy"].toDouble());
    QVERIFY(valueOf(result, "kl", "low") < valueOf(result, "kl") &&
            valueOf(result, "kl") < valueOf(result, "kl", "high"));
    QCOMPARE(valueOf(result, "mb") * 1e6, result["size_bytes"].toDouble());
    QCOMPARE(valueOf(result, "latency"),
             result["verdict"]["latency_ms"].toDouble() / result["verdict"]["float_latency_ms"].toDouble());
    const std::string csv = readFile(folder / "out.csv");
    QVERIFY(csv.find("metric_accuracy_low") != std::string::npos &&
            csv.find(",classifier,accuracy,") != std::string::npos);
  }

  void limitsAreGates() {
    const Scratch folder;
    QCOMPARE(run(folder, "quantize", {"--at-most", "kl=0.1", "--at-most", "mb=1"}).status, 0);
    const Finished missed = run(folder, "quantize", {"--at-most", "kl=1e-9", "--at-least", "cosine=0.5"});
    QCOMPARE(missed.status, 1);
    QCOMPARE(missed.json()["failures"].toArray().size(), 2);
    QVERIFY(run(folder, "quantize", {"--at-most", "accuracy_drop=2"}).out.contains("too few to settle"));
  }

  void aSavedGoalIsCheckedAndFailsOnlyOnRequest() {
    const Scratch folder;
    QCOMPARE(run(folder, "tune", {"--max-size", "150kB", "--save-plan", "plan.json"})
                 .json()
                 .value("goal")["mb"]["standing"],
             "met");
    const QStringList widened{"--plan", "plan.json", "--layer", "head*=fp16"};
    const Finished told =
        run(folder, "quantize", widened + QStringList{"--report", "short.csv", "--short-csv"});
    QCOMPARE(told.status, 0);
    QCOMPARE(told.json().value("goal")["mb"]["standing"], "missed");
    QVERIFY(readFile(folder / "short.csv").starts_with("\xef\xbb\xbfLayer,Op,Weights,"));
    QCOMPARE(run(folder, "quantize", widened + QStringList{"--require-goal"}).status, 1);
    QVERIFY(run(folder, "tune", widened).json()["size_bytes"].toDouble() <= 150'000);
    const Finished added = run(folder, "tune", {"--plan", "plan.json", "--at-most", "kl=0.1"});
    QVERIFY(added.json().value("goal").toObject().contains("mb"));
    QVERIFY(added.json().value("goal").toObject().contains("kl"));
  }

  void aFileIsTriedAndAWrongOneWritesNothing() {
    const Scratch folder;
    const QJsonValue tried =
        run(folder, "quantize", {"--try-file", sampleFile("calibration.npz").c_str()}).json()["tried"][0];
    QCOMPARE(tried["answer"][0].toString().section(':', 0, 0),
             tried["float_answer"][0].toString().section(':', 0, 0));
    QVERIFY(tried["answer"][0].toString().endsWith('%'));
    QCOMPARE(run(folder, "quantize", {"--try-text", "a coat", "-o", "out.onnx"}).status, 2);
    QVERIFY(!std::filesystem::exists(folder / "out.onnx"));
  }

  void aLostTaskIsTheFirstWarningAndNamesLayers() {
    const Scratch folder;
    const QJsonObject result = run(folder, "quantize", {"--weights", "binary", "-o", "out.onnx"}).json();
    QCOMPARE(result["verdict"]["outcome"], "passed");
    QCOMPARE(result["diagnostics"][0]["kind"], "task");
    QCOMPARE(result["advice"][0]["kind"], "task-lost");
    QVERIFY(result["warnings"][0].toString().contains(result["advice"][0]["layers"][0].toString()));
  }

  void aPlanRemembersItsJudgingAndNeverRunsTheCommandUnasked() {
    const Scratch folder;
    const QString command = "sh -c 'echo >> calls; echo 0.5' {model}";
    QCOMPARE(
        valueOf(run(folder, "quantize", {"--metric", "KL", "--evaluate", command, "--save-plan", "plan.json"})
                    .json(),
                "command"),
        0.5);
    QVERIFY(readFile(folder / "plan.json").find("echo 0.5") != std::string::npos);
    std::filesystem::remove(folder / "calls");
    QCOMPARE(run(folder, "quantize", {"--plan", "plan.json"}).json()["headline"], "kl");
    QCOMPARE(run(folder, "tune", {"--plan", "plan.json", "--at-least", "command=0"}).status, 2);
    QVERIFY(!std::filesystem::exists(folder / "calls"));
  }
};

QUANTSCOPE_SUITE(JudgingTest)
#include "judging_test.moc"
