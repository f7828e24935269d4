#include <atomic>
#include <limits>
#include <thread>

#include "core/base/atomic_file.h"
#include "core/base/cache.h"
#include "core/base/parallel.h"
#include "core/base/parse.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;

class BaseTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void figuresKeepThreeDigitsAcrossUnits() {
    QCOMPARE(formatBytes(999), "999 B");
    QCOMPARE(formatBytes(2'190'000), "2.19 MB");
    QCOMPARE(formatBytes(9'996), "10.0 kB");
    QCOMPARE(formatBytes(999'600), "1.00 MB");
    QCOMPARE(formatCount(36'864), "36.9 k");
    QCOMPARE(formatPercent(0.891), "89.1%");
    QCOMPARE(formatDecibels(std::numeric_limits<double>::infinity()), "exact");
  }

  void sizesTakeDecimalAndBinaryUnits() {
    QCOMPARE(parseBytes("1234"), 1234);
    QCOMPARE(parseBytes("2.2MB"), 2'200'000);
    QCOMPARE(parseBytes(" 512 kib "), 524'288);
    for (const char* text : {"", "MB", "-1kB", "0", "2,2MB", "1e30", "nan", "3 parsecs"}) {
      QVERIFY_THROWS_EXCEPTION(InputError, parseBytes(text));
    }
  }

  void aNumberMustBeTheWholeText() {
    QCOMPARE(parseNumber<double>(" +1.5e2\r"), 150.0);
    for (const char* text : {"", "+", "+-1", "1.5", "1 2", "99999999999"})
      QVERIFY2(!parseNumber<int>(text), text);
    QCOMPARE(split("a,;b", ",;"), (std::vector<std::string_view>{"a", "", "b"}));
  }

  void namesCannotSteerATerminal() {
    QCOMPARE(printable("entrée/画像"), "entrée/画像");
    QCOMPARE(printable("a\x1b[2J\n"), "a\\u001b[2J\\u000a");
    QCOMPARE(printable("\xc2\x9b"), "\\u009b");
    QCOMPARE(printable("\xff"), "\ufffd");
  }

  void globsMatchWholeNamesByCharacter() {
    QVERIFY(matchesGlob("*.w*t", "a.weight.weight"));
    QVERIFY(matchesGlob("?/[0]", "画/[0]"));
    QVERIFY(matchesGlob("**", ""));
    QVERIFY(!matchesGlob("conv", "conv1"));
    QVERIFY(!matchesGlob("??", "画"));
  }

  void listsAreCutShort() {
    const std::vector<std::string> names{"a", "b", "c", "d", "e"};
    QCOMPARE(listed(std::span(names).first(3)), "a, b and c");
    QCOMPARE(listed(names), "a, b, c and 2 more");
    QCOMPARE(counted(1, "layer") + ", " + counted(0, "node"), "1 layer, 0 nodes");
  }

  void cachesShareOneBudgetAndDropWhatWasUsedLongestAgo() {
    MemoryBudget budget(10'000);
    Cache<int> first(Priority::High, SIZE_MAX, budget);
    Cache<int> second(Priority::High, SIZE_MAX, budget);
    first.insert(1, 100, 4000);
    const auto held = second.insert(1, 200, 4000);
    first.find(1);
    first.insert(3, 300, 4000);
    QVERIFY(first.find(1) && !second.find(1) && first.find(3));
    QCOMPARE(*held, 200);
    second.insert(4, 400, 50'000);
    QVERIFY(second.find(4) && !first.find(3));
  }

  void cheapValuesGiveWayFirstAndAClosedCacheReturnsItsBytes() {
    MemoryBudget budget(10'000);
    Cache<int> dear(Priority::High, SIZE_MAX, budget);
    dear.insert(1, 100, 4000);
    const int64_t before = budget.used();
    {
      Cache<int> cheap(Priority::Low, SIZE_MAX, budget);
      for (int key = 0; key < 9; ++key) cheap.insert(key, key, 4000);
      QVERIFY(dear.find(1) && cheap.find(8) && !cheap.find(7));
      QVERIFY(budget.used() <= budget.limit());
    }
    QCOMPARE(budget.used(), before);
  }

  void threadsShareOneComputationAndRetryAFailedOne() {
    Cache<int> cache;
    QVERIFY_THROWS_EXCEPTION(Cancelled, cache.get(1, []() -> int { throw Cancelled(); }));
    std::atomic<int> computations = 0;
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] { cache.get(1, [&] { return ++computations; }); });
    threads.clear();
    QCOMPARE(computations.load(), 1);
  }

  void aFileIsReplacedOnlyOnCommit() {
    const test::Scratch scratch;
    writeFileAtomically(scratch / "file", "old");
    AtomicFile(scratch / "file").write("abandoned");
    QCOMPARE(std::distance(std::filesystem::directory_iterator(scratch / ""), {}), 1);
    AtomicFile file(scratch / "file");
    file.write("new");
    QCOMPARE(test::readFile(scratch / "file"), "old");
    file.commit();
    QCOMPARE(test::readFile(scratch / "file"), "new");
    QVERIFY(test::messageOf<InputError>([&] {
              writeFileAtomically(scratch / "absent/file", "");
            }).contains("absent/file"));
  }

  void aStopEndsAParallelLoop() {
    const std::stop_source stop;
    const Progress progress(stop.get_token());
    Stage stage(progress, "Counting", 1000);
    stop.request_stop();
    QVERIFY_THROWS_EXCEPTION(Cancelled, parallelFor(1000, [&](int64_t) { stage.advance(); }));
  }
};

QUANTSCOPE_SUITE(BaseTest)
#include "base_test.moc"
