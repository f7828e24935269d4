#include "core/prepare/raise_opset.h"

#include <fmt/format.h>

#include "tests/prepare/same_function.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// A graph from x, of shape 2×4×5×5, to y.
std::shared_ptr<const Model> modelAt(int opset, const std::string& body,
                                     const std::string& result = "float[?, ?, ?, ?]",
                                     const std::string& input = "float") {
  return makeModel(fmt::format(R"(<ir_version: 7, opset_import: ["": {}]> g ({}[2, 4, 5, 5] x) => ({} y) {})",
                               opset, input, result, body));
}

}  // namespace

class RaiseOpsetTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void changedOperatorsKeepTheirResults() {
    struct Case {
      int opset;
      std::string body;
      std::string result = "float[?, ?, ?, ?]";
      std::string input = "float";
    };
    const Case cases[] = {
        {7, R"({ y = Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 1.7]> (x) })"},
        {7, "{ y = Upsample <scales = [1.0, 1.0, 1.3, 1.7]> (x) }"},
        {9, R"(<float[4] s = {1, 1, 2, 3}> { y = Upsample <mode = "linear"> (x, s) })"},
        {10, R"(<float[4] s = {1, 1, 0.7, 1.3}> { y = Resize <mode = "linear"> (x, s) })"},
        {10, "<float[4] s = {1, 1, 0.7, 0.7}> { y = Resize(x, s) }"},
        {10, "<float[4] s = {1, 1, 0.7, 1.7}> { y = Resize(x, s) }"},
        {11, "<float[0] e = {}, int64[4] s = {2, 4, 7, 3}> { y = Resize(x, e, e, s) }"},
        {9, "{ y = Softmax(x) }"},
        {11, "{ y = LogSoftmax <axis = -2> (x) }"},
        {11, "{ y = Softmax <axis = 3> (x) }"},
        {11, "{ y = Hardmax <axis = 2> (x) }"},
        {7, "{ y = Clip <max = 0.5> (x) }"},
        {7, "{ h = Cast <to = 10> (x) c = Neg(h) y = Cast <to = 1> (c) }"},
        {9, "{ y = Clip <min = 0.0, max = 1.0> (x) }", "float16[?, ?, ?, ?]", "float16"},
        {7, "{ y = Pad <pads = [0, 0, 1, 2, 0, 0, 3, 0], value = 1.5> (x) }"},
        {8, "{ y = Slice <starts = [1], ends = [-1], axes = [2]> (x) }"},
        {9, "{ y, i = TopK <k = 2> (x) }"},
        {9, "{ v, i = TopK <k = 2> (x)  n = Neg(v)  y = Scatter <axis = 3> (x, i, n) }"},
        {7, "{ y, mask = Dropout <ratio = 0.3> (x) }"},
        {7, "<float[4] p = {1, 2, 3, 4}> { y = BatchNormalization <spatial = 1> (x, p, p, p, p) }"},
        {11, "{ a = Unsqueeze <axes = [0, -1]> (x)  y = Squeeze <axes = [0, -1]> (a) }"},
        {11, "{ a, y = Split <axis = 2, split = [2, 3]> (x) }"},
        {11, "{ a, y = Split <axis = 1> (x) }"},
        {11,
         "{ a = ReduceSum <axes = [1]> (x)  b = ReduceMean <axes = [2]> (a)  c = ReduceMax(x)  y = Add(b, c) "
         "}"},
        {9, "{ y = MeanVarianceNormalization(x) }"},
        {10, "{ y = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (x) }"},
        {10,
         "<float[1, 4] r = {0, 1, 3, 4}, int64[1] b = {1}> { y = RoiAlign <output_height = 2> (x, r, b) }"},
        {16,
         R"(<float[2, 1, 1, 2] at = {0.1, 0.3, -0.4, 0.9}> { y = GridSample <mode = "bicubic"> (x, at) })"},
        {17, "<int64[1] a = {4}> { u = Unsqueeze(x, a)  y = DFT(u) }", "float[?, ?, ?, ?, ?]"},
        {18,
         "<float[2] s = {2, 3}, float[2] b = {-1, 1}> { y = GroupNormalization <num_groups = 2> (x, s, b) }"},
        {20,
         "<float[2] s = {2, 3}, float[2] b = {-1, 1}> { y = GroupNormalization <num_groups = 2> (x, s, b) }"},
        {9,
         R"(<bool c = {1}> { y = If(c) <then_branch = t () => (float[?, ?, ?, ?] a) { a = Clip <min = 0.0> (x) },
                                          else_branch = e () => (float[?, ?, ?, ?] b) { b = Clip <min = 0.0> (x) }> })"},
    };
    for (const auto& [from, body, result, input] : cases) {
      const auto model = modelAt(from, body, result, input);
      for (const int opset : {10, 11, 13, 19, 21, 25}) {
        // ONNX Runtime has no RoiAlign from opset 22 on.
        if (opset <= from || (opset > 21 && body.find("RoiAlign") != std::string::npos)) continue;
        const Raised raised = raiseOpset(*model->network, opset);
        QCOMPARE(raised.network.opset(), opset);
        const QString difference = differenceFrom(*model, raised.network);
        QVERIFY2(difference.isEmpty(),
                 fmt::format("{} to {}: {}", body, opset, difference.toStdString()).c_str());
      }
    }
  }

  void newConstantsHaveTheTypeOfTheData() {
    const auto model = modelAt(9, "{ y = Pad <pads = [0, 0, 0, 1, 0, 0, 0, 0], value = 1.5> (x) }",
                               "double[?, ?, ?, ?]", "double");
    QCOMPARE(raiseOpset(*model->network, 13).network.proto.graph().initializer(1).data_type(),
             onnx::TensorProto::DOUBLE);
  }

  void equalConstantsAreStoredOnce() {
    const auto model =
        modelAt(9, "{ a = Clip <min = 0.0, max = 6.0> (x)  y = Clip <min = 0.0, max = 6.0> (a) }");
    QCOMPARE(raiseOpset(*model->network, 13).network.proto.graph().initializer_size(), 2);
  }

  void aGraphThatNeedsNoChangeStaysAsItIs() {
    const auto model = modelAt(17, R"(<float[5] s = {1, 2, 3, 4, 5}> { [norm] a = LayerNormalization(x, s)
                                      b = Transpose <perm = [0, 1, 3, 2]> (a)  c = vendor.Thing(b)  y = MatMul(c, x) })");
    Network network = *model->network;
    network.proto.mutable_graph()->mutable_node(0)->add_metadata_props()->set_key("source");
    const Raised raised = raiseOpset(network, 21);
    QVERIFY(!raised.needsCheck);
    QCOMPARE(raised.network.proto.ir_version(), 10);
    QCOMPARE(raised.network.proto.graph().SerializeAsString(), network.proto.graph().SerializeAsString());
  }

  void anythingThatMayDifferAsksForACheck() {
    for (const char* body : {"{ y = AveragePool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1, "
                             "count_include_pad = 1> (x) }",
                             "{ y = Softmax(x) }", "{ y = LayerNormalization(x, x) }",
                             "{ y = SimplifiedLayerNormalization(x, x) }"}) {
      QVERIFY2(raiseOpset(*modelAt(11, body)->network, 21).needsCheck, body);
    }
  }

  void whatHasNoEquivalentIsRefusedByNode() {
    const auto refusal = [](int opset, const std::string& body) {
      return messageOf<Error>([&] { raiseOpset(*modelAt(opset, body)->network, 13); });
    };
    QVERIFY(refusal(8, "{ [loop] y = Scan(, x) <num_scan_inputs = 1> }").contains("Scan node \"loop\""));
    QVERIFY(refusal(7, "{ y = BatchNormalization <spatial = 0> (x, x, x, x, x) }").contains("spatial=0"));
    QVERIFY(refusal(7, "{ a, y = Dropout(x) }").contains("mask"));
    QVERIFY(refusal(8, "{ y = ImageScaler(x) }").contains("does not define"));
    QVERIFY(refusal(6, "{ y = Relu(x) }").contains("opset 6"));
  }
};

QUANTSCOPE_SUITE(RaiseOpsetTest)
#include "raise_opset_test.moc"
