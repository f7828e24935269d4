#include <QRegularExpression>
#include <QTreeWidget>

#include "tests/support/scribes.h"
#include "tests/support/suites.h"
#include "tests/ui/window_driver.h"
#include "ui/document/exports.h"
#include "ui/document/results.h"
#include "ui/document/studies.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

QStringList rowOf(WindowDriver& user, const QString& title) {
  const QList<QTreeWidgetItem*> found = user.find<QTreeWidget>("metrics").findItems(title, Qt::MatchExactly);
  return found.isEmpty() ? QStringList()
                         : QStringList{found[0]->text(1), found[0]->text(2), found[0]->text(3)};
}

MetricValue previewed(const WindowDriver& user, const Metric& metric) {
  return *findValue(user.document.measurements().preview().value->quality.figures, metric);
}

}  // namespace

class MetricsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theHeadlineIsTheTasksMetricAndTheUserOverrulesIt() {
    WindowDriver user;
    user.openSample();
    user.unfold("How the model is judged");
    QCOMPARE(user.label("totalHeadline"), shown(describeChange(previewed(user, kAgreement))));
    QVERIFY(
        user.label("totalLatency").contains(QRegularExpression(R"(^(as fast|\d+\.\d× (faster|slower))$)")));
    QVERIFY(rowOf(user, "Latency").at(1).endsWith("(" + user.label("totalLatency") + ")"));
    QVERIFY(user.label("remarks").contains("It loads in"));
    // Weights that are unpacked at load take what they took in the float file.
    QVERIFY(std::abs(user.label("remarks").section("weights take ", 1).section(' ', 0, 0).toDouble() /
                         user.label("totalSize").section(' ', 0, 0).toDouble() -
                     1) < 0.1);
    QCOMPARE(rowOf(user, "KL divergence").at(2), shown(describeInterval(previewed(user, kDivergence))));
    user.choose("task", "embedder");
    user.settle();
    QVERIFY(rowOf(user, "KL divergence").isEmpty());
    QCOMPARE(user.label("totalHeadline"), rowOf(user, "Embedding cosine").at(1));
    user.choose("headline", "Output SQNR");
    user.settle();
    QVERIFY(user.label("totalHeadline").endsWith(" dB"));
    user.click("Undo");
    user.click("Undo");
    user.settle();
    QVERIFY(user.label("totalHeadline").endsWith('%'));
  }

  void theUsersEvaluationRunsOnRequestAndShowsItsFailure() {
    WindowDriver user;
    user.openSample();
    user.unfold("How the model is judged");
    user.type(user.find("command"), "sh -c 'wc -c < \"$0\"' {model}");
    user.click("Run");
    user.settle();
    QCOMPARE(rowOf(user, "Your evaluation").at(1).toLongLong(), user.bytes());
    QVERIFY(user.label("totalOwn").endsWith(QString("→ %1").arg(user.bytes())));
    user.type(user.find("command"), "sh -c 'echo no such data set; exit 3' {model}");
    user.click("Run");
    user.settle();
    QVERIFY(user.notices().contains("status 3") && user.notices().contains("no such data set"));
  }

  void aFoldersExportIsHeldToTheUsersEvaluationOfTheOpenModel() {
    WindowDriver user;
    user.leaveUntimed();
    putScribes(user.scratch / "");
    user.document.open({.model = user.scratch / "pair", .data = {.samples = user.scratch / "clips"}});
    user.settle();
    user.unfold("How the model is judged");
    // The command fails for the decoder.
    user.type(user.find("command"), "sh -c '! grep -qa logits \"$0\" && echo 3' {model}");
    user.click("Run");
    user.settle();
    user.document.setGoal(goalOf(std::vector<Limit>{{&kCommand, Limit::Side::AtLeast, 4}}));
    user.document.exports().writeFolder(user.scratch / "small", Verification::Required, LayoutKind::Same);
    user.settle();
    QVERIFY2(exists(user.scratch / "small/decoder_model.onnx"), qPrintable(user.notices()));
    const GoalCheck checked = user.document.exports().lastGoal();
    QVERIFY(checked.on(kCommand)->figure && checked.on(kCommand)->figure->value == 3);
    QVERIFY2(user.notices().contains("is missed"), qPrintable(user.notices()));
  }

  void aLimitOnTranscriptsTunesTheEncoderAndItsDecoder() {
    WindowDriver user;
    user.leaveUntimed();
    putScribes(user.scratch / "");
    const std::filesystem::path decoder = user.scratch / "pair/decoder_model.onnx";
    user.document.open({.model = user.scratch / "pair",
                        .data = {.samples = user.scratch / "clips", .labels = user.scratch / "texts.tsv"}});
    user.settle();
    const Plan untuned = user.document.wholePlan().planFor(decoder);
    user.press(Qt::Key_T, Qt::ControlModifier);
    user.type(user.find("limit_wer"), "45");
    QTest::keyClick(&user.find("limit_wer"), Qt::Key_Return);
    user.activate();
    user.settle();
    QVERIFY2(user.notices().contains("Together the models have"), qPrintable(user.notices()));
    const Plan tuned = user.document.wholePlan().planFor(decoder);
    QVERIFY(tuned != untuned);
    QCOMPARE(user.document.results().nextStep().kind, NextStep::Kind::Export);

    user.click("Undo");
    QVERIFY(user.document.wholePlan().planFor(decoder) == untuned);
    user.click("Redo");
    QVERIFY(user.document.wholePlan().planFor(decoder) == tuned);
    user.document.exports().writeFolder(user.scratch / "small", Verification::Required, LayoutKind::Same);
    user.settle();
    const GoalCheck::Part* wer = user.document.results().totals().goal.on(kWer);
    QVERIFY(wer && wer->figure && wer->figure->value <= 45);
  }

  void tuneTakesALimitOnAMetric() {
    WindowDriver user;
    user.openSample();
    const int64_t before = user.bytes();
    user.press(Qt::Key_T, Qt::ControlModifier);
    user.type(user.find("limit_kl"), "0.05");
    QTest::keyClick(&user.find("limit_kl"), Qt::Key_Return);
    user.activate();
    user.settle();
    QVERIFY(previewed(user, kDivergence).value <= 0.05 && user.bytes() < before);
    QCOMPARE(user.find<QLineEdit>("goalLoss").text(), "0.05");
  }
};

QUANTSCOPE_SUITE(MetricsTest)
#include "metrics_test.moc"
