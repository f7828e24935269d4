#include <atomic>
#include <random>
#include <semaphore>

#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/test_models.h"
#include "ui/document/edits.h"
#include "ui/document/exports.h"
#include "ui/document/focus.h"
#include "ui/document/reviews.h"
#include "ui/document/slide.h"
#include "ui/document/studies.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr int kPatienceMs = 300'000;

// A chain of `count` layers.
std::filesystem::path writeChain(const std::filesystem::path& path, int count) {
  std::string nodes;
  Initializers weights;
  for (int layer = 0; layer < count; ++layer) {
    const std::string n = std::to_string(layer);
    nodes +=
        "p" + n + " = MatMul(x" + n + ", w" + n + ") x" + std::to_string(layer + 1) + " = Tanh(p" + n + ") ";
    weights["w" + n] = randomTensor({48, 48}, layer + 1, 0.15F);
  }
  return writeModel(
      path, "g (float[1,48] x0) => (float[1,48] x" + std::to_string(count) + ") {" + nodes + "}", weights);
}

bool settles(Jobs& jobs) {
  return QTest::qWaitFor([&] { return jobs.isIdle(); }, kPatienceMs);
}

}  // namespace

class DocumentStressTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void onlyTheNewestJobIsHeardAndNoneIsWaitedFor() {
    std::counting_semaphore<> gate(0);
    std::atomic<int> begun = 0;
    std::vector<int> heard;
    Jobs jobs;
    for (int number = 0; number < 50; ++number) {
      jobs.start(JobKind::Measure, "Testing", [&, number](const Job& job) {
        ++begun;
        gate.acquire();  // deaf to the stop, like a long kernel
        job.post([&, number] { heard.push_back(number); });
      });
    }
    gate.release(50);
    QVERIFY(settles(jobs));
    QCOMPARE(heard, std::vector{49});
    QVERIFY(begun <= 3);
  }

  void cancelIsAnOutcomeAndAnExceptionAFailure() {
    std::vector<std::pair<Outcome, std::string>> ends;
    Jobs jobs;
    connect(&jobs, &Jobs::ended, this, [&](JobKind /*kind*/, Outcome outcome, const std::string& failure) {
      ends.emplace_back(outcome, failure);
    });
    jobs.start(JobKind::Tune, "Testing", [](const Job& job) {
      while (true) job.progress.report("Spinning");
    });
    jobs.cancelAll();
    QVERIFY(settles(jobs));
    jobs.start(JobKind::Open, "Testing", [](const Job& /*job*/) { throw InputError("No such file."); });
    QVERIFY(settles(jobs));
    QVERIFY(ends == decltype(ends)({{Outcome::Cancelled, ""}, {Outcome::Failed, "No such file."}}));
  }

  void hundredsOfEditsCancelsAndReopeningsEndOnTheRightFigures() {
    const Scratch folder;
    const std::array models{writeChain(folder / "short.onnx", 3), writeChain(folder / "long.onnx", 7)};
    Document document;
    std::string errors;
    connect(&document, &Document::noticed, this, [&](const Notice& notice) {
      if (notice.severity == Notice::Severity::Error) errors += notice.text + "\n";
    });
    document.open({models[0]});
    QVERIFY(settles(document.jobs()));

    std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable
    const auto anyLayer = [&] { return std::vector<size_t>{random() % document.model().layers.size()}; };
    const auto edit = [&] { setWidth(document, anyLayer(), kWidths.at(random() % kWidths.size())); };
    const auto inspect = [&] {
      const std::vector<size_t> layers = anyLayer();
      document.focus().select(layers, layers.front());
      document.focus().wantInput(random() % 2 == 0);
    };
    const std::vector<std::function<void()>> moves{
        edit,
        edit,
        edit,
        edit,
        inspect,
        [&] { document.undoStack().undo(); },
        [&] { document.undoStack().redo(); },
        [&] { document.jobs().cancelAll(); },
        [&] { document.open({models.at(random() % models.size())}); },
        [&] { document.reload(); },
        [&] { document.setData({}); },
        [&] { document.setData({.inputShapes = {{"x0", Shape{1, 48}}}}); },
        [&] { setTarget(document, random() % 2 == 0 ? "server" : "portable"); },
        [&] { document.studies().followSensitivity(); },
        [&] {
          if (const Ladder* ladder = document.slide().ladder())
            document.slide().hold(random() % ladder->rungs().size());
        },
        [&] { document.slide().letGo(); },
        [&] { document.setGoal({.atMost = {{"mb", std::to_string(1 + random() % 50) + " kB"}}}); },
        [&] { document.studies().tune(test::minSqnr(20)); },
        [&] { document.exports().writeModel(folder / ("out" + std::to_string(random()) + ".onnx")); },
    };
    for (int move = 0; move < 600; ++move) {
      moves[random() % moves.size()]();
      if (random() % 3 == 0) QTest::qWait(static_cast<int>(random() % 25));
    }
    QVERIFY(settles(document.jobs()));
    document.resume();
    QVERIFY(settles(document.jobs()));

    QCOMPARE(QString::fromStdString(errors), "");
    const Measurements& figures = document.measurements();
    QVERIFY(figures.estimate().isFor(document.sharedPlan()) &&
            figures.preview().isFor(document.sharedPlan()));
    QVERIFY(document.reviews().hasEverySuggestion());
    const Workspace fresh(document.workspace()->sharedModel(), document.workspace()->data());
    QCOMPARE(figures.estimate().value->fileBytes, estimatePlan(fresh, document.plan()).fileBytes);
    QCOMPARE(figures.preview().value->quality.sqnrDb(), previewPlan(fresh, document.plan()).quality.sqnrDb());
  }
};

QUANTSCOPE_SUITE(DocumentStressTest)
#include "document_stress_test.moc"
