#include <QDir>
#include <QScopeGuard>
#include <set>

#include "core/base/atomic_file.h"
#include "core/base/disk_cache.h"
#include "core/export/export_model.h"
#include "core/quantize/quantizer.h"
#include "core/search/apportion.h"
#include "core/study/trial.h"
#include "tests/support/suites.h"
#include "tests/support/test_samples.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Of 12 products, 3 MB in all.
std::shared_ptr<const Model> chain() {
  std::string text = "m (float[4,256] x) => (float[4,256] h12) { h0 = Identity(x)";
  Initializers weights;
  for (unsigned i = 1; i <= 12; ++i) {
    text += QString(" p%1 = MatMul(h%2, w%1) h%1 = Tanh(p%1)").arg(i).arg(i - 1).toStdString();
    weights["w" + std::to_string(i)] = randomTensor({256, 256}, i, 0.07F);
  }
  return makeModel(text + " }", weights);
}

std::shared_ptr<const Model> oneProduct() {
  return makeModel("m (float[1,32] x) => (float[1,64] y) { y = MatMul(x, w) }",
                   {{"w", randomTensor({32, 64})}});
}

QFileInfoList entriesIn(const std::filesystem::path& folder) {
  return QDir(folder).entryInfoList(QDir::Files);
}

}  // namespace

class CostTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void onlyTheRunAtTheDefaultsTakesAllSamplesUnlessAskedTo() {
    const Scratch folder;
    const Workspace workspace(oneProduct(), dataOf(randomSamples({1, 32}, 100)));
    const Exported quick =
        exportModel(workspace, planForTarget("server"), folder / "q.onnx", Verification::Required);
    QVERIFY(quick.verdict.passed());
    QCOMPARE(quick.verdict.optimized->sampleCount, 100);
    QCOMPARE(quick.verdict.unoptimized->sampleCount, 32);
    QCOMPARE(quick.preview->quality.sampleCount, 32);
    const Exported thorough =
        exportModel(workspace, planForTarget("server"), folder / "q.onnx", Verification::Thorough);
    QCOMPARE(thorough.verdict.unoptimized->sampleCount, 100);
    QCOMPARE(thorough.verdict.optimized->sqnrDb(), quick.verdict.optimized->sqnrDb());
  }

  void aStreamedModelGetsTheSameFileAndSaysWhatWasNotMeasured() {
    const Scratch folder;
    const auto model = chain();
    const auto write = [&](const char* name) {
      const Workspace workspace(model, dataOf(randomSamples({4, 256}, 6)));
      const Plan plan = planForTarget("server");
      if (Trial(workspace, plan, {}).pipeline().boundaryCount() == 0) throw Error("The model is not cut.");
      return exportModel(workspace, plan, folder / name, Verification::Required).verdict;
    };
    const Verdict whole = write("whole.onnx");
    const auto restore =
        qScopeGuard([limit = MemoryBudget::shared().limit()] { MemoryBudget::shared().setLimit(limit); });
    MemoryBudget::shared().setLimit(1'000'000);
    const Verdict streamed = write("streamed.onnx");
    QVERIFY(readFile(folder / "whole.onnx") == readFile(folder / "streamed.onnx"));
    QCOMPARE(streamed.outcome(), Verdict::Outcome::Passed);
    QVERIFY(std::abs(streamed.unoptimized->sqnrDb() - whole.unoptimized->sqnrDb()) < 0.01);
    QVERIFY(whole.optimized && !streamed.optimized);
    QVERIFY(whole.notAtDefaults.empty() && !streamed.notAtDefaults.empty());
    QVERIFY(contains(streamed.warnings, Diagnostic::Kind::Runtime));
  }

  void segmentsThatAreRewrittenApartComputeWhatTheWholeFileDoes() {
    const auto model = tinyDecoder();
    const auto samples = tokenSamples(*model);
    const Workspace workspace(model, dataOf(samples));
    const Plan dynamic{.defaults = {.activations = Activations::Dynamic}, .fallsBack = false};
    for (const Plan& plan : {Plan(), planForTarget("storage"), planForTarget("transformers"), dynamic}) {
      const auto applied = workspace.quantizer().apply(plan, {});
      QVERIFY(applied->isSeparable());
      const Tensor whole = Session(applied->network(), Optimization::Exact).run(samples->read(0)).front();
      const Tensor parts = Trial(workspace, plan, {}).pipeline().run(*samples, 0, 0, {}).outputs.front();
      QVERIFY2(measureError(whole.floats(), parts.floats()).sqnrDb() > 90, plan.target.c_str());
    }
  }

  void anEditLeavesTheSegmentsBeforeItAsTheyWere() {
    const Workspace workspace(chain(), dataOf(randomSamples({4, 256}, 2)));
    Plan edited;
    edited.layers[{"w9"}] = {.symmetry = Symmetry::Asymmetric};
    const Trial before(workspace, {}, {});
    QCOMPARE(Trial(workspace, edited, {}).pipeline().boundariesSharedWith(before.pipeline()), 9U);
  }

  void cachesMakeRoomForAClaim() {
    MemoryBudget budget(1000);
    const MemoryBudget::Owner owner = budget.open(Priority::Low, 10);
    for (const Fingerprint key : {1, 2, 3}) budget.insert(owner, key, std::make_shared<int>(), 300);
    {
      const MemoryBudget::Reservation claim(500, budget);
      QCOMPARE(budget.used(), 800);
      QVERIFY(budget.find(owner, 3) && !budget.find(owner, 2));
    }
    QCOMPARE(budget.used(), 300);
    QCOMPARE(parseMemoryBudget("3 gb"), 3'000'000'000);
    QVERIFY(!messageOf<InputError>([] { parseMemoryBudget("3"); }).isEmpty());
  }

  void aSecondRunStartsFromDiskAndADamagedEntryIsMadeAgain() {
    const Scratch folder;
    DiskCache::shared().open(folder / "cache");
    const auto close = qScopeGuard([] { DiskCache::shared().open({}); });
    const auto model = oneProduct();
    Plan plan = planForTarget("server");
    plan.defaults.rounding = Rounding::Gptq;
    std::set<std::string> files;
    const auto readsOfARun = [&] {
      const auto samples = randomSamples({1, 32}, 64);
      exportModel({model, dataOf(samples)}, plan, folder / "q.onnx", Verification::None);
      files.insert(readFile(folder / "q.onnx"));
      return samples->reads.load();
    };
    const auto coldReads = readsOfARun();
    QVERIFY(readsOfARun() <= coldReads - 2 * 64);  // no pass to calibrate, and none for the Hessian
    for (const QFileInfo& entry : entriesIn(folder / "cache")) {
      std::string bytes = readFile(entry.filesystemFilePath());
      bytes[bytes.size() / 2] ^= 1;
      writeFileAtomically(entry.filesystemFilePath(), bytes);
    }
    QCOMPARE(readsOfARun(), coldReads);
    QCOMPARE(files.size(), 1U);
  }

  void theDiskCacheKeepsToItsSize() {
    const Scratch folder;
    DiskCache cache;
    cache.open(folder / "cache", 2500);
    for (Fingerprint key = 1; key <= 5; ++key) cache.write(key, std::string(1000, 'a'));
    QCOMPARE(entriesIn(folder / "cache").size(), 2);
  }

  // Only a listing would find the entry that another process has added.
  void theDiskCacheIsListedOnlyWhenItsOwnWritesFillIt() {
    const Scratch folder;
    const std::filesystem::path foreign = folder / "cache/foreign.result";
    DiskCache cache;
    cache.open(folder / "cache", 10'000);
    cache.write(0, "first");
    writeFileAtomically(foreign, std::string(20'000, 'a'));
    for (Fingerprint key = 1; key <= 8; ++key) cache.write(key, std::string(1000, 'a'));
    QVERIFY(exists(foreign));
    for (Fingerprint key = 9; key <= 10; ++key) cache.write(key, std::string(1000, 'a'));
    QVERIFY(!exists(foreign));
  }

  void aDeepModelsNoisesComeFromFewRuns() {
    std::vector<std::string> titles;
    std::vector<double> noises;
    for (int block = 0; block < 160; ++block) {
      for (const auto& [kind, share] : {std::pair("query", 1), {"up", 3}, {"down", 20}}) {
        titles.push_back("layers." + std::to_string(block) + "." + kind);
        noises.push_back(share * (block / 5 == 7 ? 100 : 1));
      }
    }
    int runs = 0;
    const std::vector<double> estimates = apportionNoise(titles, [&](std::span<const size_t> members) {
      ++runs;
      double sum = 0;
      for (const size_t member : members) sum += noises[member];
      return sum;
    });
    QCOMPARE(runs, 35);
    for (size_t i = 0; i < noises.size(); ++i) QVERIFY(std::abs(estimates[i] / noises[i] - 1) < 1e-6);
  }
};

QUANTSCOPE_SUITE(CostTest)
#include "cost_test.moc"
