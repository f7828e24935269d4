#include <cmath>

#include "core/base/atomic_file.h"
#include "core/export/compare_models.h"
#include "core/export/destination.h"
#include "core/report/csv.h"
#include "core/report/report.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using quantscope::test::Exported;
using quantscope::test::exportModel;
namespace fs = std::filesystem;

namespace {

constexpr const char* kProduct = "g (float[1,32] x) => (float[1,64] y) { y = MatMul(x, w) }";

std::shared_ptr<const Model> product(const std::string& text = kProduct) {
  return test::makeModel(text, {{"w", test::randomTensor({32, 64})}});
}

Workspace onSyntheticInputs(const std::shared_ptr<const Model>& model) {
  return {model, openData({}, *model)};
}

Verdict compare(const std::string& original, const std::string& changed) {
  const auto model = test::makeModel(original);
  return compareModels(onSyntheticInputs(model), *test::makeModel(changed));
}

int64_t fileCount(const test::Scratch& folder) {
  return std::distance(fs::directory_iterator(folder / ""), fs::directory_iterator());
}

bool mentions(const std::vector<std::string>& messages, std::string_view word) {
  return std::ranges::any_of(messages,
                             [&](const std::string& one) { return one.find(word) != std::string::npos; });
}

bool mentions(const Diagnostics& diagnostics, Diagnostic::Kind kind, std::string_view word) {
  return contains(diagnostics, kind) && mentions(messagesOf(diagnostics), word);
}

// As RFC 4180 describes it.
QList<QStringList> parseCsv(const QString& text) {
  QList<QStringList> rows{{""}};
  bool quoted = false;
  for (qsizetype i = 0; i < text.size(); ++i) {
    if (quoted && text.mid(i, 2) == "\"\"") {
      rows.back().back() += text[i++];
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      rows.back().push_back("");
    } else if (!quoted && text.mid(i, 2) == "\r\n") {
      rows.push_back({""});
      ++i;
    } else {
      rows.back().back() += text[i];
    }
  }
  rows.pop_back();
  return rows;
}

}  // namespace

class ExportTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void writesAFileThatBehavesAsPreviewed() {
    const test::Scratch folder;
    const Exported exported =
        exportModel(onSyntheticInputs(product()), {}, folder / "out.onnx", Verification::Required);
    const Verdict& verdict = exported.verdict;
    QCOMPARE(nameOf(verdict.outcome()), "passed");
    QCOMPARE(verdict.bytes, static_cast<int64_t>(fs::file_size(folder / "out.onnx")));
    QCOMPARE(exported.estimate.fileBytes, verdict.bytes);
    QVERIFY(verdict.bytes < verdict.floatBytes / 3);
    QVERIFY(std::abs(verdict.unoptimized->sqnrDb() - verdict.previewed->sqnrDb()) < 0.01);
    QVERIFY(verdict.unoptimized->sqnrDb() > 40 && verdict.unoptimized->sqnrDb() < 50);
    QCOMPARE(verdict.optimized->sampleCount, verdict.previewed->sampleCount);
    QCOMPARE(findValue(verdict.figures(), kLatency)->value,
             verdict.latency->milliseconds() / verdict.latency->floatMilliseconds);
    QCOMPARE(fileCount(folder), 1);
  }

  void withoutVerificationNothingIsRun() {
    const test::Scratch folder;
    const Exported exported =
        exportModel(onSyntheticInputs(product()), {}, folder / "out.onnx", Verification::None);
    QVERIFY(!exported.verdict.previewed && !exported.verdict.latency);
    QCOMPARE(nameOf(exported.verdict.outcome()), "unverified");
  }

  void refusesTheSourceThroughAnyLink() {
    const test::Scratch folder;
    const fs::path source =
        test::writeModel(folder / "model.onnx", kProduct, {{"w", test::randomTensor({32, 64})}});
    fs::create_symlink(source, folder / "soft.onnx");
    fs::create_hard_link(source, folder / "hard.onnx");
    const std::string before = test::readFile(source);
    const Workspace workspace = onSyntheticInputs(readModel(source));
    for (const char* name : {"model.onnx", "soft.onnx", "hard.onnx"}) {
      QVERIFY(test::messageOf<InputError>([&] {
                exportModel(workspace, {}, folder / name, Verification::Required);
              }).contains(name));
    }
    QCOMPARE(test::readFile(source), before);
  }

  void refusesSamplesThroughAnyLink() {
    const test::Scratch folder;
    fs::create_directories(folder / "samples/deep");
    writeFileAtomically(folder / "real.csv", "1,2");
    writeFileAtomically(folder / "labels.txt", "0");
    writeFileAtomically(folder / "config.json", "{}");
    writeFileAtomically(folder / "samples/earlier.pdf", "no sample");
    fs::create_symlink(folder / "real.csv", folder / "samples/deep/a.csv");
    fs::create_hard_link(folder / "real.csv", folder / "hard.csv");
    const Model model{.path = folder / "model.onnx", .inputs = {{"x", ElementType::Float32, Shape{1, 2}}}};
    const Data data = openData({.samples = folder / "samples", .labels = folder / "labels.txt"}, model);
    const auto refusal = [&](const char* name) {
      return test::messageOf<InputError>([&] { checkDestination(folder / name, model, data); });
    };
    for (const char* name : {"real.csv", "hard.csv", "samples/deep/a.csv", "labels.txt", "config.json"})
      QVERIFY2(refusal(name).contains("never overwritten"), name);
    QCOMPARE(refusal("samples/earlier.pdf"), "");
    QCOMPARE(refusal("other.csv"), "");
  }

  void aStopDuringVerificationKeepsOneWholeExport() {
    const test::Scratch folder;
    const fs::path out = folder / "out.onnx";
    const Workspace workspace = onSyntheticInputs(product());
    exportModel(workspace, {}, out, Verification::None);
    const std::string earlier = test::readFile(out);
    const auto stopWhileVerifying = [&](Verification verification) {
      const std::stop_source stop;
      const Progress progress(stop.get_token(), [&](const std::string& stage, int64_t, int64_t) {
        if (stage == "Verifying on samples") stop.request_stop();
      });
      return exportModel(workspace, {.defaults = {.format = Format::Int4}}, out, verification, progress);
    };
    QVERIFY_THROWS_EXCEPTION(Cancelled, stopWhileVerifying(Verification::Required));
    QCOMPARE(test::readFile(out), earlier);
    const Exported kept = stopWhileVerifying(Verification::Optional);
    QCOMPARE(nameOf(kept.verdict.outcome()), "unverified");
    QCOMPARE(static_cast<int64_t>(fs::file_size(out)), kept.estimate.fileBytes);
    QCOMPARE(fileCount(folder), 1);
  }

  void aFailedVerificationKeepsTheEarlierExport() {
    const test::Scratch folder;
    const fs::path out = folder / "out.onnx";
    writeFileAtomically(out, "earlier");
    const std::string other =
        test::readFile(test::makeModel(kProduct, {{"w", test::randomTensor({32, 64}, 2)}})->path);
    const Progress spoil({}, [&](const std::string& stage, int64_t, int64_t) {
      if (stage != "Checking the file") return;
      for (const auto& entry : fs::directory_iterator(folder / "")) {
        if (entry.is_directory()) writeFileAtomically(entry.path() / "out.onnx", other);
      }
    });
    const Exported exported =
        exportModel(onSyntheticInputs(product()), {}, out, Verification::Required, spoil);
    QVERIFY(exported.files.empty() &&
            mentions(exported.verdict.failures, Diagnostic::Kind::Verification, "preview"));
    QCOMPARE(test::readFile(out), "earlier");
    QCOMPARE(fileCount(folder), 1);
  }

  void aReplacedSourceIsJudgedAsItWasOpened() {
    const test::Scratch folder;
    const fs::path source =
        test::writeModel(folder / "model.onnx", kProduct, {{"w", test::randomTensor({32, 64})}});
    const Workspace workspace = onSyntheticInputs(readModel(source));
    test::writeModel(source, kProduct, {{"w", test::randomTensor({32, 64}, 2)}});
    const Verdict verdict = exportModel(workspace, {}, folder / "out.onnx", Verification::Required).verdict;
    QVERIFY(verdict.passed() && verdict.unoptimized->sqnrDb() > 40);
  }

  void aModelThatCannotRunIsExportedWithANotice() {
    const test::Scratch folder;
    const auto model = product(R"(<ir_version: 8, opset_import: ["": 17, "acme": 1]>
        g (float[1,32] x) => (float[1,64] y) { t = MatMul(x, w) y = acme.Mystery(t) })");
    const Verdict verdict =
        exportModel(onSyntheticInputs(model), {}, folder / "out.onnx", Verification::Required).verdict;
    QCOMPARE(nameOf(verdict.outcome()), "unverified");
    QVERIFY(mentions(describe(verdict), "Not run") && mentions({verdict.notRun}, "Mystery"));
    QVERIFY(verdict.bytes < verdict.floatBytes / 3);
  }

  void comparesAnyTwoModels() {
    // An output that is 1% too large has an SQNR of 40 dB.
    const Verdict verdict =
        compare("g (float[1,8] x) => (float[1,8] y) { y = Identity(x) }",
                "g (float[1,8] in) => (float[1,8] out) <float k = {1.01}> { out = Mul(in, k) }");
    QVERIFY(std::abs(verdict.unoptimized->sqnrDb() - 40) < 0.01);
    QVERIFY(std::abs(verdict.optimized->sqnrDb() - 40) < 0.01);
    QVERIFY(verdict.passed() && mentions(verdict.warnings, Diagnostic::Kind::Size, "larger"));
  }

  void pairsOutputsByNameAndSaysWhenNothingChanged() {
    const Verdict verdict =
        compare("g (float[1,8] x) => (float[1,8] a, float[1,8] b) { a = Neg(x) b = Exp(x) }",
                "g (float[1,8] x) => (float[1,8] b, float[1,8] a) { a = Neg(x) b = Exp(x) }");
    QVERIFY(verdict.unoptimized->sqnrDb() > 200);
    QVERIFY(mentions(verdict.warnings, Diagnostic::Kind::Size, "unchanged"));
  }

  void aRenamedOutputLeavesTheOthersPairedByName() {
    const Verdict verdict =
        compare("g (float[1,8] x) => (float[1,8] a, float[1,8] b) { a = Neg(x) b = Exp(x) }",
                "g (float[1,8] x) => (float[1,8] b, float[1,8] c) { c = Neg(x) b = Exp(x) }");
    QVERIFY(verdict.unoptimized->sqnrDb() > 200);
  }

  void refusesModelsWhosePortsDiffer() {
    const QString message = test::messageOf<InputError>([] {
      compare("g (float[1,8] x) => (float[1,8] y) { y = Neg(x) }",
              "g (float[1,9] x) => (float[1,9] y) { y = Neg(x) }");
    });
    QVERIFY2(message.contains("1×8") && message.contains("1×9"), qPrintable(message));
  }

  void aChangedModelThatDoesNotLoadFails() {
    const Verdict verdict = compare(
        "g (float[1,8] x) => (float[1,8] y) { y = Neg(x) }",
        R"(<ir_version: 8, opset_import: ["": 17, "acme": 1]> g (float[1,8] x) => (float[1,8] y) { y = acme.Neg(x) })");
    QCOMPARE(nameOf(verdict.outcome()), "failed");
  }

  void roundingNoiseIsNoLoss() {
    const auto single = product();
    const auto half = test::makeModel("g (float16[1,8] x) => (float16[1,8] y) { y = Neg(x) }");
    QCOMPARE(decibelsLost(INFINITY, 110, *single), 0.0);
    QCOMPARE(decibelsLost(INFINITY, 55, *half), 0.0);
    QVERIFY(decibelsLost(INFINITY, 55, *single) > kToleratedLossDb);
    QCOMPARE(decibelsLost(30, 26, *single), 4.0);
    QCOMPARE(decibelsLost(30, 33, *single), 0.0);
  }

  void textStaysTextInASpreadsheet_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("cell");
    QTest::newRow("plain") << "conv.weight" << "conv.weight";
    QTest::newRow("empty") << "" << "";
    QTest::newRow("equals") << "=1+1" << "'=1+1";
    QTest::newRow("plus") << "+a" << "'+a";
    QTest::newRow("minus") << "-a" << "'-a";
    QTest::newRow("at") << "@SUM(A1)" << "'@SUM(A1)";
    QTest::newRow("after a space") << " =1" << "' =1";
    QTest::newRow("in the next cell") << "a\t=1\n=2" << "a\\u0009=1\\u000a=2";
  }

  void textStaysTextInASpreadsheet() {
    QFETCH(QString, text);
    QFETCH(QString, cell);
    QCOMPARE(QString::fromStdString(spreadsheetSafe(text.toStdString())), cell);
  }

  void theCsvHasARowForEachLayer() {
    std::vector<float> ramp(256);
    for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i) - 55.5F;
    const auto model = test::makeModel(
        // NOLINTNEXTLINE(modernize-raw-string-literal): moc cannot read this as a raw string.
        "g (float[1,16] x) => (float[1,16] y) { t = MatMul(x, \"=a,\\\"b\\\"\") y = Add(t, bias) }",
        {{"=a,\"b\"", Tensor::of(ElementType::Float32, {16, 16}, ramp)}, {"bias", test::randomTensor({16})}});
    const std::string csv =
        reportToCsv(buildReport(onSyntheticInputs(model), {}, {}, {}, ReportDepth::Activations));
    QVERIFY(csv.starts_with("\xef\xbb\xbfname,"));
    const QList<QStringList> rows = parseCsv(QString::fromStdString(csv.substr(3)));
    QCOMPARE(rows.size(), 3);
    QCOMPARE(QSet<QString>(rows[0].begin(), rows[0].end()).size(), rows[0].size());
    for (const QStringList& row : rows) QCOMPARE(row.size(), rows[0].size());
    const auto cell = [&](int row, const char* column) {
      return rows[row].value(rows[0].indexOf(column), "missing");
    };
    QCOMPARE(cell(1, "name"), "'=a,\"b\"");
    QCOMPARE(cell(1, "format"), "int8");
    QCOMPARE(cell(1, "min"), "-55.5");
    QCOMPARE(cell(1, "mean"), "72");
    QCOMPARE(cell(1, "float_bytes"), "1024");
    QVERIFY(cell(1, "sqnr_db").toDouble() > 40 && cell(1, "layer_output_sqnr_db").toDouble() > 30);
    QCOMPARE(cell(1, "model_synthetic"), "true");
    QCOMPARE(cell(2, "format"), "float");
    QCOMPARE(cell(2, "sqnr_db"), "");
    QVERIFY(cell(2, "reason").contains("bias"));
  }

  void layersWithTheSameDefectShareAWarning() {
    Tensor pruned = test::randomTensor({32, 32});
    for (size_t i = 0; i < 32; ++i) pruned.fill<float>()[32 * i] = 0;
    const auto model = test::makeModel(
        "g (float[1,32] x) => (float[1,32] y) { t = MatMul(x, a) u = MatMul(t, b) y = MatMul(u, c) }",
        {{"a", pruned}, {"b", test::randomTensor({32, 32}, 2, 1e-20F)}, {"c", pruned}});
    const std::vector<std::string> lines = messagesOf(diagnoses(*model, reviewEveryLayer(*model)));
    QCOMPARE(lines.size(), 2);
    QVERIFY(mentions(lines, "2 layers have dead channels: a and c.") && mentions(lines, "has a tiny range"));
  }

  void theReportHighlightsTheWorstLayerFirst() {
    const auto model =
        test::makeModel("g (float[1,32] x) => (float[1,32] y) { t = MatMul(x, a) y = MatMul(t, b) }",
                        {{"a", test::randomTensor({32, 32})}, {"b", test::randomTensor({32, 32}, 2)}});
    const Report report =
        buildReport(onSyntheticInputs(model), {.layers = {{{"b"}, {.format = Format::Int4}}}}, {});
    QCOMPARE(report.highlights.size(), 2);
    QCOMPARE(report.highlights.front().layer, test::layerIndex(*model, "b"));
    QCOMPARE(measureUniformPlans(onSyntheticInputs(model), {}).size(), 5);
  }
};

QUANTSCOPE_SUITE(ExportTest)
#include "export_test.moc"
