#include "core/prepare/fold.h"

#include <fmt/format.h>

#include "tests/prepare/same_function.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

Tensor scalar(float value, const Shape& shape = {}) {
  return Tensor::of<float>(ElementType::Float32, shape, {value});
}

// A graph from x to y, which may use any of these constants.
std::shared_ptr<const Model> modelOf(const std::string& body, const std::string& x, const std::string& y,
                                     int opset) {
  return makeModel(
      fmt::format(R"(<ir_version: 8, opset_import: ["": {}]> g (float[{}] x) => (float[{}] y) {{ {} }})",
                  opset, x, y, body),
      {{"kernel", randomTensor({4, 4, 3, 3}, 1, 0.2F)},
       {"grouped", randomTensor({4, 2, 3, 3}, 2, 0.2F)},
       {"matrix", randomTensor({4, 4}, 3)},
       {"flat", randomTensor({16}, 4)},
       {"square", Tensor::of<int64_t>(ElementType::Int64, {2}, {4, -1})},
       {"bias", randomTensor({4}, 5)},
       {"row", randomTensor({1, 4}, 6)},
       {"channels", randomTensor({4, 1, 1}, 7)},
       {"variance", Tensor::of<float>(ElementType::Float32, {4}, {0.5, 1, 2, 3})},
       {"zero", scalar(0)},
       {"one", scalar(1)},
       {"three", scalar(3)},
       {"six", scalar(6)},
       {"sixth", scalar(1.0F / 6)},
       {"k", scalar(0.7F, {1})},
       {"deep", scalar(1, {1, 1, 1})},
       {"lowest", scalar(-3e38F)}});
}

// The operators that are left, or what went wrong.
QString fold(const std::string& body, const std::string& x, const std::string& y, int opset = 17) {
  const auto model = modelOf(body, x, y, opset);
  const Network folded = foldForQuantization(*model->network);
  const QString difference = differenceFrom(*model, folded);
  return difference.isEmpty() ? operatorsOf(folded) : difference;
}

QString foldImages(const std::string& body, int opset = 17) {
  return fold(body, "2, 4, 6, 6", "?, ?, ?, ?", opset);
}

QString foldRows(const std::string& body, int opset = 17) {
  return fold(body, "4, 4", "?, ?", opset);
}

}  // namespace

class FoldTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void layoutChainsAreResolved() {
    QCOMPARE(foldRows("a = Identity(flat) b = Reshape(a, square) c = Transpose(b) d = Cast <to = 1> (c) y = "
                      "MatMul(x, d)"),
             "MatMul");
    QCOMPARE(foldRows("a = Transpose(matrix) b = Transpose(matrix) h = MatMul(x, a) y = MatMul(h, b)"),
             "MatMul MatMul");
  }

  void aWeightSeenInTwoWaysIsNotCopied() {
    QCOMPARE(foldRows("a = Transpose(matrix) h = MatMul(x, a) y = MatMul(h, matrix)"),
             "Transpose MatMul MatMul");
    QCOMPARE(foldRows("a = MatMul(x, matrix) b = Mul(a, k) y = MatMul(b, matrix)"), "MatMul Mul MatMul");
  }

  void normalizationsGoIntoTheProductBefore() {
    const std::string norm = " y = BatchNormalization(h, bias, variance, bias, variance)";
    QCOMPARE(foldImages("h = Conv(x, kernel)" + norm, 7), "Conv");
    QCOMPARE(foldImages("h = Conv <group = 2> (x, grouped, bias)" + norm), "Conv");
    QCOMPARE(foldImages("h = ConvTranspose(x, kernel)" + norm), "ConvTranspose");
    QCOMPARE(foldImages("h = ConvTranspose <group = 2> (x, grouped, bias)" + norm), "ConvTranspose");
    QCOMPARE(foldRows("h = Gemm <transB = 1, alpha = 2.0, beta = 0.5> (x, matrix, row)" + norm), "Gemm");
    QCOMPARE(foldRows("h = MatMul(x, matrix)" + norm), "MatMul Add");
    QCOMPARE(fold("h = MatMul(x, matrix)" + norm, "2, 4, 4", "?, ?, ?"), "MatMul BatchNormalization");
  }

  void constantStepsGoIntoTheProductBefore() {
    QCOMPARE(
        foldImages("a = Conv(x, kernel) b = Mul(k, a) c = Sub(channels, b) d = Div(c, six) y = Add(d, k)"),
        "Conv");
    QCOMPARE(fold("a = MatMul(x, matrix) b = Add(a, bias) y = Mul(b, variance)", "2, 3, 4", "?, ?, ?"),
             "MatMul Add");
    QCOMPARE(fold("a = MatMul(x, matrix) y = Div(a, six)", "2, 3, 4", "?, ?, ?"), "MatMul");
  }

  void stepsThatAreNotPerChannelStay() {
    QCOMPARE(foldImages("a = Conv(x, kernel) y = Mul(a, bias)"), "Conv Mul");
    QCOMPARE(foldImages("a = Conv(x, kernel) b = Mul(a, k) y = Add(a, b)"), "Conv Mul Add");
    QCOMPARE(foldRows("a = Gemm(x, matrix) y = Div(six, a)"), "Gemm Div");
    QCOMPARE(foldRows("a = Gemm(x, matrix) y = Add(a, lowest)"), "Gemm Add");
    QCOMPARE(fold("a = Gemm(x, matrix) y = Mul(a, deep)", "4, 4", "?, ?, ?"), "Gemm Mul");
  }

  void scalarsGoIntoTheProductAfter() {
    QCOMPARE(foldImages("a = Mul(x, k) b = Add(a, three) y = Conv(b, kernel, bias)"), "Conv");
    QCOMPARE(foldImages("a = Sub(x, k) b = Div(a, six) y = Conv <group = 2> (b, grouped)"), "Conv");
    QCOMPARE(foldRows("a = Div(x, six) y = MatMul(a, matrix)"), "MatMul");
  }

  void anOffsetStaysBeforePadding() {
    QCOMPARE(foldImages("a = Mul(x, k) b = Add(a, three) y = Conv <pads = [1, 1, 1, 1]> (b, kernel)"),
             "Add Conv");
    QCOMPARE(foldImages(R"(a = Add(x, k) y = Conv <auto_pad = "SAME_UPPER"> (a, kernel))"), "Add Conv");
  }

  void runsOfScalarsMerge() {
    QCOMPARE(foldRows("a = Add(x, k) b = Div(a, six) c = Sub(three, b) y = Mul(c, k)"), "Mul Add");
    QCOMPARE(foldRows("a = Mul(x, one) b = Identity(a) c = Add(b, zero) d = Dropout(c) y = Relu(d)"), "Relu");
    QCOMPARE(foldRows("y = Identity(x)"), "Identity");
  }

  void hardSwishBecomesAGate() {
    QCOMPARE(
        foldRows("a = Add(x, three) b = Clip <min = 0.0, max = 6.0> (a) c = Mul(x, b) y = Div(c, six)", 9),
        "HardSigmoid Mul");
    QCOMPARE(foldRows("a = Add(three, x) b = Clip(a, zero, six) c = Mul(b, sixth) y = Mul(c, x)"),
             "HardSigmoid Mul");
    QCOMPARE(foldRows("y = HardSwish(x)"), "HardSigmoid Mul");
    QCOMPARE(foldRows("a = Add(x, three) b = Clip(a, zero, three) c = Mul(x, b) y = Div(c, six)"),
             "Add Clip Mul Div");
  }

  void onlyMatricesMakeAGemm() {
    QCOMPARE(foldRows("a = MatMul(x, matrix) y = Add(row, a)", 7), "Gemm");
    QCOMPARE(fold("a = MatMul(x, matrix) y = Add(a, bias)", "2, 3, 4", "?, ?, ?"), "MatMul Add");
  }

  void branchesStillSeeTheirValues() {
    QCOMPARE(foldImages(R"(a = Conv(x, kernel) b = Identity(a) c = Mul(a, k) t = Cast <to = 9> (one)
        y = If(t) <then_branch = p () => (float[?, ?, ?, ?] u) { u = Add(b, c) },
                   else_branch = q () => (float[?, ?, ?, ?] v) { v = Relu(b) }>)"),
             "Conv Mul Cast If");
  }

  void aWeightKeepsItsNameAndIsNotRead() {
    const auto model =
        makeModel("g (float[1, 32] x) => (float[1, 32] y) { t = Transpose(w) a = Gemm(x, t) y = Mul(a, k) }",
                  {{"w", randomTensor({32, 32})}, {"k", scalar(2)}});
    Network network = *model->network;
    network.sources.at("w").read = nullptr;
    const Network folded = foldForQuantization(network);
    QCOMPARE(operatorsOf(folded), "Gemm");
    QCOMPARE(folded.proto.graph().initializer_size(), 1);
    QVERIFY(folded.sources.at("w").identity != network.sources.at("w").identity);
  }
};

QUANTSCOPE_SUITE(FoldTest)
#include "fold_test.moc"
