#include <fmt/format.h>

#include <QScopeGuard>

#include "core/base/disk_cache.h"
#include "core/study/measure.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

const Plan kGptq{.defaults = {.format = Format::Int4, .rounding = Rounding::Gptq}};

std::shared_ptr<const Model> product(int64_t width) {
  return makeModel(
      fmt::format("m (float[N,{}] x) => (float[N,32] y) {{ a = MatMul(x, w)  y = Neg(a) }}", width),
      {{"w", randomTensor({width, 32})}});
}

// Their channels are correlated, in the held-out ones only if `alike`.
std::shared_ptr<ListedSamples> correlatedSamples(bool alike) {
  const auto plain = randomSamples({16, 32});
  std::vector<Feed> feeds;
  for (int i = 0; i < plain->count(); ++i) {
    Tensor x = randomTensor({16, 32}, i);
    const std::span<float> values = x.fill<float>();
    for (size_t k = 0; k < values.size() && (alike || !plain->isHeldOut(i)); ++k)
      values[k] = k % 32 < 8 ? values[k] : values[k - 8] + values[k] / 8;
    feeds.push_back({{"x", x}});
  }
  return std::make_shared<ListedSamples>(std::move(feeds));
}

bool warnsOf(const Encoding& encoding, std::string_view words) {
  return joined(encoding.warnings).find(words) != std::string::npos;
}

}  // namespace

class HeldOutTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  // With fewer rows than inputs, GPTQ hides its error in the directions that the samples lack.
  void aFittedPlanIsToldTheErrorThatNewSamplesHave() {
    const Scratch folder;
    const auto model = product(256);
    const auto samples = randomSamples({1, 256}, 64);
    const auto exportFor = [&](const Data& data, const Plan& plan) {
      return exportModel({model, data}, plan, folder / "q.onnx", Verification::Thorough);
    };
    const Exported told = exportFor(dataOf(samples), kGptq);
    const Quality fresh = *exportFor({samples, randomSamples({1, 256}, 64, 900)}, kGptq).verdict.quality();
    QVERIFY(Bench(model, samples).sqnrOf(kGptq) > fresh.sqnrDb() + 2);
    for (const Quality& quality :
         {*told.verdict.previewed, *told.verdict.unoptimized, *told.verdict.optimized}) {
      QVERIFY(quality.heldOut && std::abs(quality.sqnrDb() - fresh.sqnrDb()) < 1);
      QCOMPARE(quality.sampleCount, 8);
    }
    QVERIFY(!fresh.heldOut);
    QCOMPARE(fresh.sampleCount, 64);
    QCOMPARE(exportFor(dataOf(samples), {}).verdict.quality()->sampleCount, 64);
  }

  // The first input is loud and its weights are below a step. It happens to be silent in the held-out
  // samples.
  void luckyHeldOutSamplesDoNotHideWhatTheOthersShow() {
    Tensor weights = randomTensor({32, 32});
    for (float& weight : weights.fill<float>().first(32)) weight *= 0.05F;
    const auto model =
        makeModel("m (float[N,32] x) => (float[N,32] y) { a = MatMul(x, w)  y = Neg(a) }", {{"w", weights}});
    const auto plain = randomSamples({64, 32});
    std::vector<Feed> feeds;
    for (int i = 0; i < plain->count(); ++i) {
      Tensor x = randomTensor({64, 32}, i);
      for (int row = 0; row < 64; ++row) x.fill<float>()[32 * row] *= plain->isHeldOut(i) ? 0 : 10;
      feeds.push_back({{"x", x}});
    }
    const Bench bench(model, std::make_shared<ListedSamples>(std::move(feeds)));
    const Quality told = previewPlan({model, dataOf(bench.samples)}, kGptq).quality;
    QVERIFY(!told.heldOut && std::abs(told.sqnrDb() - bench.sqnrOf(kGptq)) < 0.1);
    QCOMPARE(told.sampleCount, 16);
  }

  void heldOutSamplesLeaveNoTraceInTheFile() {
    const auto model = product(32);
    const Bench one(model, correlatedSamples(true));
    const Bench other(model, correlatedSamples(false));
    QVERIFY(readFile(one.write(kGptq)) == readFile(other.write(kGptq)));
  }

  void whereGptqMisleadsAutoRoundsToNearestAndANamedOneWarns() {
    Plan automatic = kGptq;
    automatic.defaults.rounding = Rounding::Automatic;
    for (const bool alike : {true, false}) {
      const Bench bench(product(32), correlatedSamples(alike));
      QCOMPARE(bench.layer(automatic, "w").scheme.rounding, alike ? Rounding::Gptq : Rounding::Nearest);
      QCOMPARE(bench.layer(kGptq, "w").scheme.rounding, Rounding::Gptq);
      QCOMPARE(warnsOf(bench.quantizer.resolve(kGptq, {}), "the error of nearest"), !alike);
    }
  }

  void aLoneSampleCannotBothFitAndJudge() {
    const Workspace workspace(product(32), dataOf(randomSamples({4, 32}, 1)));
    QVERIFY(!whyUntested(workspace, kGptq, {}).empty());
    QVERIFY(whyUntested(workspace, {.defaults = {.rounding = Rounding::Automatic}}, {}).empty());
    QVERIFY(whyUntested({product(32), dataOf(randomSamples({4, 32}, 2))}, kGptq, {}).empty());
  }

  void dataWithAPeriodHoldsOutEachOfItsKinds() {
    const ListedSamples samples{std::vector<Feed>(128)};
    for (const int64_t period : {2, 3, 4, 5, 8}) {
      std::set<int64_t> kinds;
      for (const int64_t index : Subset::of(samples, Subset::Role::Validate).picks)
        kinds.insert(index % period);
      QCOMPARE(std::ssize(kinds), period);
    }
  }

  void anyBeginningOfTheSpreadSamplesHoldsOutItsShare() {
    for (const int64_t count : {1, 7, 8, 9, 100, 129, 1000}) {
      const std::vector<int64_t> all =
          Subset::of(ListedSamples(std::vector<Feed>(count)), Subset::Role::Calibrate).picks;
      QCOMPARE(std::ssize(std::set(all.begin(), all.end())), count);
      QVERIFY(std::ranges::max(all) < count);
    }
    const ListedSamples samples{std::vector<Feed>(1000)};
    const std::vector<int64_t> some = Subset::of(samples, Subset::Role::Calibrate, {32}).picks;
    QCOMPARE(std::ranges::count_if(some, [&](int64_t i) { return samples.isHeldOut(i); }), 4);
    QVERIFY(std::ranges::max(some) > 750);
  }

  void aBudgetInTokensTakesFewerOfLongerSamples() {
    const auto countOf = [](const Samples& samples) {
      return Subset::of(samples, Subset::Role::Test, {16, 100}).count();
    };
    const auto model = tinyEncoder();
    QCOMPARE(countOf(*tokenSamples(*model, 32, 2)), 16);
    QCOMPARE(countOf(*tokenSamples(*model, 32, 25)), 4);
    QCOMPARE(countOf(*tokenSamples(*model, 32, 500)), 1);
    QCOMPARE(countOf(*randomSamples({1, 3, 80, 80})), 4);  // of 25 patches
  }

  // A step can do without a sequence of numbers that the one before it made, but cannot put out one of
  // strings.
  void sequentialGptqGivesTheSameFromTheDiskCacheAndTellsAFallback() {
    const Scratch folder;
    DiskCache::shared().open(folder / "cache");
    const auto close = qScopeGuard([] { DiskCache::shared().open({}); });
    for (const int type : {onnx::TensorProto::DOUBLE, onnx::TensorProto::STRING}) {
      const auto model = makeModel(fmt::format(R"(m (float[N,32] x) => (float[] y) <int64 first = {{0}}> {{
          kept = Cast<to = {}>(x)  list = SequenceConstruct(kept, kept)
          one = SequenceAt(list, first)  early = Cast<to = 1>(one)  a = MatMul(early, w)
          two = SequenceAt(list, first)  late = Cast<to = 1>(two)  b = Mul(a, late)  y = MatMul(b, v) }})",
                                               type),
                                   {{"w", randomTensor({32, 32})}, {"v", randomTensor({32, 32}, 2)}});
      std::set<std::string> files;
      for (int run = 0; run < 2; ++run) {
        const Bench bench(model, correlatedSamples(true));
        QCOMPARE(warnsOf(bench.quantizer.apply(kGptq, {})->encoding, "does not run layer by layer"),
                 type == onnx::TensorProto::STRING);
        files.insert(readFile(bench.write(kGptq)));
      }
      QCOMPARE(files.size(), 1U);
    }
  }

  void samplesThatGptqLeavesOutAreCounted() {
    const auto model = product(32);
    QVERIFY(
        !warnsOf(Quantizer(model, randomSamples({1, 32}, 64), true).resolve(kGptq, {}), "fitted on only"));
    QVERIFY(warnsOf(Quantizer(model, randomSamples({1, 32}, 4800), true).resolve(kGptq, {}), "of the 4200"));
  }
};

QUANTSCOPE_SUITE(HeldOutTest)
#include "held_out_test.moc"
