#include <QCheckBox>
#include <QClipboard>
#include <QDir>
#include <QMessageBox>
#include <QTabWidget>
#include <QThread>

#include "core/base/atomic_file.h"
#include "core/plan/folder_plan.h"
#include "tests/support/scribes.h"
#include "tests/support/suites.h"
#include "tests/ui/window_driver.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

fs::path openCopyOfSample(WindowDriver& user, const fs::path& path) {
  fs::copy_file(sampleFile("fashion_mnist.onnx"), path);
  user.openSample(path);
  return path;
}

void setHiddenLayerTo(WindowDriver& user, Qt::Key bits) {
  user.clickCell(user.cell(kHidden));
  user.press(bits);
}

void answer(WindowDriver& user, QMessageBox::StandardButton choice) {
  for (QMessageBox* question : user.window.findChildren<QMessageBox*>()) {
    if (question->isVisible()) QTest::mouseClick(question->button(choice), Qt::LeftButton);
  }
}

QStringList copiesIn(const fs::path& stateFolder) {
  return QDir(fromPath(stateFolder / "unsaved")).entryList({"*.json"});
}

}  // namespace

class FilesTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aFailedOpenKeepsTheModelAndItsPlan() {
    WindowDriver user;
    user.openSample();
    setHiddenLayerTo(user, Qt::Key_4);
    writeFileAtomically(user.scratch / "broken.onnx", "no model at all");
    user.press(Qt::Key_O, Qt::ControlModifier);
    user.answerFileDialog(user.scratch / "broken.onnx");
    answer(user, QMessageBox::Discard);
    user.settle();
    QVERIFY(user.notices().contains("broken.onnx"));
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int4);
    QVERIFY(user.window.isWindowModified());
    user.click("Copy");
    QCOMPARE(QApplication::clipboard()->text(), user.notices());
  }

  void aModelTruncatedWhileOpenCostsNoPlan() {
    WindowDriver user;
    const fs::path path = openCopyOfSample(user, user.scratch / "model.onnx");
    setHiddenLayerTo(user, Qt::Key_4);
    user.settle();
    fs::resize_file(path, 1000);
    user.press(Qt::Key_3);
    user.settle();
    waitUntil([&] { return user.notices().contains("changed on disk"); });
    user.press(Qt::Key_F5);  // fails, since the file is still cut short
    user.settle();
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int3);

    fs::copy_file(sampleFile("fashion_mnist.onnx"), path, fs::copy_options::overwrite_existing);
    user.press(Qt::Key_F5);
    user.settle();
    QCOMPARE(user.notices(), "");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int3);
    QVERIFY(user.document.measurements().preview().isFor(user.document.sharedPlan()));
    user.click("Undo");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int4);
  }

  void badSamplesLeaveTheEarlierOnesAndTheDialogOpen() {
    WindowDriver user;
    user.openSample();
    const SharedWorkspace before = user.document.workspace();
    user.click("Samples");
    user.type(user.find<QLineEdit>("Samples"), fromPath(sampleFile("labels.npy")));
    user.click("OK");
    user.settle();
    QVERIFY(user.label("samplesMessage").contains("labels.npy"));
    QCOMPARE(user.document.workspace(), before);

    user.type(user.find<QLineEdit>("Samples"), fromPath(sampleFile("calibration.npz")));
    user.type(user.find<QLineEdit>("Evaluation"), "");
    user.type(user.find<QLineEdit>("Labels"), "");
    user.click("OK");
    user.settle();
    QCOMPARE(user.document.workspace()->data().evaluation->origin, "calibration.npz");
    QCOMPARE(user.notices(), "");
    QVERIFY(QApplication::activeModalWidget() == nullptr);
  }

  void anImageFolderShowsAThumbnail() {
    WindowDriver user;
    user.openSample();
    fs::create_directory(user.scratch / "images");
    QImage image(40, 40, QImage::Format_RGB32);
    image.fill(Qt::white);
    QVERIFY(image.save(fromPath(user.scratch / "images/one.png")));
    user.click("Samples");
    user.type(user.find<QLineEdit>("Samples"), fromPath(user.scratch / "images"));
    waitUntil([&] { return user.shows("thumbnail"); });
    const QLabel& thumbnail = user.find<QLabel>("thumbnail");
    QCOMPARE(thumbnail.pixmap().toImage().pixelColor(10, 10), QColor(Qt::white));
  }

  void droppedSamplesReplaceSyntheticInputs() {
    WindowDriver user;
    user.drop({sampleFile("fashion_mnist.onnx")});
    user.settle();
    QVERIFY(user.document.measurements().preview().value->quality.synthetic);
    user.drop({sampleFile("evaluation.npz"), sampleFile("labels.npy")});
    user.settle();
    QVERIFY(!user.document.measurements().preview().value->quality.synthetic);
    QVERIFY(user.label("totalHeadline").contains("% → "));
  }

  void choosingSamplesIsAnUndoStep() {
    WindowDriver user;
    user.openSample();
    const auto origin = [&] { return user.document.workspace()->data().calibration->origin; };
    setHiddenLayerTo(user, Qt::Key_4);
    const Plan before = user.document.plan();
    user.drop({sampleFile("calibration.npz")});
    user.settle();
    QCOMPARE(user.document.undoStack().undoText(), "Choose samples");

    user.click("Undo");
    user.click("Redo");  // before the earlier samples are back
    user.settle();
    QCOMPARE(origin(), "calibration.npz");
    user.click("Undo");
    user.settle();
    QCOMPARE(origin(), "few.npy");
    QVERIFY(user.document.plan() == before);
    user.click("Redo");
    user.settle();
    QCOMPARE(origin(), "calibration.npz");

    fs::remove(user.scratch / "few.npy");
    user.click("Undo");
    user.settle();
    QVERIFY(user.notices().contains("few.npy"));
    QCOMPARE(origin(), "calibration.npz");
    QCOMPARE(user.document.plan().data.samples, sampleFile("calibration.npz"));
  }

  void aSavedPlanComesBackAsOneUndoStep() {
    WindowDriver user;
    user.openSample();
    setHiddenLayerTo(user, Qt::Key_4);
    user.press(Qt::Key_S, Qt::ControlModifier);
    user.answerFileDialog(user.scratch / "plan.json");
    user.settle();
    QVERIFY(!user.window.isWindowModified());
    setHiddenLayerTo(user, Qt::Key_2);
    user.drop({user.scratch / "plan.json"});
    user.settle();
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int4);
    QVERIFY(!user.window.isWindowModified());
    user.click("Undo");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int2);
  }

  void samplesDroppedWithAPlanKeepItsImageSettings_data() {
    QTest::addColumn<bool>("withModel");
    QTest::newRow("with the model") << true;
    QTest::newRow("onto the open model") << false;
  }

  void samplesDroppedWithAPlanKeepItsImageSettings() {
    QFETCH(bool, withModel);
    WindowDriver user;
    Plan plan;
    plan.data.samples = sampleFile("evaluation.npz");
    plan.data.images.mean = {0.5F};
    saveFolderPlan({plan}, user.scratch / "plan.json");
    std::vector<fs::path> dropped{user.scratch / "plan.json", sampleFile("calibration.npz")};
    if (withModel) {
      dropped.push_back(sampleFile("fashion_mnist.onnx"));
    } else {
      user.openSample();
    }
    user.drop(dropped);
    user.settle();
    QCOMPARE(user.document.plan().data.samples, sampleFile("calibration.npz"));
    QVERIFY(user.document.plan().data.images == plan.data.images);
  }

  void undoingAnOpenedPlanRestoresEveryModelOfAFolder() {
    WindowDriver user;
    user.leaveUntimed();
    putScribes(user.scratch / "");
    user.drop({user.scratch / "pair"});
    user.settle();
    const fs::path first = user.document.model().path;
    const auto formatOfFirst = [&] {
      const auto model = readModel(first);
      return user.document.wholePlan().planFor(first).schemeOf(model->layers.front()).format;
    };
    user.clickCell(user.cell(user.document.model().layers.front().id.name));
    user.press(Qt::Key_3);
    user.document.moveTo(user.document.folder()->models.back());
    user.settle();
    QVERIFY(user.document.model().path != first);

    saveFolderPlan({{.defaults = {.format = Format::Int5}}}, user.scratch / "plan.json");
    user.drop({user.scratch / "plan.json"});
    user.settle();
    QCOMPARE(formatOfFirst(), Format::Int5);
    QVERIFY(!user.document.isModified());
    user.click("Undo");
    QCOMPARE(formatOfFirst(), Format::Int3);
    QCOMPARE(user.document.plan().defaults.format, Format::Int8);
    QVERIFY(user.document.isModified());
    user.click("Redo");
    QCOMPARE(formatOfFirst(), Format::Int5);
  }

  void aNodesActivationsAreShownAndKeptUntilTheModelLacksIt() {
    WindowDriver user;
    const auto writeWith = [&](const std::string& node) {
      return writeModel(
          user.scratch / "model.onnx",
          "g (float[1,16] x) => (float[1,16] y) { t = MatMul(x, w) [" + node + "] y = Add(t, x) }",
          {{"w", randomTensor({16, 16})}});
    };
    Plan plan;
    plan.nodes["join"] = Activations::Float;
    saveFolderPlan({plan}, user.scratch / "plan.json");
    user.drop({writeWith("join"), user.scratch / "plan.json"});
    user.settle();
    user.choose("Target", "server");
    user.press(Qt::Key_S, Qt::ControlModifier);
    user.settle();
    QCOMPARE(loadFolderPlan(user.scratch / "plan.json").common.target, "server");
    QVERIFY(loadFolderPlan(user.scratch / "plan.json").common.nodes == plan.nodes);

    QVERIFY(user.label("nodes").contains("join (float)"));
    user.click("Reset nodes");
    QVERIFY(user.document.plan().nodes.empty());
    user.click("Undo");
    user.press(Qt::Key_F5);
    user.settle();
    QVERIFY(user.document.plan().nodes == plan.nodes);

    writeWith("renamed");
    user.press(Qt::Key_F5);
    user.settle();
    QVERIFY(user.notices().contains("1 node"));
    QVERIFY(user.document.plan().nodes.empty());
  }

  void closingAsksAboutAnUnsavedPlan() {
    WindowDriver user;
    user.openSample();
    setHiddenLayerTo(user, Qt::Key_4);
    user.window.close();
    answer(user, QMessageBox::Cancel);
    QVERIFY(user.window.isVisible());
    user.window.close();
    answer(user, QMessageBox::Save);
    user.answerFileDialog(user.scratch / "plan.json");
    waitUntil([&] { return !user.window.isVisible(); });
    QCOMPARE(loadFolderPlan(user.scratch / "plan.json").common.layers.at({kHidden}).format, Format::Int4);
  }

  void reportsAreWrittenAndTheModelNeverOverwritten() {
    WindowDriver user;
    const fs::path path = openCopyOfSample(user, user.scratch / "model.onnx");
    user.press(Qt::Key_P, Qt::ControlModifier);
    user.answerFileDialog(user.scratch / "report.pdf");
    user.settle();
    QVERIFY(readFile(user.scratch / "report.pdf").starts_with("%PDF"));
    user.press(Qt::Key_P, Qt::ControlModifier | Qt::ShiftModifier);
    user.answerFileDialog(user.scratch / "report.csv");
    user.settle();
    const QStringList lines =
        QString::fromStdString(readFile(user.scratch / "report.csv")).trimmed().split('\n');
    QCOMPARE(lines.size(), 1 + 14);  // the short form
    QCOMPARE(lines.filter(QString(kHidden) + ",Gemm,92160,int8,").size(), 1);
    double shares = 0;
    for (const QString& line : lines.mid(1)) shares += line.section(',', 9, 9).toDouble();
    QVERIFY(std::abs(shares - 100) < 0.1);  // of the error

    user.document.savePlan(path);
    user.settle();
    QVERIFY(user.notices().contains("never overwritten"));
    QVERIFY(readFile(path) == readFile(sampleFile("fashion_mnist.onnx")));
  }

  void anUnsavedPlanSurvivesACrashAndNotACleanEnd() {
    const Scratch folder;
    {
      WindowDriver user(folder / "live");
      fs::copy_file(sampleFile("fashion_mnist.onnx"), folder / "model.onnx");
      user.drop({folder / "model.onnx", sampleFile("calibration.npz")});
      user.settle();
      setHiddenLayerTo(user, Qt::Key_4);
      waitUntil([&] { return !copiesIn(folder / "live").isEmpty(); });
      QCOMPARE(WindowDriver(folder / "live").notices(), "");  // its session is alive
      // What a crash leaves is the copy without a living owner.
      const fs::path copy = toPath(copiesIn(folder / "live").front());
      fs::create_directories(folder / "crashed/unsaved");
      fs::copy_file(folder / "live/unsaved" / copy, folder / "crashed/unsaved" / copy);
    }
    QVERIFY(copiesIn(folder / "live").isEmpty());

    WindowDriver user(folder / "crashed");
    QVERIFY(user.notices().contains("model.onnx"));
    user.click("Restore");
    user.settle();
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int4);
    QCOMPARE(user.document.plan().data.samples, sampleFile("calibration.npz"));
    QVERIFY(user.window.isWindowModified());
  }

  void theLayoutAndRecentFilesAreRemembered() {
    const Scratch folder;
    {
      WindowDriver user(folder / "state");
      openCopyOfSample(user, folder / "a&b.onnx");
      user.click("Groups");
      user.unfold("About the model");
      user.window.close();
    }
    WindowDriver user(folder / "state");
    const auto buttons = user.window.findChildren<QAbstractButton*>();
    const auto recent = std::ranges::find_if(
        buttons, [](const QAbstractButton* each) { return each->text().endsWith("a&&b.onnx"); });
    QVERIFY(recent != buttons.end());
    QTest::mouseClick(*recent, Qt::LeftButton);
    user.settle();
    QVERIFY(!user.find<QCheckBox>("Groups").isChecked());
    QCOMPARE(user.rows().rowCount(), 14);
    QVERIFY(user.shows("Producer"));
  }

  void cancelLeavesFiguresStaleUntilResume() {
    WindowDriver user;
    user.openSample();
    Jobs& jobs = user.document.jobs();
    setHiddenLayerTo(user, Qt::Key_4);
    // In place of the measurement, which may end before the key is pressed.
    jobs.start(JobKind::Measure, "Measuring", [](const Job& job) {
      for (;; QThread::msleep(1)) job.progress.throwIfStopped();
    });
    user.press(Qt::Key_Period, Qt::ControlModifier);
    user.settle();
    QCOMPARE(user.notices(), "");  // an outcome, and no error
    QVERIFY(!user.document.measurements().layerOutputs().isFor(user.document.sharedPlan()));
    waitUntil([&] { return user.shows("Resume"); });
    user.click("Resume");
    user.settle();
    QVERIFY(user.document.measurements().layerOutputs().isFor(user.document.sharedPlan()));
  }

  void closingMidJobLeavesNoHalfWrittenFile() {
    const Scratch folder;
    for (const int delayMs : {0, 10, 100}) {
      {
        WindowDriver user;
        user.click("Try the sample");
        waitUntil([&] { return user.document.isOpen(); });
        user.click("Export");
        user.answerFileDialog(folder / "out.onnx");
        QTest::qWait(delayMs);
        if (!user.window.close()) user.click("Stop It and Close");
        waitUntil([&] { return !user.window.isVisible(); });
      }
      if (fs::exists(folder / "out.onnx")) QCOMPARE(readModel(folder / "out.onnx")->outputs.size(), 1);
      fs::remove(folder / "out.onnx");
      QVERIFY(fs::is_empty(folder / ""));
    }
  }
};

QUANTSCOPE_SUITE(FilesTest)
#include "files_test.moc"
