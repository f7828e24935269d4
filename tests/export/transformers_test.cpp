#include "tests/support/transformers.h"

#include "core/advise/advice.h"
#include "core/quantize/quantizer.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"

using namespace quantscope;
using namespace quantscope::test;

class TransformersTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void everyTargetExportsAsPreviewed_data() {
    QTest::addColumn<bool>("decodes");
    QTest::newRow("encoder") << false;
    QTest::newRow("decoder") << true;
  }

  void everyTargetExportsAsPreviewed() {
    QFETCH(bool, decodes);
    const Scratch folder;
    const auto model = decodes ? tinyDecoder() : tinyEncoder();
    const Workspace workspace(model, {tokenSamples(*model), tokenSamples(*model, 4, 5, 7)});
    for (const char* target : {"portable", "storage", "server", "transformers", "training"}) {
      const Exported exported =
          exportModel(workspace, planForTarget(target), folder / "out.onnx", Verification::Required);
      QVERIFY2(exported.verdict.outcome() == Verdict::Outcome::Passed,
               joined(exported.verdict.failures).c_str());
      QVERIFY2(exported.verdict.optimized->sqnrDb() > 12, target);
    }
  }

  void aTiedHeadSaysThatItsActivationsStayFloat() {
    const auto model = tinyDecoder();
    const Workspace workspace(model, dataOf(tokenSamples(*model)));
    const Plan plan = planForTarget("server");
    const Estimate estimate = estimatePlan(workspace, plan);
    const size_t tied = layerIndex(*model, "embedding");
    QVERIFY(contains(estimate.layers[tied].notes, Diagnostic::Kind::Substitute));
    const std::vector<Advice> advice = advise(workspace, plan, estimate, [](size_t) { return nullptr; });
    const auto told = std::ranges::find(advice, "less-than-asked", &Advice::kind);
    QVERIFY(told != advice.end() && told->layers == std::vector{tied});
  }
};

QUANTSCOPE_SUITE(TransformersTest)
#include "transformers_test.moc"
