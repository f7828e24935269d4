#include <QAbstractItemModelTester>
#include <QClipboard>
#include <QHeaderView>
#include <QMenu>
#include <QTextDocumentFragment>
#include <QTreeWidget>

#include "core/base/units.h"
#include "core/export/compare_models.h"
#include "core/export/verdict.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/ui/window_driver.h"
#include "ui/document/focus.h"
#include "ui/document/predictions.h"
#include "ui/document/reviews.h"
#include "ui/document/studies.h"
#include "ui/plots/plot.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr int64_t kHiddenWeights = 160 * 576;

Plot& plotNamed(WindowDriver& user, const QString& name) {
  return dynamic_cast<Plot&>(user.find(name));
}

void clickPoint(Plot& plot, ChartPoint point) {
  QTest::mouseClick(plot.canvas(), Qt::LeftButton, {}, plot.positionOf(point));
}

void clickHeading(WindowDriver& user, Column column) {
  QHeaderView& header = *user.tree().header();
  const auto section = static_cast<int>(column);
  QTest::mouseClick(header.viewport(), Qt::LeftButton, {},
                    {header.sectionViewportPosition(section) + header.sectionSize(section) / 2, 5});
}

}  // namespace

class EditingTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aBranchThatNoSampleTakesIsNotCalledExact() {
    const auto model = makeModel(R"(m (float[1,32] x) => (float[1,32] y) <float huge = {1e9}> {
        most = ReduceMax<keepdims = 0>(x)  never = Greater(most, huge)
        y = If(never) <then_branch = t () => (float[1,32] a) { a = MatMul(x, idle) },
                       else_branch = e () => (float[1,32] b) { b = MatMul(x, busy) }> })",
                                 {{"idle", randomTensor({32, 32}, 1)}, {"busy", randomTensor({32, 32}, 2)}});
    WindowDriver user;
    user.drop({model->path});
    user.settle();
    const auto textOf = [&](const std::string& name) {
      return cellOf(user.document, Column::LayerError, std::array{layerIndex(*model, name)}).text;
    };
    QCOMPARE(textOf("idle"), "not run");
    QVERIFY(textOf("busy").endsWith("dB"));
  }

  void fourBitsMoveTheTotalsAndTheExportHasThePreviewedError() {
    WindowDriver user;
    user.click("Try the sample");
    user.settle();
    const int64_t bytesAt8 = user.bytes();
    const double sqnrAt8 = user.sqnrDb();
    const QString sizeAt8 = user.label("totalSize");
    const auto divergence = [&] { return user.label("totalHeadlineFootnote").section(' ', -1); };
    const QString errorAt8 = divergence();

    user.clickCell(user.cell(kHidden));
    user.press(Qt::Key_4);
    user.settle();
    QCOMPARE(user.textAt(kHidden, Column::Bits), "int4");
    QVERIFY(std::abs(bytesAt8 - user.bytes() - kHiddenWeights / 2) < 2000);  // half a byte a weight
    QVERIFY(user.sqnrDb() < sqnrAt8 - 1);
    const QString sizeAt4 = user.label("totalSize");
    const QString errorAt4 = divergence();
    QVERIFY(sizeAt4 != sizeAt8 && errorAt4 != errorAt8);
    QVERIFY(user.window.isWindowModified());

    user.press(Qt::Key_Z, Qt::ControlModifier);
    user.settle();
    QCOMPARE(user.label("totalSize"), sizeAt8);
    QCOMPARE(divergence(), errorAt8);
    QVERIFY(!user.window.isWindowModified());

    user.click("Redo");
    user.settle();
    QCOMPARE(user.label("totalSize"), sizeAt4);
    QCOMPARE(divergence(), errorAt4);

    user.click("Export");
    user.answerFileDialog(user.scratch / "small.onnx");
    user.settle();
    const Verdict verdict =
        compareModels(*user.document.workspace(), *readModel(user.scratch / "small.onnx"));
    QVERIFY(std::abs(verdict.unoptimized->sqnrDb() - user.sqnrDb()) < 0.05);
    QVERIFY(std::abs(verdict.bytes - user.bytes()) <= verdict.bytes / 100);
    QVERIFY(user.label("verdict").contains(shown(formatBytes(verdict.bytes))));
  }

  void theTreeIsASoundItemModel() {
    WindowDriver user;
    user.click("Try the sample");
    waitUntil([&] { return user.document.isOpen(); });
    const QAbstractItemModelTester tester(&user.rows(),
                                          QAbstractItemModelTester::FailureReportingMode::QtTest);
    user.settle();
    QCOMPARE(user.rows().rowAt({}).layers.size(), 14);
    user.click("otherTensors");
    QCOMPARE(user.rows().rowAt({}).layers.size(), user.document.model().layers.size());
    QVERIFY(!user.textAt("stem.bias", Column::Suggested).isEmpty());  // the reason why it is kept
    clickHeading(user, Column::Size);
    user.click("Groups");
    user.type(user.find("filter"), "nothing is called this");
    QCOMPARE(user.rows().rowCount(), 0);
  }

  void theFilterTakesNamesOperatorsAndPatterns() {
    WindowDriver user;
    user.openSample();
    for (const auto& [filter, count] :
         {std::pair{"STAGE2", 3U}, {"gemm", 2U}, {"stage[12]\\.conv", 4U}, {"(", 0U}}) {
      user.type(user.find("filter"), filter);
      QCOMPARE(user.rows().rowAt({}).layers.size(), count);
    }
  }

  void allMatchesAreEditedInOneStep() {
    WindowDriver user;
    user.openSample();
    user.press(Qt::Key_F, Qt::ControlModifier);
    user.type(*QApplication::focusWidget(), "conv2");
    QVERIFY(!user.document.isModified());  // the 2 went to the filter
    user.press(Qt::Key_Return);
    user.press(Qt::Key_3);
    QCOMPARE(user.document.undoStack().count(), 1);
    QCOMPARE(user.document.undoStack().undoText(), "Set 3 layers to 3 bits");
    QCOMPARE(user.schemeOf("stage3.conv2.weight").format, Format::Int3);
    QCOMPARE(user.schemeOf("stage3.conv1.weight").format, Format::Int8);
  }

  void aGroupIsEditedWithoutLosingWhatItsLayersDifferIn() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell("stage3.conv1.weight"));
    user.click("bits4");
    const QModelIndex group = user.cell("stage3.conv1.weight").parent();
    QCOMPARE(group.siblingAtColumn(static_cast<int>(Column::Bits)).data().toString(), "mixed");
    user.clickCell(group);
    QCOMPARE(user.label("inspected"), "3 layers");
    user.choose("Scales", "block:32");
    QCOMPARE(describe(user.schemeOf("stage3.conv1.weight")), "int4 block:32");
    QCOMPARE(describe(user.schemeOf("stage3.shortcut.weight")), "int8 block:32");
    QCOMPARE(describe(user.schemeOf("stage2.conv1.weight")), "int8");
  }

  void formatsAreChosenInTheRowAndInTheTable() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell(kHidden, Column::Bits));
    auto* menu = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    QVERIFY(menu);
    QTest::mouseClick(menu, Qt::LeftButton, {}, menu->actionGeometry(menu->actions().back()).center());
    QCOMPARE(user.schemeOf(kHidden).format, Format::Binary);  // the narrowest comes last

    user.unfold("Every format");
    auto& table = user.find<QTreeWidget>("formats");
    QCOMPARE(table.topLevelItemCount(), formatTable().size());
    QTreeWidgetItem* row = table.findItems("nf4", Qt::MatchExactly).front();
    table.scrollToItem(row);
    QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, table.visualItemRect(row).center());
    QCOMPARE(user.schemeOf(kHidden).format, Format::Nf4);
  }

  void rowsStayInPlaceWhenTheirFiguresChange() {
    WindowDriver user;
    user.openSample();
    user.click("Groups");
    clickHeading(user, Column::Size);
    QCOMPARE(user.cell(kHidden).row(), 13);  // the largest
    user.clickCell(user.cell(kHidden));
    user.press(Qt::Key_1);
    QVERIFY(user.rows().cellAt(user.cell(kHidden, Column::Size)).stale);
    QVERIFY(!user.rows().cellAt(user.cell("stem.weight", Column::Size)).stale);
    user.settle();
    QVERIFY(!user.rows().cellAt(user.cell(kHidden, Column::Size)).stale);
    QCOMPARE(user.cell(kHidden).row(), 13);
  }

  void suggestionsPassOverPinnedLayers() {
    WindowDriver user;
    user.openSample();
    user.press(Qt::Key_A, Qt::ControlModifier);
    user.press(Qt::Key_1);
    user.clickCell(user.cell(kHidden, Column::Pin));
    user.click("Apply suggestions");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Binary);
    QCOMPARE(user.textAt("stem.weight", Column::Bits), user.textAt("stem.weight", Column::Suggested));
    QVERIFY(user.schemeOf("stem.weight").format != Format::Binary);
  }

  void aNewTargetReachesLayersWithSettingsOfTheirOwn() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell(kHidden));
    user.press(Qt::Key_4);
    user.choose("Target", "server");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Int4);
    QCOMPARE(user.schemeOf(kHidden).activations, Activations::UInt8);
    user.choose("Plot", "Inputs");
    user.settle();
    QCOMPARE(user.textAt(kHidden, Column::Activations), "uint8");
    for (const Column column :
         {Column::Values, Column::Outliers, Column::Sparsity, Column::Suggested, Column::Activations})
      QVERIFY(!user.tree().isColumnHidden(static_cast<int>(column)));
    QCOMPARE(plotNamed(user, "layerPlot").chart().marks.size(), 2);
    QVERIFY(user.document.measurements().shares().value->has_value());
  }

  void namesStayTextOnScreenAndOnTheClipboard() {
    WindowDriver user;
    const std::string name = "=1+<b>a&b</b>";
    user.drop({writeModel(user.scratch / "[*]<i>.onnx",
                          "g (float[1,16] x) => (float[1,16] y) { y = MatMul(x, \"" + name + "\") }",
                          {{name, randomTensor({16, 16})}})});
    user.settle();
    user.clickCell(user.cell(name));
    QCOMPARE(user.label("inspected"), shown(name));
    QCOMPARE(user.find<QLabel>("inspected").textFormat(), Qt::PlainText);
    const QString tooltip = user.cell(name).data(Qt::ToolTipRole).toString();
    QVERIFY(QTextDocumentFragment::fromHtml(tooltip).toPlainText().startsWith(shown(name)));

    user.press(Qt::Key_4);
    const auto actions = user.window.findChildren<QAction*>();
    QVERIFY(
        std::ranges::any_of(actions, [](const QAction* action) { return action->text().contains("a&&b"); }));

    user.settle();
    user.press(Qt::Key_C, Qt::ControlModifier);
    const QStringList lines = QApplication::clipboard()->text().split('\n');
    const QStringList headings = lines[0].split('\t');
    const QStringList cells = lines[1].split('\t');
    QCOMPARE(cells.size(), headings.size());
    QCOMPARE(cells[0], "'" + shown(name));
    QCOMPARE(cells[headings.indexOf("Params")], "256");
  }

  void plotsShowClipLinesAndCopyAsImages() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell("stem.weight"));
    user.settle();
    Plot& plot = plotNamed(user, "layerPlot");
    QCOMPARE(plot.chart().marks.size(), 2);
    plot.canvas()->setFocus();
    user.press(Qt::Key_C, Qt::ControlModifier);
    QCOMPARE(QApplication::clipboard()->image().size(), plot.size() * 2);
    user.choose("Plot", "Channels");
    user.settle();
    QCOMPARE(plot.chart().series.front().x.size(), 16);  // the stem's
  }

  void oneTallBarShowsAmongThousands() {
    Chart chart;
    chart.series = {{{}, Series::Look::Bars, Ink::Error}};
    for (int bar = 0; bar < 20'000; ++bar) chart.series[0].add(bar, bar == 7'000 ? 10 : 1);
    Plot plot;
    plot.resize(400, 200);
    plot.setChart(std::move(chart));
    plot.show();
    waitUntil([&] {
      const QPoint top = plot.positionOf({0, 7'000});
      const QImage image = plot.canvas()->grab(QRect(top + QPoint(-2, 10), QSize(5, 1))).toImage();
      for (int x = 0; x < image.width(); ++x) {
        if (image.pixelColor(x, 0).rgb() == colourOf(Ink::Error, plot.palette()).rgb()) return true;
      }
      return false;
    });
  }

  void aZoomedPlotKeepsItsSpanAndFitsTallerBars() {
    const auto barsUpTo = [](double height) {
      Chart chart;
      chart.series = {{{}, Series::Look::Bars}};
      for (int bar = 0; bar <= 100; ++bar) chart.series[0].add(bar, bar == 50 ? height : 1);
      return chart;
    };
    Plot plot;
    plot.resize(400, 200);
    plot.setChart(barsUpTo(2));
    plot.show();
    QVERIFY(QTest::qWaitForWindowExposed(&plot));
    const QPointF middle = plot.canvas()->rect().center();
    QWheelEvent wheel(middle, middle, {}, {0, 1200}, Qt::NoButton, {}, Qt::NoScrollPhase, false);
    QApplication::sendEvent(plot.canvas(), &wheel);

    plot.setChart(barsUpTo(8));
    QVERIFY(plot.positionOf({0, 0}).x() < 0);
    QVERIFY(plot.canvas()->rect().contains(plot.positionOf({0, 50})));
  }

  void aClickOnASensitivityBarSelectsItsLayer() {
    WindowDriver user;
    user.openSample();
    waitUntil([&] { return user.document.jobs().isIdle(); });
    user.settle();
    QVERIFY(user.textAt(kHidden, Column::Sensitivity).startsWith("≈"));
    user.showTab("Sensitivity");
    user.click("measureSensitivity");
    waitUntil([&] { return user.document.jobs().isIdle(); });
    user.settle();
    QCOMPARE(user.document.studies().sensitivities().size(), 14);
    QVERIFY(user.document.reviews()
                .suggestionFor(layerIndex(user.document.model(), kHidden))
                ->reason.starts_with("At the defaults, the gradients"));
    QVERIFY(!user.textAt(kHidden, Column::Sensitivity).startsWith("≈"));
    Plot& plot = plotNamed(user, "sensitivityPlot");
    clickPoint(plot, {0, plot.chart().series[0].x.size() - 2});
    user.settle();
    QCOMPARE(user.label("inspected"), kHidden);  // the last but one
  }

  void anEditIsPredictedUntilItIsMeasured() {
    WindowDriver user;
    user.openSample();
    waitUntil([&] { return user.document.jobs().isIdle(); });
    user.clickCell(user.cell(kHidden));
    user.document.jobs().provide(JobKind::Measure, [] {});  // so that the prediction stays on show
    const double before = user.document.measurements().preview().value->quality.steady.value;
    user.press(Qt::Key_3);
    waitUntil(
        [&] { return user.label("totalHeadline").startsWith("≈") && user.label("totalSize").contains("≈"); });
    QVERIFY(user.document.predictions().forecast()->steady.value > 2 * before);
    waitUntil([&] { return user.label("totalLatency").startsWith("≈"); });
  }

  void aRemedyRemovesItsAdvice() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell(kHidden));
    user.press(Qt::Key_3);
    user.choose("Target", "More targets…");
    user.settle();
    user.find<QComboBox>("Target").hidePopup();
    user.choose("Target", "npu");  // which has no 3-bit weights
    user.showTab("Advice");
    const int steps = user.document.undoStack().count();
    user.click("fix:unsupported-scheme");
    user.settle();
    QCOMPARE(user.document.undoStack().count(), steps + 1);
    QVERIFY(user.window.findChild<QWidget*>("fix:unsupported-scheme") == nullptr);
  }

  void tuneMeetsItsBudgetAndAFrontierPointIsOneUndoStep() {
    WindowDriver user;
    user.openSample();
    user.setGoal("goalSize", "150 kB");
    user.click("Tune");
    user.settle();
    QVERIFY(user.bytes() <= 150'000);
    QCOMPARE(user.document.undoStack().undoText(), "Tune");
    const Plan tuned = user.document.plan();

    QVERIFY(user.notices().startsWith("Reached"));
    user.showTab("Plans");
    Plot& plot = plotNamed(user, "frontierPlot");
    // The search's own figures are from other samples.
    QVERIFY(std::ranges::find(plot.chart().series, "Searched", &Series::name)->x.empty());
    const std::vector<Series>& all = plot.chart().series;
    const auto uniform = std::ranges::find(all, "Uniform", &Series::name);
    const auto half = std::ranges::find(uniform->labels, "fp16");
    QVERIFY(half != uniform->labels.end());
    clickPoint(plot, {static_cast<size_t>(uniform - all.begin()),
                      static_cast<size_t>(half - uniform->labels.begin())});
    user.click("Apply");
    QCOMPARE(user.schemeOf(kHidden).format, Format::Fp16);
    QVERIFY(!user.notices().contains("Reached"));
    user.click("Undo");
    QVERIFY(user.document.plan() == tuned);
  }

  void aUniformPlanSaysWhatItGivesUp() {
    WindowDriver user;
    user.openSample();
    user.clickCell(user.cell(kHidden, Column::Pin));
    user.showTab("Plans");
    waitUntil([&] { return !user.document.studies().uniformPlans().empty(); });
    user.document.studies().apply(*user.document.studies().uniformPlans().front());
    QVERIFY(user.notices().contains("gave up pins"));
  }

  void aCancelledSearchKeepsItsBestPlan() {
    WindowDriver user;
    user.openSample();
    const auto searched = [](const SharedPoint& point) {
      return point->origin == FrontierPoint::Origin::Searched && point->measured;
    };
    connect(&user.document.studies(), &Studies::frontierChanged, this, [&] {
      const bool found = std::ranges::any_of(user.document.studies().searchedPlans(), searched);
      if (found && !user.document.isModified()) user.document.jobs().cancelAll();
    });
    user.document.studies().tune(test::maxSize(130'000));
    user.settle();
    QCOMPARE(user.document.undoStack().undoText(), "Tune");
    QVERIFY(user.document.measurements().estimate().isFor(user.document.sharedPlan()));
  }
};

QUANTSCOPE_SUITE(EditingTest)
#include "editing_test.moc"
