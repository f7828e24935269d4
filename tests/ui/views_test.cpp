#include <QCheckBox>
#include <QTextBrowser>
#include <QTreeWidget>

#include "core/base/units.h"
#include "tests/support/plain_runs.h"
#include "tests/support/suites.h"
#include "tests/ui/window_driver.h"
#include "ui/document/diagnoses.h"
#include "ui/document/exports.h"
#include "ui/document/focus.h"
#include "ui/document/outliers.h"
#include "ui/graph/graph_canvas.h"
#include "ui/plots/plot.h"
#include "ui/views/heat_map.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

using Member = GraphOutline::Member;

// The window on the small classifier, with its first layer at 2 bits.
struct User : WindowDriver {
  User() {
    drop({writeTwoBlocks(scratch / "m.onnx"), writeRows(scratch / "rows.npy", *samples)});
    settle();
    setBits("block.0.up", Qt::Key_2);
  }

  void setBits(const std::string& layer, Qt::Key key) {
    clickCell(cell(layer));
    press(key);
    settle();
  }

  PlainRuns runsOfTheExport() {
    document.exports().writeModel(scratch / "q.onnx");
    settle();
    return {scratch / "m.onnx", scratch / "q.onnx", *samples};
  }

  template <class Widget>
  Widget& view(const QString& name) {
    return dynamic_cast<Widget&>(find(name));
  }

  size_t layer(const std::string& name) const { return layerIndex(document.model(), name); }

  QStringList column(const QString& table, int place) {
    const QAbstractItemModel& cells = *find<QTreeView>(table).model();
    QStringList texts;
    for (int row = 0; row < cells.rowCount(); ++row) texts << cells.index(row, place).data().toString();
    return texts;
  }

  void clickRow(const QString& table, int row) {
    auto& rows = find<QTreeView>(table);
    QTest::mouseClick(rows.viewport(), Qt::LeftButton, {},
                      rows.visualRect(rows.model()->index(row, 0)).center());
    settle();
  }

  std::shared_ptr<ListedSamples> samples = randomSamples({1, 32}, 8);
};

const Series& seriesOf(const Plot& plot, std::string_view name) {
  return plot.chart().series.at(std::ranges::find(plot.chart().series, name, &Series::name) -
                                plot.chart().series.begin());
}

bool near(double decibels, double expected) {
  return std::abs(decibels - expected) < 0.01;
}

Member memberOf(const GraphOutline& outline, const std::string& name) {
  const auto node = std::ranges::find(outline.nodes, name, &GraphOutline::Node::name);
  if (node != outline.nodes.end()) return {false, static_cast<size_t>(node - outline.nodes.begin())};
  return {true, static_cast<size_t>(std::ranges::find(outline.blocks, name, &GraphOutline::Block::title) -
                                    outline.blocks.begin())};
}

}  // namespace

class ViewsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theGraphOpensBlocksEditsNodesAndShowsTheirError() {
    User user;
    const GraphOutline outline = outlineGraph(user.document.model());
    user.showTab("Graph");
    auto& canvas = user.view<GraphCanvas>("graph");
    QTest::mouseDClick(canvas.viewport(), Qt::LeftButton, {},
                       canvas.positionOf(memberOf(outline, "block.1")).value());
    user.settle();
    QVERIFY(user.label("graphPlace").endsWith("block.1"));
    const Member down = memberOf(outline, "/block.1/down/MatMul");
    QTest::mouseClick(canvas.viewport(), Qt::LeftButton, {}, canvas.positionOf(down).value());
    user.press(Qt::Key_4);
    user.settle();
    QCOMPARE(user.schemeOf("block.1.down").format, Format::Int4);
    QVERIFY(canvas.lookOf(down)->figure.contains("int4"));

    user.choose("Colour by", "By accumulated error");
    const double expected = user.runsOfTheExport().sqnrDb(PlainRuns::kSecond);
    QVERIFY(canvas.lookOf(down)->figure.endsWith(shown(formatDecibels(expected))));

    user.press(Qt::Key_F, Qt::ControlModifier);
    user.type(user.find("graphSearch"), "tanh");
    user.press(Qt::Key_Return);
    user.settle();
    QVERIFY(user.label("graphPlace").endsWith("block.0"));
    QVERIFY(canvas.integerMarks().isEmpty());
    user.choose("Node's activations", "Activations: uint8");
    user.settle();
    QCOMPARE(user.document.plan().nodes.at("/block.0/act/Tanh"), Activations::UInt8);
    QCOMPARE(canvas.integerMarks(), (QStringList{"Q", "DQ"}));
    canvas.setFocus();
    user.press(Qt::Key_Backspace);
    user.settle();
    QVERIFY(canvas.positionOf(memberOf(outline, "block.1")));
  }

  void theErrorAlongTheModelFollowsEditsAndSelectsALayer() {
    User user;
    const PlainRuns runs = user.runsOfTheExport();
    user.showTab("Along the model");
    auto& plot = user.view<Plot>("pathPlot");
    const std::vector<double> decibels = seriesOf(plot, "After a layer").y;
    QVERIFY(near(decibels.front(), runs.sqnrDb(PlainRuns::kFirst)));
    QVERIFY(near(decibels.back(), runs.sqnrDb(PlainRuns::kLogits)));
    QVERIFY(std::abs(seriesOf(plot, "The layer alone").y.front() - decibels.front()) < 1);  // on all eight
    QTest::mouseClick(plot.canvas(), Qt::LeftButton, {}, plot.positionOf({1, decibels.size() - 1}));
    QCOMPARE(user.document.focus().layer(), user.layer("head"));
    user.setBits("block.0.up", Qt::Key_8);
    QVERIFY(seriesOf(plot, "After a layer").y.front() > decibels.front() + 25);
  }

  void theOutlierMapLeadsToTheLoudChannel() {
    User user;
    const PlainRuns runs = user.runsOfTheExport();
    std::vector<float> reaches(32);
    for (size_t channel = 0; channel < 32; ++channel)
      reaches[channel] = runs.reach(PlainRuns::kLoud, channel);
    const float reach = reaches[kLoudChannel];
    std::ranges::sort(reaches);
    user.showTab("Channel peaks");
    QTest::mouseClick(&user.find("heatMap"), Qt::LeftButton, {}, {20, 8});  // the first row's name
    user.settle();
    QCOMPARE(user.document.focus().layer(), user.layer("block.1.down"));
    QVERIFY(user.label("channel").contains("Channel 5 reaches " + shown(formatNumber(reach))));
    QVERIFY(!user.view<Plot>("channelPlot").chart().series.empty());
    user.showTab("Layers");
    const double spread =
        user.textAt("block.1.down", Column::InputSpread).remove(u'×').remove(',').toDouble();
    QVERIFY(spread >= reach / reaches[16] - 1 && spread <= reach / reaches[15] + 1);

    user.showTab("Channel peaks");
    user.choose("Peaks of", "Weights");
    user.settle();
    auto& map = user.view<HeatMap>("heatMap");
    QTest::mouseClick(&map, Qt::LeftButton, {}, map.positionOf(user.layer("head"), 20).value());
    user.settle();
    const Tensor head = randomTensor({32, 10}, 3);
    const auto [least, most] = std::ranges::minmax(head.floats().subspan(200, 10));
    QVERIFY(
        user.label("channel").contains("Channel 20 reaches " + shown(formatNumber(std::max(most, -least)))));
  }

  void theSamplesThatFlippedAreListedAndTraced() {
    User user;
    const PlainRuns runs = user.runsOfTheExport();
    user.showTab("Try it");
    user.showTab("Along the model");
    QCOMPARE(user.column("brokenSamples", 0).size(), 8);
    auto& filter = user.find<QCheckBox>("flipped");
    QTest::mouseClick(&filter, Qt::LeftButton, {}, {6, filter.height() / 2});
    user.settle();
    QVERIFY(!runs.flipped().empty());
    QCOMPARE(user.column("brokenSamples", 0).size(), std::ssize(runs.flipped()));
    user.clickRow("brokenSamples", 0);
    const int64_t traced = user.document.diagnoses().path().value->sample.value();
    QVERIFY(user.label("trySummary").startsWith("The answer has changed."));
    QCOMPARE(std::ranges::count(runs.flipped(), traced), 1);
    QVERIFY(near(seriesOf(user.view<Plot>("pathPlot"), "After a layer").y.back(),
                 runs.sqnrDb(PlainRuns::kLogits, traced)));
    user.click("All samples");
    user.settle();
    QVERIFY(user.label("pathCaption").contains("On 4 samples"));
  }

  void eachLayerHasItsTimeAndKernel() {
    WindowDriver user;
    user.openSample();
    user.choose("Target", "server");
    user.showTab("Time");
    auto& plot = dynamic_cast<Plot&>(user.find("timePlot"));
    const Series& bars = seriesOf(plot, "Float");
    const size_t slowest = std::ranges::max_element(bars.y) - bars.y.begin();
    const size_t layer = bars.items[slowest];
    const QModelIndex row = user.rows().indexOf(layer);
    QVERIFY(bars.y[slowest] > 0);
    QCOMPARE(row.siblingAtColumn(static_cast<int>(Column::Kernel)).data().toString(), "QLinearConv");
    QTest::mouseClick(plot.canvas(), Qt::LeftButton, {}, plot.positionOf({0, slowest}) + QPoint(0, 3));
    QCOMPARE(user.document.focus().layer(), layer);

    // Times that nothing will replace are not left standing.
    user.showTab("Result");
    user.press(Qt::Key_0);
    user.settle();
    QVERIFY(user.tree().isColumnHidden(static_cast<int>(Column::Time)));
    QVERIFY(user.tree().isColumnHidden(static_cast<int>(Column::Kernel)));
  }

  void aKeptPlanIsComparedAppliedAndSaved() {
    User user;
    const int64_t keptBytes = user.bytes();
    user.showTab("Plans");
    user.click("Keep this plan…");
    auto& name = *QApplication::activeModalWidget()->findChild<QLineEdit*>();
    user.type(name, "<b>lean</b>");
    QTest::keyClick(&name, Qt::Key_Return);
    user.activate();
    user.showTab("Layers");
    user.setBits("head", Qt::Key_4);
    user.showTab("Plans");
    const auto kept = static_cast<int>(user.column("plans", 0).indexOf("<b>lean</b>"));
    user.clickRow("plans", kept);
    QCOMPARE(user.column("planDifference", 0), QStringList{"head"});
    QCOMPARE(user.column("plans", 1).at(kept), shown(formatBytes(keptBytes)));
    const Chart& frontier = user.view<Plot>("frontierPlot").chart();
    QVERIFY(std::ranges::any_of(frontier.series, [&](const Series& series) {
      return std::ranges::count(series.labels, "<b>lean</b>") > 0 && series.x.front() == keptBytes;
    }));
    user.click("Apply");
    user.settle();
    QCOMPARE(user.bytes(), keptBytes);
    QVERIFY(user.column("planDifference", 0).isEmpty());
    QCOMPARE(user.document.plan().kept.size(), 1U);
  }

  void aQuantizedFileShowsWhereItWentWrongBesideItsFloatModel() {
    User maker;
    const PlainRuns runs = maker.runsOfTheExport();
    WindowDriver user;
    user.drop({maker.scratch / "q.onnx", maker.scratch / "rows.npy"});
    user.settle();
    QVERIFY(user.label("fileSummary").contains("3 quantized layers"));
    user.click("Open its float model…");
    user.answerFileDialog(maker.scratch / "m.onnx");
    user.settle();
    user.showTab("Along the model");
    QVERIFY(user.label("pathCaption").contains("q.onnx"));
    QVERIFY(near(seriesOf(dynamic_cast<Plot&>(user.find("pathPlot")), "After a layer").y.front(),
                 runs.sqnrDb(PlainRuns::kFirst)));
    user.click("Back to the plan");
    user.settle();
    QVERIFY(seriesOf(dynamic_cast<Plot&>(user.find("pathPlot")), "After a layer").y.front() > 35);
  }

  void anIslandShowsItsReasonAndCanBeOverruled() {
    WindowDriver user;
    user.drop({writeModel(user.scratch / "m.onnx", R"(g (float[1,32] x) => (float[1,32] y) {
                 ["up"] a = MatMul(x, big)  ["square"] b = Mul(a, a)  ["root"] c = Sqrt(b)  ["down"] y = MatMul(c, w) })",
                          {{"big", randomTensor({32, 32}, 1, 100)}, {"w", randomTensor({32, 32}, 2, 0.01F)}}),
               writeRows(user.scratch / "rows.npy", *randomSamples({1, 32}, 8))});
    user.settle();
    user.choose("Precision", "float16");
    user.showTab("Graph");
    QVERIFY(user.sqnrDb() > 30);
    auto& canvas = dynamic_cast<GraphCanvas&>(user.find("graph"));
    const Member square = memberOf(outlineGraph(user.document.model()), "square");
    QCOMPARE(canvas.lookOf(square)->float32Nodes, 1);
    user.choose("Islands", user.find<QComboBox>("Islands").itemText(0));
    user.settle();
    const Island island = user.document.measurements().estimate().value->islands.at(0);
    QVERIFY(user.label("islandReason").endsWith(shown(island.leader().reason.text)));

    user.choose("Node's precision", "Its whole island in float16");
    user.settle();
    QCOMPARE(user.document.plan().nodePrecisions.at("square"), Precision::Float16);
    QCOMPARE(canvas.lookOf(square)->float32Nodes, 0);
    QVERIFY(!(user.sqnrDb() > 10));  // squares of hundreds overflow
    user.click("Reset nodes");
    user.settle();
    QCOMPARE(canvas.lookOf(square)->float32Nodes, 1);
  }

  void helpHasTheManualAndTheKeys() {
    WindowDriver user;
    user.press(Qt::Key_F1, Qt::ShiftModifier);
    QVERIFY(user.window.findChild<QTextBrowser*>()->toPlainText().contains("Ctrl+K"));
  }
};

QUANTSCOPE_SUITE(ViewsTest)
#include "views_test.moc"
