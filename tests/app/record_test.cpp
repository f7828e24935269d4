
#include "core/base/python.h"
#include "tests/app/program.h"
#include "tests/data/sample_files.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;
namespace fs = std::filesystem;

namespace {

// Two models with the same inputs. Call n feeds n to the first, and -n to the second, by way of a binding.
constexpr const char* kProgram = R"(
import sys, numpy, onnxruntime
first = onnxruntime.InferenceSession("first.onnx")
second = onnxruntime.InferenceSession(open("second.onnx", "rb").read())
for n in range(int(sys.argv[1])):
    x = numpy.full((2, 1), n, "float32")
    total = first.run(None, {"x": x})[0].sum()
    binding = second.io_binding()
    binding.bind_cpu_input("x", -x)
    binding.bind_output("y")
    second.run_with_iobinding(binding)
print("total", total)
sys.exit(7)
)";

}  // namespace

class RecordTest : public QObject {
  Q_OBJECT

  Scratch folder_;

  Finished record(QStringList flags, int calls) const {
    flags << "--" << pythonInterpreter().c_str() << "app.py" << QString::number(calls);
    return runIn(folder_ / "", QStringList("record") + flags);
  }

  Floats firstValuesFed(const char* feeds, const char* model) const {
    const auto samples = openData({folder_ / feeds}, *readModel(folder_ / model)).calibration;
    Floats values;
    for (int64_t i = 0; i < samples->count(); ++i) values.push_back(valuesOf(*samples, i).front());
    return values;
  }

 private Q_SLOTS:
  void initTestCase() {
    put(folder_ / "app.py", kProgram);
    writeModel(folder_ / "first.onnx", "g (float[n, 1] x) => (float[n, 1] y) { y = Neg(x) }");
    writeModel(folder_ / "second.onnx", "g (float[n, 1] x) => (float[n, 1] y) { y = Abs(x) }");
    writeModel(folder_ / "third.onnx", "g (float[n, 1] x) => (float[n, 1] y) { y = Relu(x) }");
  }

  void eachModelGetsItsOwnFeedsInOrder() {
    const Finished done = record({"-o", "feeds"}, 4);
    QCOMPARE(done.status, 7);
    QCOMPARE(done.out, "total -6.0\n");
    QCOMPARE(firstValuesFed("feeds", "first.onnx"), (Floats{0, 1, 2, 3}));
    QCOMPARE(firstValuesFed("feeds", "second.onnx"), (Floats{0, -1, -2, -3}));
    VERIFY_MENTIONS(messageOf<InputError>([&] { firstValuesFed("feeds", "third.onnx"); }),
                    "Name the subfolder");

    const Finished again = record({"-o", "feeds"}, 4);
    QCOMPARE(again.status, 2);
    QCOMPARE(again.out, "");
  }

  void pastTheBoundAnEvenSampleIsKept() {
    record({"-o", "few", "--max-samples", "10"}, 200);
    const Floats kept = firstValuesFed("few", "first.onnx");
    QCOMPARE(kept.size(), 10);
    QVERIFY(kept.front() < 40 && kept.back() > 160);
    for (size_t i = 1; i < kept.size(); ++i) QVERIFY(kept[i] > kept[i - 1] && kept[i] - kept[i - 1] < 40);
  }

  void aCommandThatFeedsNothingLeavesNothing() {
    VERIFY_MENTIONS(runIn(folder_ / "", {"record", "-o", "none", "--", "true"}).err, "Nothing was recorded");
    QCOMPARE(runIn(folder_ / "", {"record", "-o", "none", "--", "./absent"}).status, 127);
    QVERIFY(!fs::exists(folder_ / "none"));
  }
};

QUANTSCOPE_SUITE(RecordTest)
#include "record_test.moc"
