#include <QScopeGuard>

#include "core/base/python.h"
#include "core/plan/folder_plan.h"
#include "tests/support/suites.h"
#include "tests/support/test_folders.h"
#include "tests/ui/window_driver.h"
#include "ui/document/studies.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

void typeSamples(WindowDriver& user, const fs::path& path, const QString& awaited) {
  user.type(user.find<QLineEdit>("Samples"), fromPath(path));
  waitUntil([&] { return user.shows(awaited); });
}

}  // namespace

class SamplesTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void textShowsItsTokensAndOnlyItsSettings() {
    WindowDriver user;
    user.drop({putTranslator(user.scratch / "hub")});
    user.settle();
    user.click("Samples");
    QVERIFY(!user.shows("Text column") && !user.shows("Resize"));
    typeSamples(user, put(user.scratch / "a.csv", "text\ngood film\nbad\na film\nbad film\n"), "tokens");
    QCOMPARE(user.label("tokens"), "[CLS] · good · film · [SEP]");
    QVERIFY(user.label("preprocessing").contains("from tokenizer.json"));
    QVERIFY(user.shows("Text column") && user.shows("Python"));
    QVERIFY(!user.shows("Resize") && !user.shows("Sample rate"));

    user.type(user.find<QLineEdit>("Text column"), "story");
    waitUntil([&] { return user.shows("thumbnailProblem"); });
    QVERIFY(user.label("thumbnailProblem").contains("no column \"story\""));
    user.type(user.find<QLineEdit>("Text column"), "");
    user.type(user.find<QLineEdit>("Sample limit"), "2");
    user.click("OK");
    user.settle();
    QCOMPARE(user.document.workspace()->data().calibration->nameOf(1), "sample 2 (line 4 of a.csv)");
  }

  void thePythonThatWasChosenIsRemembered() {
    const Scratch folder;
    const fs::path python = pythonInterpreter();
    const auto restore = qScopeGuard([named = qgetenv("QUANTSCOPE_PYTHON")] {
      qputenv("QUANTSCOPE_PYTHON", named);
      choosePython({});
    });
    qunsetenv("QUANTSCOPE_PYTHON");
    {
      WindowDriver user(folder / "state");
      user.drop({putTranslator(folder / "hub")});
      user.settle();
      user.click("Samples");
      typeSamples(user, put(folder / "a.txt", "a good film\n"), "Python");
      user.type(user.find<QLineEdit>("Python"), fromPath(python));
      user.click("OK");
      user.settle();
      user.click("Undo");
      user.settle();
      QVERIFY(user.window.close());
    }
    choosePython({});
    const WindowDriver user(folder / "state");
    QCOMPARE(pythonInterpreter(), python);
  }

  void aRowSaysOnlyWhatItsGroupsDoNot() {
    WindowDriver user;
    Initializers weights;
    for (const char* name : {"val_1", "val_2", "val_3"}) weights[name] = randomTensor({16, 16});
    user.drop({writeModel(user.scratch / "model.onnx", R"(g (float[1, 16] a) => (float[1, 16] d) {
        ["/decoder/layers.0/fc1/MatMul"] b = MatMul(a, val_1)
        ["/decoder/layers.0/fc2/MatMul"] c = MatMul(b, val_2)
        ["/decoder/head/MatMul"] d = MatMul(c, val_3) })",
                          weights)});
    user.settle();
    QCOMPARE(user.textAt("val_2", Column::Name), "fc2");
  }

  void recordingsShowTheirWaveform() {
    WindowDriver user;
    user.drop({writeModel(user.scratch / "ear.onnx", "g (float[1, n] x) => (float[1, n] y) { y = Neg(x) }")});
    user.settle();
    user.click("Samples");
    typeSamples(user, put(user.scratch / "a.wav", wav(tone(440, 8000, 400), 8000)), "waveform");
    QVERIFY(user.shows("800 values") && !user.shows("Text column"));
    user.type(user.find<QLineEdit>("Sample rate"), "4000");
    waitUntil([&] { return user.shows("200 values"); });
  }

  void otherEvaluationSamplesKeepTheCalibration() {
    WindowDriver user;
    user.drop({putTranslator(user.scratch / "hub"), put(user.scratch / "a.txt", "good film\nbad\n")});
    user.settle();
    Studies& studies = user.document.studies();
    studies.followSensitivity();
    waitUntil([&] { return user.document.jobs().isIdle(); });
    const auto sensitivity = studies.wholeSensitivity().value;
    const SharedWorkspace before = user.document.workspace();
    user.click("Samples");
    user.type(user.find<QLineEdit>("Evaluation"), fromPath(put(user.scratch / "b.txt", "a film\n")));
    user.click("OK");
    user.settle();
    QCOMPARE(user.document.workspace()->data().evaluation->origin, "b.txt");
    QCOMPARE(&user.document.workspace()->quantizer(), &before->quantizer());
    QCOMPARE(studies.wholeSensitivity().value, sensitivity);
  }

  void aFoldersModelsShareOnePlanFileAndOneExport() {
    WindowDriver user;
    const fs::path hub = putTranslator(user.scratch / "hub", "onnx");
    user.drop({hub, put(user.scratch / "a.txt", "good film\nbad\n")});
    user.settle();
    QVERIFY(user.textAt("val_7", Column::Name).endsWith("mix"));
    user.clickCell(user.cell("val_7"));
    user.press(Qt::Key_4);

    user.choose("Model", "onnx/decoder_model_merged.onnx");
    user.settle();
    QVERIFY(user.window.isWindowModified());
    QCOMPARE(user.document.workspace()->data().evaluation->count(), 4);
    user.clickCell(user.cell("head"));
    user.press(Qt::Key_2);
    user.press(Qt::Key_S, Qt::ControlModifier);
    user.answerFileDialog(user.scratch / "plan.json");
    user.settle();
    const FolderPlan saved = loadFolderPlan(user.scratch / "plan.json");
    QCOMPARE(saved.planFor(hub / "onnx/encoder_model.onnx").layers.at({"val_7"}).format, Format::Int4);
    QCOMPARE(saved.planFor(user.document.model().path).layers.at({"head"}).format, Format::Int2);

    user.choose("Model", "onnx/encoder_model.onnx");
    user.settle();
    QCOMPARE(user.schemeOf("val_7").format, Format::Int4);
    QVERIFY(!user.window.isWindowModified());
    user.click("Export");
    user.answerFileDialog(user.scratch / "hub-quantized");
    user.settle();
    QVERIFY2(user.notices().contains("2 models"), qPrintable(user.notices()));
    QVERIFY(fs::exists(user.scratch / "hub-quantized/tokenizer.json"));
    user.click("Export");
    QCOMPARE(user.find<QLineEdit>("fileNameEdit").text(), "hub-quantized-2");
  }
};

QUANTSCOPE_SUITE(SamplesTest)
#include "samples_test.moc"
