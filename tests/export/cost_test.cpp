#include <QDir>
#include <QScopeGuard>
#include <set>

#include "core/base/atomic_file.h"
#include "core/base/disk_cache.h"
#include "core/plan/edits.h"
#include "core/quantize/quantizer.h"
#include "core/runtime/deployed.h"
#include "core/study/measure.h"
#include "core/study/preview.h"
#include "core/study/timing.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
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

Variant variantOf(const Workspace& workspace, const Plan& plan) {
  return variantOf(workspace.quantizer().apply(plan, {}), workspace.quantizer().references());
}

Session::Counts costOfPreview(const Workspace& workspace, const Plan& plan) {
  const Session::Counts before = Session::counts();
  previewLive(workspace, plan, {}, [](const Estimate&) {}, [](const Preview&) {});
  return {Session::counts().loads - before.loads, Session::counts().runs - before.runs};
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
    QCOMPARE(quick.verdict.previewed->sampleCount, 32);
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
      if (variantOf(workspace, plan).links().size() == 1) throw Error("The model is not cut.");
      return exportModel(workspace, plan, folder / name, Verification::Required).verdict;
    };
    const Verdict whole = write("whole.onnx");
    const auto restore =
        qScopeGuard([limit = MemoryBudget::shared().limit()] { MemoryBudget::shared().setLimit(limit); });
    MemoryBudget::shared().setLimit(whole.bytes);
    const Verdict streamed = write("streamed.onnx");
    QVERIFY(readFile(folder / "whole.onnx") == readFile(folder / "streamed.onnx"));
    QCOMPARE(streamed.outcome(), Verdict::Outcome::Passed);
    QVERIFY(std::abs(streamed.unoptimized->sqnrDb() - whole.unoptimized->sqnrDb()) < 0.01);
    QVERIFY(whole.optimized && !streamed.optimized);
    QVERIFY(whole.notAtDefaults.empty() && !streamed.notAtDefaults.empty());
    QVERIFY(contains(streamed.warnings, Diagnostic::Kind::Runtime));

    // Room for the file, though not for the float model.
    const auto file = readModel(folder / "whole.onnx");
    MemoryBudget::shared().setLimit(loadingBytes(*file->network));
    QVERIFY(!MemoryBudget::shared().holds(whole.floatBytes));
    const Verdict alone = write("alone.onnx");
    QCOMPARE(alone.optimized.value().sqnrDb(), whole.optimized->sqnrDb());
    QVERIFY(alone.latency && alone.notAtDefaults.empty());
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
      const Tensor parts = workspace.quantizer()
                               .preparer()
                               .runner()
                               .runOne(variantOf(workspace, plan), *samples, 0, {})
                               .front();
      QVERIFY2(measureError(whole.floats(), parts.floats()).sqnrDb() > 90, plan.target.c_str());
    }
  }

  void anEditLeavesTheSegmentsBeforeItAsTheyWere() {
    const Workspace workspace(chain(), dataOf(randomSamples({4, 256}, 2)));
    Plan edited;
    edited.layers[{"w9"}] = {.symmetry = Symmetry::Asymmetric};
    QCOMPARE(variantOf(workspace, edited).boundariesSharedWith(variantOf(workspace, {})), 9U);
  }

  void anExportTakesOneFloatPassAndOneAtTheDefaults_data() {
    QTest::addColumn<QString>("target");
    for (const char* target : {"portable", "mobile"}) QTest::newRow(target) << target;
  }

  // Each further sample costs one run of each float segment, and one of the file.
  void anExportTakesOneFloatPassAndOneAtTheDefaults() {
    QFETCH(QString, target);
    Plan plan = planForTarget(target.toStdString());
    plan.fallsBack = plan.widens = false;  // safeguards take a pass of their own, on a bounded subset
    const Scratch folder;
    const auto model = tinyDecoder();
    const auto costOf = [&](int count) {
      const Workspace workspace(model, dataOf(tokenSamples(*model, count, 400)));
      int64_t passes = 0;  // the number of timed runs varies, so they are left out
      const Progress untilTimed({}, [&](const std::string& stage, int64_t, int64_t) {
        if (stage == "Measuring latency" && passes == 0) passes = Session::counts().runs;
      });
      const Session::Counts before = Session::counts();
      const Verdict verdict =
          exportModel(workspace, plan, folder / "q.onnx", Verification::Required, untilTimed).verdict;
      if (verdict.previewed->sampleCount != 1 || verdict.optimized->sampleCount != count)
        throw Error("Wrong subsets.");
      return Session::Counts{Session::counts().loads - before.loads, passes - before.runs};
    };
    const int64_t segments = std::ssize(variantOf({model, dataOf(tokenSamples(*model))}, {}).links());
    const Session::Counts few = costOf(4);
    const Session::Counts more = costOf(8);
    QCOMPARE(more.runs - few.runs, 4 * (segments + 1));
    QCOMPARE(more.loads, few.loads);
    // The float model and the preview in segments; whole, the file twice and the baseline.
    if (target == "portable") QCOMPARE(few.loads, 2 * segments + 3);
  }

  void anEditLoadsOneSegmentAlsoAfterATiming() {
    const auto model = tinyDecoder();
    const Workspace workspace(model, dataOf(tokenSamples(*model)));
    const int64_t segments = std::ssize(variantOf(workspace, {}).links());
    // Sessions count half a megabyte each, so this is room for three models, two of which a timing takes.
    MemoryBudget& budget = MemoryBudget::shared();
    const auto restore = qScopeGuard([&, limit = budget.limit()] { budget.setLimit(limit); });
    budget.setLimit(3 * segments << 19);
    Plan plan;
    costOfPreview(workspace, plan);
    for (const char* layer : {"down", "up"}) {
      {
        const MemoryBudget::Reservation timing(budget.runLimit() / 2);
      }
      measureLatency(workspace, plan);
      plan.layers[{layer}] = {.format = Format::Int5};
      const Session::Counts cost = costOfPreview(workspace, plan);
      QCOMPARE(cost.loads, 1);
      QVERIFY(cost.runs <= 3 * 16);
    }
  }

  void aCacheOutputCountsAtOneCutOnly() {
    const auto model = tinyDecoder();
    const auto bytesKeptWith = [&](int64_t cached) {
      const auto samples = tokenSamples(*model, 1, 1, cached);
      const Workspace workspace(model, dataOf(samples));
      const Variant variant = variantOf(workspace, {});
      const int64_t before = MemoryBudget::shared().used();
      workspace.quantizer().preparer().runner().run(variant, Subset::of(*samples),
                                                    {[](int64_t, const Tensors&) {}}, {.keep = SIZE_MAX}, {});
      return MemoryBudget::shared().used() - before;
    };
    constexpr int64_t kKeysAndValues = 2 * 1000 * 32 * 4;
    QCOMPARE(bytesKeptWith(1001) - bytesKeptWith(1), kKeysAndValues);
  }

  void anEditUnderGptqRoundsOnlyTheTouchedLayerAndThenCatchesUp() {
    const auto model = tinyDecoder();
    const Workspace workspace(model, dataOf(tokenSamples(*model, 64)));
    Plan plan = planForTarget("transformers");
    plan.defaults.rounding = Rounding::Gptq;
    costOfPreview(workspace, plan);
    const auto before = workspace.quantizer().apply(plan, {});
    const size_t touched = layerIndex(*model, "out");
    editScheme(plan, model->layers[touched], [](Scheme& scheme) { scheme.format = Format::Int3; });

    const int64_t runs = Session::counts().runs;
    const auto draft = draftOf(workspace, plan, {});
    QCOMPARE(Session::counts().runs, runs);
    for (size_t i = 0; i < model->layers.size(); ++i)
      QCOMPARE(draft->encoding.layers[i].weight == before->encoding.layers[i].weight, i != touched);
    QVERIFY(draft->encoding.layers[touched].weight->outputNoise > 0);  // which only a Hessian gives

    std::vector<Preview> previews;
    int64_t loads = Session::counts().loads;
    previewLive(
        workspace, plan, {}, [](const Estimate&) {},
        [&](Preview preview) {
          if (previews.empty()) loads = Session::counts().loads - loads;
          previews.push_back(std::move(preview));
        });
    QCOMPARE(loads, 1);
    QVERIFY(previews.front().isDraft && previews.back().isFinal());
    const Quality exported = previewPlan({model, workspace.data()}, plan).quality;
    QVERIFY(std::abs(previews.back().quality.sqnrDb() - exported.sqnrDb()) < 1e-3);
  }

  void theBudgetDoesNotChangeWhatGptqWrites() {
    const Scratch folder;
    const auto model = chain();
    const auto restore =
        qScopeGuard([limit = MemoryBudget::shared().limit()] { MemoryBudget::shared().setLimit(limit); });
    const Plan plan{.defaults = {.format = Format::Int4, .rounding = Rounding::Gptq}};
    std::set<std::string> results;
    for (const int64_t limit : {1'000'000'000, 12'000'000}) {
      MemoryBudget::shared().setLimit(limit);
      const Workspace workspace(model, dataOf(randomSamples({4, 256}, 16)));
      std::string codes;
      for (const Fit fit : {Fit::Sequential, Fit::Independent})
        codes +=
            workspace.quantizer().resolve(plan, {}, {.fit = fit}).layers.back().weight->codes.read().bytes();
      results.insert(codes);
    }
    QCOMPARE(results.size(), 1U);
  }

  void deployingAFileThatFillsTheBudgetKeepsThePlansEncoding() {
    const Workspace workspace(chain(), dataOf(randomSamples({4, 256}, 4)));
    const auto applied = workspace.quantizer().apply({}, {});
    MemoryBudget& budget = MemoryBudget::shared();
    const auto restore = qScopeGuard([&, limit = budget.limit()] { budget.setLimit(limit); });
    budget.evictLowPriority();
    budget.setLimit(budget.used() + loadingBytes(applied->network()) / 2);
    const DeploymentLock outer(workspace.model(), {}, &applied->network());
    const DeploymentLock inner(workspace.model(), {});
    QVERIFY(workspace.quantizer().apply({}, {}) == applied);
  }

  void aReservationEvictsNothingThatIsResident() {
    constexpr int64_t kModelBytes = 200'000'000;
    MemoryBudget budget(100 * kModelBytes);
    budget.suit(kModelBytes);
    const MemoryBudget::Owner resident = budget.open(Priority::Resident, 10);
    const MemoryBudget::Owner low = budget.open(Priority::Low, 10);
    for (const auto owner : {resident, low}) budget.insert(owner, 1, std::make_shared<int>(), kModelBytes);
    budget.insert(low, 2, std::make_shared<int>(), 1);
    const MemoryBudget::Reservation timing(3 * kModelBytes, budget);
    QVERIFY(budget.find(resident, 1) && !budget.find(low, 1));
  }

  void cachesMakeRoomForAReservation() {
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
    QVERIFY(coldReads > 2 * 64);
    QVERIFY(readsOfARun() < 56);  // no pass to calibrate, and none to fit the 56 that are not held out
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
};

QUANTSCOPE_SUITE(CostTest)
#include "cost_test.moc"
