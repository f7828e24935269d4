#include <QTest>
#include <set>

#include "tests/app/program.h"
#include "tests/data/sample_files.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

std::set<std::string> filesIn(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) names.insert(entry.path().lexically_relative(folder).string());
  }
  return names;
}

QJsonObject modelOf(const Finished& finished, int index) {
  return finished.json()["models"].toArray().at(index).toObject();
}

}  // namespace

class FolderTest : public QObject {
  Q_OBJECT

  std::optional<Scratch> folder_;

  fs::path at(const std::string& name) const { return *folder_ / name; }
  Finished run(const QString& words) const { return runIn(at(""), words.split(' ')); }

 private Q_SLOTS:
  void init() {
    folder_.emplace();
    putTranslator(at("hub"), "onnx");
    put(at("lines.txt"), "a good film\nbad film\n");
  }

  void aHubsCacheBecomesAFolderOfRealFiles() {
    put(at("hub/model.safetensors"), "the framework's weights");
    for (const std::string& name : filesIn(at("hub"))) {
      fs::create_directories((at("snapshot") / name).parent_path());
      fs::create_symlink(at("hub") / name, at("snapshot") / name);
    }
    const Finished done = run("quantize snapshot --samples lines.txt -o small --json");
    QVERIFY2(done.status == 0, qPrintable(done.err));
    QCOMPARE(filesIn(at("small")), (std::set<std::string>{"config.json", "onnx/decoder_model_merged.onnx",
                                                          "onnx/encoder_model.onnx", "tokenizer.json"}));
    QVERIFY(!fs::is_symlink(at("small/tokenizer.json")));
    QCOMPARE(readFile(at("small/tokenizer.json")), readFile(at("hub/tokenizer.json")));
    for (const int index : {0, 1}) {
      const QJsonObject model = modelOf(done, index);
      QCOMPARE(model["verdict"]["outcome"], "passed");
      QCOMPARE(model["sample_count"], 2 + 2 * index);
      QVERIFY(model["files"][0].toString().startsWith("small/onnx/"));
    }
  }

  void onePlanFileHoldsEachModelsLayers() {
    const Finished first =
        run("quantize hub --layer layers.0.mix=int4 --layer head=float --save-plan p.json");
    QVERIFY2(first.status == 0, qPrintable(first.err));
    const Finished again = run("quantize hub --plan p.json --no-verify --json");
    QCOMPARE(layerOf(modelOf(again, 0), "val_7")["format"], "int4");
    QCOMPARE(layerOf(modelOf(again, 1), "head")["format"], "float");
    const Finished alone = run("quantize hub/onnx/encoder_model.onnx --plan p.json --no-verify --json");
    QCOMPARE(layerOf(alone.json(), "val_7")["format"], "int4");
    QCOMPARE(run("quantize hub --layer absent=int4").status, 2);
  }

  void anExportReplacesOnlyAnEarlierExport() {
    QCOMPARE(run("quantize hub --no-verify -o small").status, 0);
    const std::string earlier = readFile(at("small/onnx/encoder_model.onnx"));
    QCOMPARE(run("quantize hub --no-verify --weights int4 -o small/").status, 0);
    QVERIFY(readFile(at("small/onnx/encoder_model.onnx")) != earlier);

    put(at("small/notes.txt"), "mine");
    const std::set<std::string> before = filesIn(at(""));
    for (const auto& [flags, cause] : {std::pair("-o small", "notes.txt"),
                                       {"-o hub", "never overwritten"},
                                       {"-o hub/onnx", "no part of"},
                                       {"-o lines.txt", "is a file"},
                                       {"-o new --save-plan new/p.json", "lies in the export"},
                                       {"--samples lines.txt --save-plan lines.txt", "never overwritten"},
                                       {"--save-plan hub/config.json", "never overwritten"}}) {
      const Finished refused = run(QString("quantize hub --no-verify ") + flags);
      QCOMPARE(refused.status, 2);
      VERIFY_MENTIONS(refused.err, cause);
    }
    QCOMPARE(filesIn(at("")), before);
  }

  void aFailureInTheLastModelLeavesNoFolder() {
    writeModel(at("hub/onnx/vocoder.onnx"), "g (int64[1, n] ids) => (float[1, n] y) { y = Gather(few, ids) }",
               {{"few", randomTensor({2})}});
    const std::set<std::string> before = filesIn(at(""));
    const Finished failed = run("quantize hub --samples lines.txt -o small");
    QCOMPARE(failed.status, 2);
    VERIFY_MENTIONS(failed.err, "vocoder.onnx");
    QCOMPARE(filesIn(at("")), before);
    QVERIFY(!fs::exists(at("small")));
  }

  void aSampleThatTheModelRejectsIsNamed() {
    put(at("ids.csv"), "4,5\n6,7\n4,900\n");
    const Finished failed = run("quantize hub/onnx/encoder_model.onnx --samples ids.csv");
    QCOMPARE(failed.status, 2);
    VERIFY_MENTIONS(failed.err, "sample 3 (line 3 of ids.csv)");
  }

  void eachSubcommandTakesAFolderOrSaysWhatItHolds() {
    QCOMPARE(layerOf(modelOf(run("inspect hub --json"), 0), "val_7")["title"], "layers.0.mix");
    VERIFY_MENTIONS(run("report hub --samples lines.txt -o layers.csv").out,
                    "tokenizer.json, at most 512 tokens; then");
    QVERIFY(readFile(at("layers.onnx.decoder_model_merged.csv")).find("embedding") != std::string::npos);
    QCOMPARE(run("tune hub --max-weight-error 0.1 -o tuned").status, 0);
    QVERIFY(fs::exists(at("tuned/onnx/encoder_model.onnx")));
    VERIFY_MENTIONS(run("sensitivity hub").err, "onnx/encoder_model.onnx");
  }
};

QTEST_GUILESS_MAIN(FolderTest)
#include "folder_test.moc"
