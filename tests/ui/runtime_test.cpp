#include "core/runtime/runtime.h"

#include <QCheckBox>

#include "tests/support/suites.h"
#include "tests/support/test_runtimes.h"
#include "tests/ui/window_driver.h"

using namespace quantscope;
using namespace quantscope::test;

class WindowRuntimeTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void initTestCase() { keepSettingsApart(); }
  void cleanup() { Runtime({}).makeCurrent(); }

  void aChosenRuntimeMeasuresAnewAndIsRemembered() {
    const Scratch state;
    const RuntimeInfo oldest = Runtime({oldestRuntime()}).info();
    {
      WindowDriver user(state / "state");
      user.openSample();
      const double before = user.sqnrDb();
      const SharedWorkspace former = user.document.workspace();
      user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
      user.type(user.find<QLineEdit>("ONNX Runtime"), fromPath(oldestRuntime()));
      user.click("OK");
      waitUntil([&] { return !user.shows("finding"); });
      user.settle();
      QCOMPARE(Runtime::current().info(), oldest);
      QVERIFY(user.document.workspace() != former);
      QVERIFY(std::abs(user.sqnrDb() - before) < 0.5);
      QVERIFY(user.find<QLabel>("measured on").toolTip().contains(QString::fromStdString(oldest.version)));
    }
    Runtime({}).makeCurrent();
    WindowDriver again(state / "state");
    again.settle();
    QCOMPARE(Runtime::current().info(), oldest);
  }

  void theDialogListsProvidersAndRefusesAMissingOne() {
    WindowDriver user;
    user.press(Qt::Key_R, Qt::ControlModifier | Qt::ShiftModifier);
    user.type(user.find<QLineEdit>("ONNX Runtime"), fromPath(runtimesEnvironment()));
    auto& providers = user.find<QComboBox>("Provider");
    user.type(*providers.lineEdit(), "cuda");
    waitUntil([&] { return providers.findText("qnn") >= 0; });
    user.click("OK");
    waitUntil([&] { return user.label("finding").contains("no provider \"cuda\""); });
    QVERIFY(Runtime::currentChoice() == RuntimeChoice());
  }

  void theDefaultsSayWhoATargetIsForAndOfferPlainDequantize() {
    WindowDriver user;
    user.openSample();
    user.unfold("More settings");
    user.choose("Target", "webgpu");
    user.settle();
    QVERIFY(user.label("target").contains("For ONNX Runtime Web on a GPU"));
    const int64_t unpacked = user.bytes();
    QTest::keyClick(&user.find<QCheckBox>("Plain DequantizeLinear for every weight"), Qt::Key_Space);
    user.settle();
    QVERIFY(user.document.plan().plainDequantize);
    QVERIFY(user.bytes() < unpacked);
    user.document.undoStack().undo();
    QVERIFY(!user.document.plan().plainDequantize);
  }
};

QUANTSCOPE_SUITE(WindowRuntimeTest)
#include "runtime_test.moc"
