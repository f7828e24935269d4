#include <fmt/format.h>

#include <random>

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/plan/edits.h"
#include "core/plan/folder_plan.h"
#include "core/plan/target.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
namespace fs = std::filesystem;

namespace {

// Files of version 1 must open for ever, so this one is never edited.
std::string versionOneFile() {
  return test::readFile(fs::path(SAMPLE_FOLDER) / "../../tests/plan/version_1.json");
}

Plan versionOnePlan() {
  Plan plan = planForTarget("server");
  plan.defaults.reducedRange = true;
  plan.defaults.activationRange = RangeMethod{RangeMethod::Kind::Percentile, 99.9};
  plan.minElements = 64;
  plan.protects = plan.fallsBack = plan.widens = false;
  const auto withFormat = [&](Format format) {
    Scheme scheme = plan.defaults;
    scheme.format = format;
    return scheme;
  };
  plan.layers[{"bias"}] = plan.defaults;
  plan.layers[{"head"}] = {.format = Format::UInt4,
                           .symmetry = Symmetry::Symmetric,
                           .granularity = {Granularity::Kind::Block, 32},
                           .range = RangeMethod{RangeMethod::Kind::Mse},
                           .rounding = Rounding::Gptq,
                           .scaleGroup = "tied",
                           .activations = Activations::Dynamic};
  plan.layers[{"w", "If_0/then_branch"}] = withFormat(Format::Fp16);
  plan.layers[{"\xffw"}] = withFormat(Format::Nf4);
  plan.pinned = {{"embedding"}, {"head"}};
  plan.nodes["Add_3"] = Activations::Float;
  plan.data = {"/plans/data/photos",
               "/datasets/held out.npz",
               "/plans/labels.txt",
               {{"pixels", {1, 3, 224, 224}}},
               {ImageSize{256, 0}, ImageSize{224, 200}, {0.485f, 0.456f, 0.406f}, {0.25f}, true}};
  plan.data.images.ignoresPreprocessor = true;
  return plan;
}

class RandomPlans {
 public:
  explicit RandomPlans(unsigned seed) : generator_(seed) {}

  Plan next() {
    Plan plan = planForTarget(targetTable()[below(targetTable().size())].name);
    plan.defaults = scheme();
    plan.minElements = below(1000);
    plan.protects = below(2);
    plan.fallsBack = below(2);
    plan.widens = below(2);
    plan.plainDequantize = below(2) == 1;
    plan.precision = static_cast<Precision>(below(2));
    if (below(2) == 1) plan.nodePrecisions["*/norm/*"] = static_cast<Precision>(below(2));
    for (int i = below(6); i > 0; --i) {
      const LayerId id{name(), below(2) ? name() : ""};
      if (below(4)) plan.layers[id] = below(4) ? scheme() : plan.defaults;
      if (below(2)) plan.pinned.insert(id);
      if (below(2)) plan.safeguards[id].format = scheme().format;
      if (below(2)) plan.safeguards[id].activations = static_cast<Fallback>(below(2));
      plan.nodes[name()] = static_cast<Activations>(below(6));
    }
    plan.data.inputShapes[name()] = Shape(below(4), below(300));
    plan.data.images.mean.assign(below(4), static_cast<float>(fraction()));
    plan.data.samples = name();
    plan.data.textColumns.assign(below(3), "text");
    plan.data.sequenceLength = 2 * below(3);
    plan.data.maxSamples = below(3);
    plan.data.maxEvaluationSamples = below(3);
    for (int i = below(3); i > 0; --i) {
      keepAs(plan, "plan " + name());
      plan.defaults = scheme();
    }
    return plan;
  }

 private:
  int below(size_t limit) { return static_cast<int>(generator_() % limit); }
  double fraction() { return (below(1 << 30) + 1) / (0x1p30 + 7); }

  std::string name() {
    static const std::vector<std::string> kParts{"a", "\"",   "\\", "//",      "/*", ",]",
                                                 "é", "\xff", "\n", {"\0", 1}, "画"};
    std::string text;
    for (int i = below(4); i > 0; --i) text += kParts[below(kParts.size())];
    return text;
  }

  std::optional<RangeMethod> range() {
    using enum RangeMethod::Kind;
    const std::vector<std::optional<RangeMethod>> choices{std::nullopt,
                                                          RangeMethod{MinMax},
                                                          RangeMethod{Mse},
                                                          RangeMethod{Entropy},
                                                          RangeMethod{Percentile, 50 + 50 * fraction()},
                                                          RangeMethod{MovingAverage, fraction()}};
    return choices[below(choices.size())];
  }

  Scheme scheme() {
    const auto kind = static_cast<Granularity::Kind>(below(3));
    return {formatTable()[below(formatTable().size())].format,
            static_cast<Symmetry>(below(3)),
            {kind, kind == Granularity::Kind::Block ? 1 + below(256) : 0},
            range(),
            static_cast<Rounding>(below(3)),
            below(2) == 1,
            name(),
            static_cast<Activations>(below(6)),
            range()};
  }

  std::mt19937 generator_;
};

}  // namespace

class PlanFileTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void opensVersionOne() {
    QVERIFY(folderPlanFromJson(versionOneFile(), "/plans").common == versionOnePlan());
  }

  void writesOnlyWhatDiffersFromTheDefaults() {
    QString expected = QString::fromStdString(versionOneFile());
    expected.replace(R"("version": 1)", R"("version": 3)");
    expected.replace(R"("min_elements": 64,)",
                     "\"min_elements\": 64,\n  \"protect\": false,\n  \"relax\": false,\n  \"widen\": "
                     "false,\n  \"precision\": \"fp32\",");
    expected.replace(R"("bgr": true)", "\"bgr\": true,\n      \"ignore_preprocessor\": true");
    QCOMPARE(folderPlanToJson({versionOnePlan()}, "/plans"), expected.toStdString());
  }

  void onlyTheImagesOfVersionOneIgnoreThePreprocessor() {
    const auto ignores = [](const char* json) {
      return folderPlanFromJson(json).common.data.images.ignoresPreprocessor;
    };
    QVERIFY(ignores(R"({"version": 1, "data": {"samples": "photos"}})"));
    QVERIFY(!ignores(R"({"version": 2, "data": {"samples": "photos"}})"));
    QVERIFY(!ignores(R"({"version": 1})"));
  }

  void aSwitchIsOffOnlyWhereAnEarlierVersionMeantThat() {
    const std::string saved = R"("defaults": {"format": "int4", "symmetry": "auto", "granularity": "channel",
        "range": "auto", "rounding": "auto", "reduce_range": false, "scale_group": "", "activations": "float",
        "activation_range": "auto"})";
    const std::string typed = R"("Defaults": {"rounding": "nearest"})";
    const auto switchesOf = [](int version, const std::string& members) {
      const test::Scratch scratch;
      writeFileAtomically(
          scratch / "plan.json",
          fmt::format(
              R"({{"version": {0}, {1}, "kept": [{{"name": "k", {1}}}], "models": [{{"name": "m.onnx", {1}}}]}})",
              version, members));
      const FolderPlan plans = loadFolderPlan(scratch / "plan.json");
      std::string switches;
      for (const Plan& plan : {plans.common, *plans.common.kept.at(0).plan, plans.planFor("m.onnx")})
        switches += fmt::format("{:d}{:d} ", plan.protects, plan.fallsBack);
      return switches;
    };
    QCOMPARE(switchesOf(1, typed), "00 00 00 ");
    QCOMPARE(switchesOf(2, saved), "00 00 00 ");
    QCOMPARE(switchesOf(2, saved + R"(, "relax": true)"), "01 01 01 ");
    QCOMPARE(switchesOf(2, typed), "11 11 11 ");
    QCOMPARE(switchesOf(3, saved), "11 11 11 ");
    QCOMPARE(switchesOf(3, typed + R"(, "protect": false)"), "01 01 01 ");
  }

  void randomPlansSurviveTheRoundTrip() {
    RandomPlans plans(7);
    for (int i = 0; i < 300; ++i) {
      const Plan plan = plans.next();
      const std::string text = folderPlanToJson({plan});
      QVERIFY2(folderPlanFromJson(text).common == plan, text.c_str());
    }
  }

  void samplesMoveWithThePlansFolder() {
    const test::Scratch scratch;
    fs::create_directory(scratch / "old");
    Plan plan;
    plan.data.samples = scratch / "old/samples.npz";
    plan.data.evaluation = scratch / "old";
    plan.data.labels = "relative to the working folder.txt";
    saveFolderPlan({plan}, scratch / "old/plan.json");
    fs::rename(scratch / "old", scratch / "new");
    const DataSettings data = loadFolderPlan(scratch / "new/plan.json").common.data;
    QCOMPARE(data.samples, scratch / "new/samples.npz");
    QCOMPARE(data.evaluation, scratch / "new");
    QCOMPARE(data.labels, fs::current_path() / "relative to the working folder.txt");
  }

  void opensAPlanAsPeopleEditIt() {
    const std::string edited =
        "\xef\xbb\xbf// mine\r\n{\"Layers\": [{\"NAME\": \"Fc,]//\", \"Format\": \"INT4\", /* \" "
        "*/},\r\n],\r\n"
        "\"Target\": \"Mobile\", \"version\": 1, // last\r\n}";
    Plan expected = planForTarget("mobile");
    expected.widens = expected.fallsBack = false;
    (expected.layers[{"Fc,]//"}] = expected.defaults).format = Format::Int4;
    QVERIFY(folderPlanFromJson(edited).common == expected);

    const std::u16string_view wide = u"\ufeff{\"version\": 3, \"target\": \"edge\"}";
    QVERIFY(folderPlanFromJson({reinterpret_cast<const char*>(wide.data()), 2 * wide.size()}).common ==
            planForTarget("edge"));
  }

  void namesAMistakeWithItsPlace_data() {
    QTest::addColumn<QString>("text");
    QTest::addColumn<QString>("message");
    const auto row = [](const char* name, const QString& members, const QString& message) {
      QTest::newRow(name) << "{\"version\": 1,\n" + members + "}" << message;
    };
    row("unknown key", "\"defaults\": {\n\"fromat\": \"int4\"}", R"(Line 3, "fromat": This key is unknown)");
    row("wrong value", R"("defaults": {"format": "int9"})",
        R"(Line 2, "format": "int9" is not a weight format)");
    row("wrong type", R"("layers": {})", R"(Line 2, "layers": This must be a list)");
    row("number at a line's end", "\"min_elements\": -1\n", "Line 2, ");
    row("repeated key", "\"target\": \"web\",\n\"TARGET\": \"edge\"", "also on line 2");
    row("repeated layer", "\"layers\": [{\"name\": \"w\"},\n{\"name\": \"w\"}]",
        R"(Line 3: "w" has an earlier entry)");
    row("nameless layer", R"("layers": [{"format": "int4"}])", R"(needs a "name")");
    row("bad hex", R"("layers": [{"name": {"hex": "f"}}])", "hexadecimal");
    row("huge number", R"("data": {"images": {"mean": [1e99]}})", "out of range");
    row("missing comma", "\"target\": \"web\"\n\"layers\": []", "Line 3 is not valid JSON");
    row("deep nesting", "\"layers\": " + QString(100'000, '['), "nested");
    QTest::newRow("newer version") << R"({"novelty": 1, "version": 99})" << "has version 99";
    QTest::newRow("other JSON") << R"({"name": "x"})" << "no plan";
    QTest::newRow("empty") << "" << "empty";
  }

  void namesAMistakeWithItsPlace() {
    QFETCH(const QString, text);
    QFETCH(const QString, message);
    const test::Scratch scratch;
    writeFileAtomically(scratch / "mine.json", text.toStdString());
    const QString refusal = test::messageOf<InputError>([&] { loadFolderPlan(scratch / "mine.json"); });
    QVERIFY2(refusal.contains(message) && refusal.contains("mine.json"), qPrintable(refusal));
  }
};

QUANTSCOPE_SUITE(PlanFileTest)
#include "plan_file_test.moc"
