
#include "core/base/atomic_file.h"
#include "tests/support/suites.h"
#include "tests/support/test_folders.h"
#include "tests/ui/window_driver.h"
#include "ui/document/exports.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Its loop never ends, and so neither does a verification.
std::filesystem::path writeEndlessModel(const std::filesystem::path& path) {
  return writeModel(path, R"(g (float[1,32] x) => (float[1,32] y) <bool always = {1}> {
      start = MatMul(x, w)
      y = Loop("", always, start) <body = b (int64 i, bool go, float[1,32] s) => (bool again, float[1,32] next) {
        again = Identity(go)  next = Neg(s) }> })",
                    {{"w", randomTensor({32, 32})}});
}

}  // namespace

class WindowExportTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void initTestCase() { keepSettingsApart(); }

  void aReportNeverReplacesTheOpenSamples() {
    const Scratch folder;
    const std::string samples = "1,2\n3,4\n";
    writeFileAtomically(folder / "samples.csv", samples);
    WindowDriver user;
    user.drop({writeModel(folder / "m.onnx", "g (float[1,2] x) => (float[1,64] y) { y = MatMul(x, w) }",
                          {{"w", randomTensor({2, 64})}}),
               folder / "samples.csv"});
    user.settle();
    user.document.exports().writeReport(folder / "samples.csv");
    waitUntil([&] { return user.notices().contains("never overwritten"); });
    QCOMPARE(readFile(folder / "samples.csv"), samples);
  }

  void aBrowsersExportAsksWhatWillLoadIt() {
    WindowDriver user;
    put(user.scratch / "hub/config.json", R"({"model_type": "tiny"})");
    user.drop({writeModel(user.scratch / "hub/model.onnx",
                          "g (float[1,32] x) => (float[1,32] y) { y = MatMul(x, w) }",
                          {{"w", randomTensor({32, 32})}})});
    user.settle();
    user.choose("Target", "web");
    user.click("Export");
    user.click("transformers.js");
    user.settle();
    QCOMPARE(user.find<QLineEdit>("fileNameEdit").text(), "hub-transformers-js");
    user.answerFileDialog(user.scratch / "site");
    user.settle();
    QVERIFY2(exists(user.scratch / "site/config.json") && !is_empty(user.scratch / "site/onnx"),
             qPrintable(user.notices()));
  }

  void closingDuringAnExportAsksFirst() {
    const Scratch folder;
    WindowDriver user;
    user.drop({writeEndlessModel(folder / "m.onnx")});
    waitUntil([&] { return user.document.isOpen(); });
    user.document.exports().writeModel(folder / "q.onnx", Verification::Required);
    QVERIFY(!user.window.close());
    user.click("Cancel");
    QVERIFY(user.window.isVisible() && user.document.exports().isWriting());
    QVERIFY(!user.window.close());
    user.click("Stop It and Close");
    waitUntil([&] { return !user.window.isVisible(); });
    QVERIFY(!exists(folder / "q.onnx"));
  }

  void aWindowThatWaitsForItsExportClosesAfterIt() {
    const Scratch folder;
    WindowDriver user;
    user.openSample();
    user.document.exports().writeModel(folder / "q.onnx", Verification::Required);
    QVERIFY(!user.window.close());
    waitUntil([&] { return !user.window.isVisible(); });
    QVERIFY(user.document.exports().last().value->passed() && exists(folder / "q.onnx"));
  }

  void cancellingOrSkippingTheVerificationKeepsTheExport() {
    const Scratch folder;
    WindowDriver user;
    user.drop({writeEndlessModel(folder / "m.onnx")});
    waitUntil([&] { return user.document.isOpen(); });
    user.press(Qt::Key_E, Qt::ControlModifier | Qt::ShiftModifier);
    user.answerFileDialog(folder / "skipped.onnx");
    waitUntil([&] { return user.notices().contains("turned off") && !user.document.exports().isWriting(); });
    user.press(Qt::Key_E, Qt::ControlModifier);
    user.answerFileDialog(folder / "cancelled.onnx");
    waitUntil([&] {
      return user.document.jobs().activity()->stage.starts_with("Checking the file") ||
             user.document.jobs().activity()->stage.starts_with("Loading the model");
    });
    user.document.jobs().cancelAll();
    waitUntil([&] { return user.notices().contains("unverified. Verification was cancelled"); });
    QVERIFY(!readFile(folder / "cancelled.onnx").empty());
    QCOMPARE(readFile(folder / "cancelled.onnx"), readFile(folder / "skipped.onnx"));
  }
};

QUANTSCOPE_SUITE(WindowExportTest)
#include "export_test.moc"
