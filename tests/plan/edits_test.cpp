#include "core/plan/edits.h"

#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

class EditsTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aTargetReachesWhatFollowedTheDefaults() {
    Plan plan;
    plan.layers[{"ranged"}] = {.range = RangeMethod{RangeMethod::Kind::Mse}};
    plan.layers[{"narrow"}] = {.format = Format::Int4};
    plan.layers[{"kept"}] = {.format = Format::Float};
    plan.layers[{"pinned"}] = {};
    plan.pinned = {{"pinned"}};
    const Plan extreme = withTarget(plan, findTarget("extreme"));
    QCOMPARE(describe(extreme.layers.at({"ranged"})), "int2");
    QCOMPARE(describe(extreme.layers.at({"narrow"})), "int4");
    const Plan server = withTarget(plan, findTarget("server"));
    QCOMPARE(describe(server.layers.at({"narrow"})), "int4, uint8 activations");
    QCOMPARE(describe(server.layers.at({"kept"})), "float");
    QCOMPARE(describe(server.layers.at({"pinned"})), "int8");
  }

  void aSmallLayerThatGetsAFormatTakesTheOtherDefaults() {
    Plan plan = planForTarget("transformers");
    const Layer small{.id = {"small"}, .source = TensorSource::of(randomTensor({4, 4})), .quantizable = true};
    editScheme(plan, small, [&](Scheme& scheme) { changeFormat(scheme, Format::Nf4, plan.defaults); });
    QCOMPARE(describe(plan.schemeOf(small)), "nf4 block:32");
    assignScheme(plan, small, {.format = Format::Float});
    QVERIFY(plan.layers.empty());
  }
};

QUANTSCOPE_SUITE(EditsTest)
#include "edits_test.moc"
