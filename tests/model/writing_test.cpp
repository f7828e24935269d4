#include <onnx/checker.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "core/model/graph.h"
#include "core/model/network_writer.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

constexpr int64_t kSmallLimit = 2000;

// One large tensor in the main graph and one in a branch.
Network twoWeights(unsigned seed) {
  Network network = *makeModel(R"(<ir_version: 10, opset_import: ["": 17], metadata_props: ["author": "me"]>
      g (float[N, 33] x, bool c) => (float[N, 33] y) { h = MatMul(x, outer)  y = If(c) <
        then_branch = t () => (float[N, 33] a) <float[1] inner = {0}> { a = MatMul(h, inner) },
        else_branch = e () => (float[N, 33] b) { b = Relu(h) }> })",
                               {{"outer", randomTensor({33, 33})}})
                         ->network;
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (auto& tensor : *graph.mutable_initializer()) {
      network.assign(tensor, tensor.name(), TensorSource::of(randomTensor({33, 33}, seed++)));
    }
  });
  return network;
}

bool holdsWeightsOf(const fs::path& path, unsigned seed) {
  const auto model = readModel(path);
  return model->layers.at(0).source.read().bytes() == randomTensor({33, 33}, seed).bytes() &&
         model->layers.at(1).source.read().bytes() == randomTensor({33, 33}, seed + 1).bytes();
}

std::map<fs::path, std::string> filesIn(const Scratch& folder) {
  std::map<fs::path, std::string> files;
  for (const auto& entry : fs::directory_iterator(folder / ""))
    files[entry.path().filename()] = readFile(entry.path());
  return files;
}

// Fails writes as a full disk does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit limit{bytes, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit old_{};
  void (*handler_)(int);
};

}  // namespace

class WritingTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theFilesAreValidAndHaveThePredictedSize() {
    for (const int64_t limit : {kSingleFileLimit, kSmallLimit}) {
      const Scratch folder;
      const Network network = twoWeights(1);
      const auto files = StagedModel(network, folder / "model.onnx", {}, limit).commit();
      QCOMPARE(files.size(), limit == kSmallLimit ? 2 : 1);
      int64_t bytes = 0;
      for (const fs::path& file : files) bytes += static_cast<int64_t>(fs::file_size(file));
      QCOMPARE(writtenSize(network, limit), bytes);
      QCOMPARE(messageOf<std::exception>([&] { onnx::checker::check_model(files[0].string(), true); }), "");
      QVERIFY(holdsWeightsOf(files[0], 1));
      QCOMPARE(readModel(files[0])->network->proto.metadata_props(0).value(), "me");

      const Scratch other;
      StagedModel(network, other / "model.onnx", {}, limit).commit();
      QVERIFY(filesIn(folder) == filesIn(other));
    }
  }

  void externalTensorsStartOnPageBoundaries() {
    const Scratch folder;
    StagedModel(twoWeights(1), folder / "model.onnx", {}, kSmallLimit).commit();
    QCOMPARE(fs::file_size(folder / "model.onnx.data"), 8192 + 33 * 33 * 4);
  }

  void aBrowsersDataFilesEachKeepToTheLimit() {
    const Scratch folder;
    const auto files =
        StagedModel(twoWeights(1), folder / "model.onnx", {}, 5000, DataFileName::Underscored).commit();
    QCOMPARE(files,
             (std::vector{folder / "model.onnx", folder / "model.onnx_data", folder / "model.onnx_data_1"}));
    QVERIFY(holdsWeightsOf(files.front(), 1));
  }

  void aCopyOfTheEarlierExportKeepsItsData() {
    const Scratch folder;
    StagedModel(twoWeights(1), folder / "model.onnx", {}, kSmallLimit).commit();
    fs::copy_file(folder / "model.onnx", folder / "copy.onnx");
    for (const int64_t limit : {kSmallLimit, kSingleFileLimit}) {
      StagedModel(twoWeights(5), folder / "model.onnx", {}, limit).commit();
      QVERIFY(holdsWeightsOf(folder / "copy.onnx", 1));
      QVERIFY(holdsWeightsOf(folder / "model.onnx", 5));
    }
  }

  void aWriterThatGivesUpLeavesAnothersFileAlone() {
    const Scratch folder;
    {
      const StagedModel slow(twoWeights(1), folder / "model.onnx", {});
      StagedModel(twoWeights(5), folder / "model.onnx", {}).commit();
      QVERIFY(holdsWeightsOf(slow.path(), 1));
    }
    QVERIFY(holdsWeightsOf(folder / "model.onnx", 5));
    QCOMPARE(filesIn(folder).size(), 1);
  }

  void whatAKilledWriterLeftGoesWithTheNextExport() {
    const Scratch folder;
    const Network network = twoWeights(1);
    if (fork() == 0) {
      const StagedModel staged(network, folder / "model.onnx", {});
      std::_Exit(0);
    }
    wait(nullptr);
    QCOMPARE(std::distance(fs::directory_iterator(folder / ""), {}), 1);
    StagedModel(network, folder / "model.onnx", {}).commit();
    QCOMPARE(filesIn(folder).size(), 1);
  }

  void aFailedOrStoppedWriteChangesNothing() {
    for (const int64_t limit : {kSingleFileLimit, kSmallLimit}) {
      const Scratch folder;
      const fs::path path = folder / "model.onnx";
      StagedModel(twoWeights(1), path, {}, limit).commit();
      const auto before = filesIn(folder);
      Network network = twoWeights(5);

      const std::stop_source stop;
      const Progress stopsAtTheEnd(stop.get_token(), [&](const std::string&, int64_t done, int64_t total) {
        if (done == total) stop.request_stop();
      });
      QVERIFY_THROWS_EXCEPTION(Cancelled, StagedModel(network, path, stopsAtTheEnd, limit).commit());
      QVERIFY(filesIn(folder) == before);

      QVERIFY(messageOf<Error>([&] {
                const FileSizeLimit fullDisk(5000);
                StagedModel(network, path, {}, limit).commit();
              }).contains("too large"));
      QVERIFY(filesIn(folder) == before);

      network.sources.at("outer").read = []() -> Tensor { throw InputError("The source has changed."); };
      QVERIFY_THROWS_EXCEPTION(InputError, StagedModel(network, path, {}, limit).commit());
      QVERIFY(filesIn(folder) == before);
    }
  }

  void sizingReadsNoTensor() {
    Network network = twoWeights(1);
    const int64_t size = writtenSize(network);
    for (auto& entry : network.sources) entry.second.read = nullptr;
    QCOMPARE(writtenSize(network), size);
  }
};

QUANTSCOPE_SUITE(WritingTest)
#include "writing_test.moc"
