#include "core/plan/plan.h"

#include "core/backend/backend.h"
#include "core/base/error.h"
#include "core/plan/plan_identity.h"
#include "core/plan/target.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;

namespace {

std::shared_ptr<const Model> twoLayers() {
  return test::makeModel(
      R"(g (float[1,16] x) => (float[1,2] y) { h = MatMul(x, fc1) [shift] s = Add(h, bias) y = MatMul(s, fc2) })",
      {{"fc1", test::randomTensor({16, 16})},
       {"bias", test::randomTensor({16})},
       {"fc2", test::randomTensor({16, 2})}});
}

template <class Parse>
bool refuses(const Parse& parse, const char* text) {
  return test::messageOf<InputError>([&] { parse(text); }).contains(text);
}

}  // namespace

class PlanTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void symmetryFollowsTheFormatUnlessItIsAskedFor() {
    QVERIFY(Scheme{Format::Int4}.isSymmetric());
    QVERIFY(!Scheme{Format::UInt8}.isSymmetric());
    QVERIFY((Scheme{Format::UInt8, Symmetry::Symmetric}.isSymmetric()));
    QVERIFY((!Scheme{Format::Int8, Symmetry::Asymmetric}.isSymmetric()));
    QVERIFY((Scheme{Format::Nf4, Symmetry::Asymmetric}.isSymmetric()));
  }

  void aPlansIdentityFollowsWhatItAsksOfTheModel() {
    const RangeMethod mse{RangeMethod::Kind::Mse};
    const std::vector<Plan> plans{{},
                                  {.target = "web"},
                                  {.minElements = 1},
                                  {.defaults = {.range = RangeMethod{}}},
                                  {.defaults = {.range = mse}},
                                  {.defaults = {.activationRange = mse}},
                                  {.defaults = {.scaleGroup = "a"}},
                                  {.layers = {{{"a"}, {}}}},
                                  {.layers = {{{"a", "If_0"}, {}}}},
                                  {.layers = {{{"a"}, {Format::Int4}}}},
                                  {.nodes = {{"a", Activations::Float}}},
                                  {.nodes = {{"a", Activations::UInt8}}}};
    std::set<Fingerprint> identities;
    for (const Plan& plan : plans) identities.insert(identityOf(plan));
    QCOMPARE(identities.size(), plans.size());
    QCOMPARE(identityOf(Plan{.pinned = {{"a"}}}), identityOf(Plan{}));
  }

  void rangesDefaultToMseBelowEightBitsForWeightsOnly() {
    QCOMPARE(nameOf(Scheme{Format::Int8}.weightRange()), "minmax");
    Scheme scheme{Format::Int6};
    QCOMPARE(nameOf(scheme.weightRange()), "mse");
    QCOMPARE(nameOf(scheme.rangeForActivations()), "minmax");
    scheme.range = parseRangeMethod("moving-average");
    QCOMPARE(nameOf(scheme.weightRange()), "mse");
    QCOMPARE(nameOf(scheme.rangeForActivations()), "moving-average:0.9");
    scheme.activationRange = parseRangeMethod(" Percentile:99.9");
    QCOMPARE(nameOf(scheme.rangeForActivations()), "percentile:99.9");
  }

  void describesOnlyWhatDiffersFromTheFormatsDefaults() {
    QCOMPARE(describe(Scheme{Format::UInt8, Symmetry::Asymmetric}), "uint8");
    QCOMPARE(describe(Scheme{.format = Format::Fp16, .granularity = parseGranularity("tensor")}), "fp16");
    QCOMPARE(describe(Scheme{.format = Format::Int4,
                             .granularity = parseGranularity("BLOCK:32"),
                             .rounding = Rounding::Gptq,
                             .activations = Activations::UInt8}),
             "int4 block:32 gptq, uint8 activations");
  }

  void refusesSettingsThatMeanNothing() {
    for (const char* text : {"block", "block:0", "block:-4", "block:3.5", "tensor:2"})
      QVERIFY2(refuses(parseGranularity, text), text);
    for (const char* text :
         {"percentile:50", "percentile:101", "percentile:nan", "mse:1", "moving-average:1"}) {
      QVERIFY2(refuses(parseRangeMethod, text), text);
    }
    for (const char* text : {"0", "1x2x3", "99999", "wide"}) QVERIFY2(refuses(parseImageSize, text), text);
    for (const char* text : {"0.5,", "inf", "a"}) QVERIFY2(refuses(parseChannelValues, text), text);
    for (const char* text : {"1x3", "=1", "-1"}) QVERIFY2(refuses(parseInputShape, text), text);
    QVERIFY(test::messageOf<InputError>([] { parseFormat("int9"); }).contains("fp8e4m3"));
    QVERIFY(test::messageOf<InputError>([] { findTarget("phone"); }).contains("mobile"));
  }

  void parsesSizesAndShapes() {
    QVERIFY((parseImageSize("320x48") == ImageSize{320, 48}));
    QVERIFY((parseImageSize("256") == ImageSize{256, 0}));
    QCOMPARE(parseChannelValues("0.5, +1,-2"), (std::vector{0.5f, 1.0f, -2.0f}));
    QCOMPARE(parseInputShape("a=b:0=1×0x7"), (std::pair<std::string, Shape>{"a=b:0", {1, 0, 7}}));
  }

  void everyTargetAllowsItsOwnDefaultsAndWhatItConstrainsTo() {
    QCOMPARE(targetTable().front().name, "portable");
    for (const Target& target : targetTable()) {
      QVERIFY(constrain(target.defaults, target) == target.defaults);
      QCOMPARE(target.advisedSamples > 0, target.defaults.isCalibrated());
      for (const FormatInfo& info : formatTable()) {
        const Scheme wanted{.format = info.format,
                            .symmetry = Symmetry::Asymmetric,
                            .granularity = parseGranularity("block:32"),
                            .activations = Activations::Int16};
        const Scheme allowed = constrain(wanted, target);
        QVERIFY(constrain(allowed, target) == allowed);
        QVERIFY(allowed == wanted || !backendOf(target).limits.reason.empty());
      }
    }
  }

  void aTargetTakesTheNearestSchemeThatItCanRun() {
    const auto on = [](const char* target, const Scheme& scheme) {
      return describe(constrain(scheme, findTarget(target)));
    };
    const Granularity blocks = parseGranularity("block:32");
    QCOMPARE(
        on("tensorrt", {.format = Format::UInt8, .granularity = blocks, .activations = Activations::UInt8}),
        "int8, int8 activations");
    QCOMPARE(on("tensorrt", {Format::UInt4, Symmetry::Asymmetric, blocks}), "int4 block:64");
    QCOMPARE(on("tensorrt", {Format::Int6}), "int8");
    QCOMPARE(on("tensorrt", {Format::Int16}), "fp16");
    QCOMPARE(on("tensorrt", {Format::Fp8E5M2}), "fp8e4m3");
    QCOMPARE(on("npu", {.format = Format::Int3, .activations = Activations::Int16}),
             "int4, uint16 activations");
    QCOMPARE(on("npu", {.activations = Activations::Dynamic}), "int8");
  }

  void smallLayersStayFloatUnlessTheyAreNamed() {
    const auto model = twoLayers();
    const auto schemeOf = [&](const Plan& plan, const char* name) {
      return describe(plan.schemeOf(model->layers[test::layerIndex(*model, name)]));
    };
    Plan plan = planForTarget("server");
    QCOMPARE(schemeOf(plan, "fc1"), "int8, uint8 activations");
    QCOMPARE(schemeOf(plan, "fc2"), "float");
    plan.layers = {{{"fc2"}, {Format::Int4}}, {{"bias"}, {Format::Int4}}};
    QCOMPARE(schemeOf(plan, "fc2"), "int4");
    QCOMPARE(schemeOf(plan, "bias"), "float");
  }

  void aGlobMatchesOnlyLayersThatCanBeQuantized() {
    const auto model = twoLayers();
    QCOMPARE(matchLayers(*model, "*"),
             (std::vector{test::layerIndex(*model, "fc1"), test::layerIndex(*model, "fc2")}));
    QVERIFY(test::messageOf<InputError>([&] { matchLayers(*model, "b*"); }).contains("\"bias\" stays float"));
    QVERIFY(test::messageOf<InputError>([&] { matchLayers(*model, "conv*"); }).contains("conv*"));
  }

  void aPlanForAnotherModelIsRefusedByName() {
    const auto model = twoLayers();
    Plan plan;
    plan.layers[{"fc1"}] = {};
    plan.nodes["shift"] = Activations::Float;
    checkPlanFits(plan, *model);
    plan.layers[{"fc1", "Loop_0/body"}] = plan.layers[{"bias"}] = {};
    plan.pinned.insert({"gone"});
    plan.nodes["Add_9"] = Activations::Float;
    const QString refusal = test::messageOf<InputError>([&] { checkPlanFits(plan, *model); });
    for (const char* name : {"Loop_0/body", "bias", "gone", "Add_9"}) QVERIFY2(refusal.contains(name), name);
  }
};

QUANTSCOPE_SUITE(PlanTest)
#include "plan_test.moc"
