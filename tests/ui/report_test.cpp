#include <fmt/format.h>

#include <QProcess>
#include <future>

#include "core/base/atomic_file.h"
#include "core/plan/target.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_models.h"
#include "ui/report/write_report.h"

using namespace quantscope;
namespace fs = std::filesystem;

namespace {

QString outputOf(const QString& program, const QStringList& arguments) {
  QProcess process;
  process.start(program, arguments);
  if (!process.waitForFinished(120'000) || process.exitCode() != 0)
    throw Error(program.toStdString() + " failed");
  return QString::fromUtf8(process.readAllStandardOutput());
}

// The text of each page, with single spaces between its words.
QStringList pagesOf(const fs::path& pdf) {
  QStringList pages = outputOf("pdftotext", {"-layout", pdf.c_str(), "-"}).split('\f');
  pages.pop_back();
  for (QString& page : pages) page = page.simplified();
  return pages;
}

// One MatMul after another, with weights of these names.
std::shared_ptr<const Model> chainOf(const std::vector<std::string>& names) {
  std::string text = "g (float[1,12] t0) => (float[1,12] y) {";
  test::Initializers weights;
  for (size_t i = 0; i < names.size(); ++i) {
    text += fmt::format(" t{} = MatMul(t{}, \"{}\")", i + 1, i, names[i]);
    weights[names[i]] = test::randomTensor({12, 12}, i + 1, 0.3F);
  }
  return test::makeModel(text + fmt::format(" y = Identity(t{}) }}", names.size()), weights);
}

}  // namespace

class ReportTest : public QObject {
  Q_OBJECT

  test::Scratch folder_;

  QStringList reportOn(const std::shared_ptr<const Model>& model) {
    writeReport(Workspace(model, openData({}, *model)), {}, {}, folder_ / "report.pdf");
    return pagesOf(folder_ / "report.pdf");
  }

 private Q_SLOTS:
  void theFirstPageStandsAloneAndFindingsJoinTheRest() {
    const auto model = readModel(test::sampleFile("fashion_mnist.onnx"));
    const Workspace workspace(model, openData({.samples = test::sampleFile("calibration.npz")}, *model));
    Plan plan = planForTarget("server");
    plan.defaults.reducedRange = true;  // the same result with and without VNNI
    plan.goal.atMost = {{"mb", "100 kB"}, {"kl", "1"}};
    const Findings findings{
        test::exportModel(workspace, plan, folder_ / "out.onnx", Verification::Required).verdict,
        measureSensitivity(workspace, plan, SensitivityMode::Alone),
        {{.label = "4 bits", .bytes = 100'000, .figures = {{&kSqnr, 20}}}},
        measureUniformPlans(workspace, plan)};
    std::async(std::launch::async, [&] {
      writeReport(workspace, plan, findings, folder_ / "sample.pdf");
    }).get();

    const QStringList pages = pagesOf(folder_ / "sample.pdf");
    const QString hash = outputOf("sha256sum", {model->path.c_str()}).left(64);
    for (const QString& words :
         QStringList{"fashion_mnist.onnx", hash, "calibration.npz", "server", "times smaller", "795 kB",
                     "behave as previewed", "The goal is missed.", "size at most 0.1 MB: missed",
                     "KL divergence at most 1: met", "95% interval", "in int8", "in uint8", "Ran in",
                     "Not run", "head.hidden", "error of activations"}) {
      QVERIFY2(pages.front().contains(words), qPrintable(words));
    }
    for (const char* words : {"Size and error by layer", "int8 asymmetric", "bf16", "What the search found",
                              "Verdict on the exported file: passed", "Integer kernels", "Sensitivity",
                              "Activation statistics", "The layers that harm the model most", "95% interval",
                              "KL divergence", "Processor", "ONNX Runtime"}) {
      QVERIFY2(pages.join(' ').contains(words), words);
    }
    QVERIFY(pages.join(' ').indexOf("Appendix") <
            pages.join(' ').indexOf("Every layer that can be quantized"));
    QVERIFY(pages.join(' ').contains(outputOf("sha256sum", {(folder_ / "out.onnx").c_str()}).left(64)));
    QCOMPARE(outputOf("pdfimages", {"-list", (folder_ / "sample.pdf").c_str()}).count('\n'),
             2 + 8);  // its header and the worst samples; no chart is a bitmap
  }

  void namesStayText() {
    const QString text = reportOn(chainOf({"<b>größe</b>", "a&amp;b", "flat\x1b[31m"})).join(' ');
    for (const char* name : {"<b>größe</b>", "a&amp;b", "flat\\u001b[31m"})
      QVERIFY2(text.contains(name), name);
    QVERIFY(text.contains("synthetic inputs"));
  }

  void longTablesRepeatTheirHeaderOnNumberedPages() {
    std::vector<std::string> names;
    names.reserve(150);
    for (int i = 0; i < 150; ++i)
      names.push_back(fmt::format("{}/end{}x", std::string(i % 50 == 0 ? 900 : 60, 'n'), i));
    const QStringList pages = reportOn(chainOf(names));
    QString tables;
    for (qsizetype i = 0; i < pages.size(); ++i) {
      QVERIFY(pages[i].contains(QString("Page %1 of %2").arg(i + 1).arg(pages.size())));
      if (!pages[i].contains(" MatMul ")) continue;
      QVERIFY(pages[i].contains("Layer Op "));
      tables += pages[i].section("Layer Op ", 1).section("Their weights before and after", 0, 0);
    }
    for (int i = 0; i < 150; ++i)
      QCOMPARE(tables.count(QString("end%1x").arg(i)), 2);  // layers and statistics
  }

  void aModelThatCannotRunStillGetsAReport() {
    const auto model = test::makeModel(R"(<ir_version: 8, opset_import: ["": 17, "acme": 1]>
        g (float[1,32] x) => (float[1,64] y) { t = MatMul(x, w) y = acme.Mystery(t) })",
                                       {{"w", test::randomTensor({32, 64})}});
    QVERIFY(reportOn(model).front().contains("The model was not run"));
  }

  void aModelWithoutWeightsStillGetsAReport() {
    QVERIFY(reportOn(test::makeModel("g (float[1,8] x) => (float[1,8] y) { y = Neg(x) }"))
                .front()
                .contains("none can be quantized"));
  }

  void aStopKeepsTheEarlierReport() {
    const auto model = chainOf({"w"});
    writeFileAtomically(folder_ / "earlier.pdf", "earlier");
    const std::stop_source stop;
    const Progress stopWhileDrawing(stop.get_token(), [&](const std::string& stage, int64_t done, int64_t) {
      if (stage == "Drawing pages" && done == 1) stop.request_stop();
    });
    const Workspace workspace(model, openData({}, *model));
    QVERIFY_THROWS_EXCEPTION(Cancelled,
                             writeReport(workspace, {}, {}, folder_ / "earlier.pdf", stopWhileDrawing));
    QCOMPARE(test::readFile(folder_ / "earlier.pdf"), "earlier");
    QVERIFY_THROWS_EXCEPTION(InputError, writeReport(workspace, {}, {}, folder_ / "report.docx"));
  }
};

QUANTSCOPE_SUITE(ReportTest)
#include "report_test.moc"
