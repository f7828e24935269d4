#include "core/runtime/session.h"

#include "core/tensor/strings.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

class SessionTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theRuntimeGivesUpLoadingOnAStop() {
    const auto model =
        makeModel("m (float[4,8] x) => (float[4,8] y) { y = MatMul(x, w) }", {{"w", randomTensor({8, 8})}});
    std::stop_source stop;
    stop.request_stop();
    for (const Optimization level : {Optimization::Off, Optimization::Faithful, Optimization::Default})
      QVERIFY_THROWS_EXCEPTION(Cancelled, Session(*model->network, level, Progress(stop.get_token())));
  }

  void outputsOutliveTheSessionAndItsInputs() {
    const Tensor weight = randomTensor({64, 64}, 2);
    const auto model =
        makeModel(R"(m (float[64,64] x) => (float[64,64] x, float[4096] flat, float[64,64] same,
                                                           float[64,64] w, float[64,64] folded) <int64[1] all = {-1}> {
        flat = Reshape(x, all)  same = Identity(x)  minus = Neg(w)  folded = Neg(minus) })",
                  {{"w", weight}});
    for (const Optimization level : {Optimization::Off, Optimization::Faithful, Optimization::Default}) {
      const std::vector<Tensor> outputs =
          Session(*model->network, level).run({{"x", randomTensor({64, 64}, 1)}});
      // These would take the place of anything that was freed.
      std::vector<Tensor> others(32);
      for (Tensor& other : others) other = randomTensor({64, 64}, 3);
      const Tensor input = randomTensor({64, 64}, 1);
      for (size_t i = 0; i < outputs.size(); ++i)
        QVERIFY(outputs[i].bytes() == (i < 3 ? input : weight).bytes());
      QCOMPARE(outputs[1].shape(), Shape{4096});
    }
  }

  void stringsAreFed() {
    const auto model = makeModel(R"(m (string[2] x) => (float[2] y) { y = Cast<to = 1>(x) })");
    const Tensor y =
        Session(*model->network, Optimization::Off).run({{"x", stringTensor({2}, {"1.5", "-2"})}})[0];
    QVERIFY(std::ranges::equal(y.floats(), std::vector{1.5f, -2.0f}));
  }

  void kernelsAreCountedInsideBranches() {
    const auto model = makeModel(R"(m (float[1,32] x, bool c) => (float[1,32] y) {
        y = If(c) <then_branch = t () => (float[1,32] a) { two = Constant<value = float {2}>()  h = MatMul(x, w1)  a = Pow(h, two) },
                   else_branch = e () => (float[1,32] b) { b = MatMul(x, w2) }> })",
                                 {{"w1", randomTensor({32, 32}, 1)}, {"w2", randomTensor({32, 32}, 2)}});
    QCOMPARE(countKernels(model->path).floating, 2);
  }
};

QUANTSCOPE_SUITE(SessionTest)
#include "session_test.moc"
