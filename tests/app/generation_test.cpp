#include "core/plan/plan_identity.h"
#include "core/project/tune_together.h"
#include "tests/app/program.h"
#include "tests/data/sample_files.h"
#include "tests/support/scribes.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

int editsBetween(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return static_cast<int>(a.size() + b.size());
  if (a[0] == b[0]) return editsBetween(a.substr(1), b.substr(1));
  return 1 + std::min({editsBetween(a.substr(1), b), editsBetween(a, b.substr(1)),
                       editsBetween(a.substr(1), b.substr(1))});
}

// A merged language model that remembers nothing, and whose steps read another head than its passages do.
void putForgetfulModel(const fs::path& file, float stepNoise) {
  Tensor head = randomTensor({16, 12}, 2);
  const Tensor added = randomTensor({16, 12}, 3);
  for (int i = 0; i < 16 * 12; ++i) head.fill<float>()[i] += stepNoise * added.floats()[i];
  writeModel(
      file, R"(
      g (int64[batch, tokens] input_ids, float[batch, past, 16] "past_key_values.0.key", bool[1] use_cache_branch)
          => (float[batch, tokens, 12] logits, float[batch, all, 16] "present.0.key") {
        rows = Gather(embedding, input_ids)
        "present.0.key" = Concat<axis = 1>("past_key_values.0.key", rows)
        logits = If(use_cache_branch) <
          then_branch = step () => (float[batch, tokens, 12] stepped) { stepped = MatMul(rows, step_head) },
          else_branch = whole () => (float[batch, tokens, 12] passed) { passed = MatMul(rows, head) }> })",
      {{"embedding", randomTensor({12, 16}, 1)}, {"head", randomTensor({16, 12}, 2)}, {"step_head", head}});
}

double figureIn(const QJsonObject& json, const char* metric, const char* field = "value") {
  return json["metrics"][metric][field].toDouble(NAN);
}

}  // namespace

class GenerationTest : public QObject {
  Q_OBJECT

  Scratch folder_;

  Finished run(const QString& words) const { return runIn(folder_ / "", words.split(' ')); }

 private Q_SLOTS:
  void initTestCase() { putScribes(folder_ / ""); }

  void aFolderIsJudgedByWhatItsFilesWriteTogether() {
    const Finished done = run(
        "quantize pair --samples clips --labels texts.tsv --weights int4 --rounding nearest -o small --json");
    QVERIFY2(done.status == 0, qPrintable(done.err));
    double changed = 0;
    double wrong = 0;
    for (int clip = 0; clip < kClips; ++clip) {
      const std::string before = lettersFrom(folder_ / "pair", clip);
      changed += editsBetween(before, lettersFrom(folder_ / "small", clip));
      wrong += editsBetween(before + "z", lettersFrom(folder_ / "small", clip));
    }
    QVERIFY(changed > 0);
    QCOMPARE(figureIn(done.json(), "sequence_error"), changed / (kClips * kWords));
    QCOMPARE(figureIn(done.json(), "wer"), 100 * wrong / (kClips * (kWords + 1)));
    QCOMPARE(figureIn(done.json(), "wer", "float_value"), 100.0 / (kWords + 1));

    const QString gated =
        "quantize pair --samples clips --labels texts.tsv --weights int4 --rounding nearest --at-most ";
    QCOMPARE(run(gated + "wer=60").status, 0);
    VERIFY_MENTIONS(run(gated + "wer=14.3").err, "wer at most 14.3 is not met");
  }

  void aSearchKeepsALimitOnWhatIsWritten() {
    const auto tuned = [&](const QString& limit) {
      return run("tune pair --samples clips --eval clips --labels texts.tsv --json --at-most " + limit);
    };
    const auto bytesOf = [](const Finished& done) {
      return done.json()["models"][0]["predicted_size_bytes"].toInt();
    };
    const Finished loose = tuned("wer=45");
    const Finished tight = tuned("sequence_error=0.03");
    QVERIFY2(loose.status == 0 && tight.status == 0, qPrintable(loose.err + tight.err));
    QVERIFY(figureIn(loose.json(), "wer") <= 45 && figureIn(tight.json(), "sequence_error") <= 0.03);
    QVERIFY(bytesOf(loose) < bytesOf(tight));
    QCOMPARE(run("tune pair --samples clips --at-most wer=45").status, 2);
    // Beside a size the limit is a gate, though its interval reaches across it.
    QCOMPARE(
        run("tune pair --samples clips --eval ./clips --labels texts.tsv --max-size 1MB --at-most wer=14")
            .status,
        1);
  }

  void aCancelledSearchKeepsTheRoundThatItFinished() {
    FolderPlan plans;
    plans.common.data.samples = folder_ / "clips";
    Project project = Project::open(listModelFolder(folder_ / "pair"), plans);
    const Generation generation = Generation::of(project, {}).value();
    std::stop_source stop;
    std::atomic<int> rounds = 0;
    const Progress untilSecondRound(stop.get_token(), [&](const std::string& stage, int64_t done, int64_t) {
      if (stage == "Generating with the quantized models" && done == 0 && ++rounds == 2) stop.request_stop();
    });
    const Limit limit{&kSequenceError, Limit::Side::AtMost, 0.5};
    const auto found =
        tuneTogether(project, generation, {&limit, 1}, std::vector<TuneGoal>(2), untilSecondRound);
    QCOMPARE(rounds, 2);
    for (const size_t i : {0, 1}) {
      QVERIFY(found.at(i) && found[i]->cancelled && found[i]->met);
      VERIFY_MENTIONS(QString::fromStdString(found[i]->summary), "Together the models have");
      QVERIFY(identityOf(project.members[i].plan) == identityOf(found[i]->best.plan));
    }
  }

  void anEncoderIsJudgedAndSteeredByItsDecoder() {
    putListener(folder_ / "noisy.onnx", 1);
    const QJsonObject compared =
        run("compare pair/encoder_model.onnx noisy.onnx --samples clips --json").json();
    QVERIFY(figureIn(compared, "sqnr") < 0 && figureIn(compared, "kl") < 1e-9);

    const QString asked =
        "sensitivity pair/encoder_model.onnx --samples clips --weights int5 --rounding nearest --json";
    const QJsonObject predicted = run(asked + " --predict").json();
    QCOMPARE(predicted["metric"], "kl");
    const double ratio = predicted["plan_value"].toDouble() / run(asked).json()["plan_value"].toDouble();
    QVERIFY2(ratio > 0.5 && ratio < 2, qPrintable(QString::number(ratio)));
  }

  void aLanguageModelIsRunThroughItsCacheToo() {
    putForgetfulModel(folder_ / "model.onnx", 0);
    putForgetfulModel(folder_ / "spoilt.onnx", 1);
    put(folder_ / "ids.csv", "1,2,3,4,5,6\n7,8,9,10,11,0\n");
    const Finished sound =
        run("quantize model.onnx --samples ids.csv --at-most kl=0.01 -o small.onnx --json");
    QVERIFY2(sound.status == 0, qPrintable(sound.err));
    QVERIFY(figureIn(sound.json()["verdict"].toObject()["through_cache"].toObject(), "kl") > 0);

    const Finished spoilt = run("compare model.onnx spoilt.onnx --samples ids.csv --at-most kl=0.01 --json");
    QCOMPARE(figureIn(spoilt.json(), "kl"), 0);
    QCOMPARE(spoilt.status, 1);
    VERIFY_MENTIONS(spoilt.err, "steps through the cache");
  }
};

QUANTSCOPE_SUITE(GenerationTest)
#include "generation_test.moc"
