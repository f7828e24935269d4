#include "core/runtime/session.h"

#include <QTest>

#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

class SessionTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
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
};

QTEST_GUILESS_MAIN(SessionTest)
#include "session_test.moc"
