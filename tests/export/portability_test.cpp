#include <fmt/format.h>

#include "core/backend/least_runtime.h"
#include "core/base/text.h"
#include "core/export/shape_runs.h"
#include "core/model/graph.h"
#include "core/study/layer_output.h"
#include "core/study/measure.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/test_exports.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

// A file must hold beyond its samples: at other shapes, with other adapters, and in other releases.
namespace {

// Four learned queries, with a batch of one, attend to the input under a mask.
std::shared_ptr<const Model> pooler() {
  return makeModel(R"(m (float[N,T,32] x, int64[N,T] attention_mask) => (float[N,4,32] y)
      <int64[4] heads = {0, -1, 4, 8}, int64[3] joined = {0, -1, 32}, int64[2] middle = {1, 2},
       float one = {1}, float never = {-10000}, float root = {2}> {
      spread = Unsqueeze(attention_mask, middle)  seen = Cast<to = 1>(spread)
      hidden = Sub(one, seen)  mask = Mul(hidden, never)
      q0 = MatMul(learned, wq)  q1 = Reshape(q0, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
      k0 = MatMul(x, wk)  k1 = Reshape(k0, heads)  k = Transpose<perm = [0, 2, 3, 1]>(k1)
      v0 = MatMul(x, wv)  v1 = Reshape(v0, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
      s0 = MatMul(q, k)  s1 = Div(s0, root)  s2 = Add(s1, mask)  p = Softmax(s2)
      m = MatMul(p, v)  back = Transpose<perm = [0, 2, 1, 3]>(m)  y = Reshape(back, joined) })",
                   {{"learned", randomTensor({1, 4, 32})},
                    {"wq", randomTensor({32, 32}, 2, 0.1F)},
                    {"wk", randomTensor({32, 32}, 3, 0.1F)},
                    {"wv", randomTensor({32, 32}, 4, 0.1F)}});
}

Feed maskedFeed(const Shape& shape, const std::vector<int64_t>& mask, unsigned seed) {
  return {{"x", randomTensor({shape[0], shape[1], 32}, seed)},
          {"attention_mask", Tensor::of(ElementType::Int64, shape, mask)}};
}

std::shared_ptr<ListedSamples> unpaddedSamples() {
  std::vector<Feed> feeds(32);
  for (unsigned i = 0; Feed& feed : feeds) feed = maskedFeed({1, 8}, std::vector<int64_t>(8, 1), ++i);
  return std::make_shared<ListedSamples>(std::move(feeds));
}

Bench normalizedProduct(int opset, int irVersion) {
  return {makeModel(
              fmt::format(R"(<ir_version: {}, opset_import: ["": {}]> m (float[N,64] x) => (float[N,64] y) {{
                                   n = LayerNormalization(x, gain)  y = MatMul(n, w) }})",
                          irVersion, opset),
              {{"gain", randomTensor({64})}, {"w", randomTensor({64, 64}, 2)}}),
          randomSamples({4, 64})};
}

}  // namespace

class PortabilityTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void fusedAttentionTakesAPaddedBatchWhereItsQueriesHaveNone() {
    const Bench bench(pooler(), unpaddedSamples());
    const Plan plan = planForTarget("server");
    QCOMPARE(bench.count(plan, "MultiHeadAttention"), 1);
    const Feed batch = maskedFeed({3, 4}, {1, 1, 1, 1, 1, 1, 0, 0, 0, 1, 1, 1}, 99);
    const Tensor expected = Session(bench.model->path, Optimization::Off).run(batch).front();
    const Tensor actual = Session(bench.write(plan), Optimization::Default).run(batch).front();
    QVERIFY(measureError(expected.floats(), actual.floats()).sqnrDb() > 25);
  }

  // Releases before 1.21 refuse or misread one that has to be broadcast over the heads.
  void theMaskOfFusedAttentionHasAPlaneForEachHead() {
    const Bench bench(pooler(), unpaddedSamples());
    Network network = bench.quantizer.apply(planForTarget("server"), {})->network();
    onnx::GraphProto& graph = *network.proto.mutable_graph();
    const std::string mask =
        std::ranges::find(graph.node(), "MultiHeadAttention", &onnx::NodeProto::op_type)->input(5);
    graph.add_output()->set_name(mask);
    QCOMPARE(Session(network, Optimization::Off).run(bench.samples->read(0)).back().shape(),
             (Shape{1, 4, 4, 8}));
  }

  void verificationRunsTheShapesThatTheInputsLeaveOpen() {
    const Scratch folder;
    const auto shapesOf = [&](const Workspace& workspace) {
      std::vector<std::string> names;
      for (const auto& [name, sqnrDb] :
           exportModel(workspace, {}, folder / "q.onnx", Verification::Required).verdict.otherShapes)
        names.push_back(sqnrDb > 25 ? name : "a poor one");
      return listed(names);
    };
    const auto productFor = [](const std::string& input, const std::string& nodes) {
      return Workspace(
          makeModel(
              fmt::format("m (float[{}] x) => (float[] y) <int64[2] row = {{1, 32}}> {{ {} }}", input, nodes),
              {{"w", randomTensor({32, 32})}}),
          dataOf(randomSamples({1, 32})));
    };
    QCOMPARE(shapesOf({pooler(), dataOf(unpaddedSamples())}), "a padded batch of 3 and another length");
    QCOMPARE(shapesOf(productFor("N,32", "y = MatMul(x, w)")), "a batch of 3");
    QCOMPARE(shapesOf(productFor("1,32", "y = MatMul(x, w)")), "");
    QCOMPARE(
        shapesOf({productFor("nodes,32", "y = MatMul(x, w)").sharedModel(), dataOf(randomSamples({8, 32}))}),
        "another length");
    QCOMPARE(shapesOf(productFor("N,32", "r = Reshape(x, row)  y = MatMul(r, w)")), "");
  }

  void aFileThatIgnoresItsMaskOrRefusesABatchFails() {
    using RunSample = std::function<Tensors(int64_t)>;
    const Scratch folder;
    const Workspace workspace(pooler(), dataOf(unpaddedSamples()));
    const Verdict passed = exportModel(workspace, {}, folder / "q.onnx", Verification::Required).verdict;
    const ShapeRuns runs(workspace.model(), *workspace.data().evaluation, scorerOf(workspace, {}, {}), {});
    const Samples& shapes = runs.shapes();
    const Session session(workspace.model().path, Optimization::Off);
    const RunSample right = [&](int64_t i) { return session.run(shapes.read(i)); };
    const auto failuresOf = [&](const RunSample& run) {
      Verdict verdict = passed;
      runs.verify(verdict, run);
      return QString::fromStdString(joined(verdict.failures));
    };
    const RunSample unmasked = [&](int64_t i) {
      Feed feed = shapes.read(i);
      Tensor& mask = feed.at("attention_mask");
      mask = Tensor::of(ElementType::Int64, mask.shape(), std::vector<int64_t>(mask.size(), 1));
      return session.run(feed);
    };
    QCOMPARE(failuresOf(right), "");
    QVERIFY(failuresOf(unmasked).startsWith("On a padded batch of 3"));
    QVERIFY(
        failuresOf([](int64_t) -> std::vector<Tensor> { throw Error("No."); }).contains("does not run on"));
  }

  void theOpsetRisesOnlyForTheNodesThatAreWritten() {
    const Bench bench = normalizedProduct(17, 8);
    const auto needsOf = [&](const Plan& plan) {
      const Network network = bench.quantizer.apply(plan, {})->network();
      return fmt::format("opset {}, {}", network.opset(), leastRuntimeFor(network));
    };
    QCOMPARE(needsOf({}), "opset 17, 1.17");
    QCOMPARE(needsOf(planForTarget("server")), "opset 17, 1.17");
    QCOMPARE(needsOf({.defaults = {.format = Format::Int4}}), "opset 17, 1.17");
    QCOMPARE(needsOf({.defaults = {.format = Format::Int4}, .plainDequantize = true}), "opset 21, 1.19");
    Plan packed = planForTarget("transformers");
    QCOMPARE(needsOf(packed), "opset 17, 1.22");  // the head has 8 bits
    packed.protects = false;
    QCOMPARE(needsOf(packed), "opset 17, 1.17");
  }

  void noReleaseIsNamedForAnUnknownOperator() {
    const auto model = makeModel(
        R"(<ir_version: 8, opset_import: ["": 17, "acme": 1]> g (float[1,8] x) => (float[1,8] y) { y = acme.Neg(x) })");
    QCOMPARE(leastRuntimeFor(*model->network), "");
  }

  void anOpsetWithoutQuantizeLinearIsLowered() {
    const Bench bench = normalizedProduct(28, 13);
    for (const char* target : {"server", "edge", "tensorrt"})
      QVERIFY2(bench.sqnrOf(planForTarget(target), Optimization::Off) > 25, target);
    QVERIFY(bench.count(planForTarget("server"), "QuantizeLinear") > 0);
  }

  void anInputWithADefaultCanStillBeFed() {
    const Bench bench(makeModel(R"(m (float[N,64] x, float[64,4] down, float[4,64] up) => (float[N,64] y) {
        a = MatMul(x, w)  b = MatMul(x, down)  c = MatMul(b, up)  y = Add(a, c) })",
                                {{"w", randomTensor({64, 64})},
                                 {"down", randomTensor({64, 4}, 2)},
                                 {"up", randomTensor({4, 64}, 3)}}),
                      randomSamples({1, 64}));
    for (const Plan& plan : {Plan(), planForTarget("server"), planForTarget("transformers")}) {
      const auto written = readModel(bench.write(plan));
      const onnx::GraphProto& graph = written->network->proto.graph();
      QCOMPARE(graph.input_size(), 3);
      for (const char* adapter : {"down", "up"}) {
        QVERIFY(std::ranges::any_of(graph.node(), [&](const onnx::NodeProto& node) {
          return isOp(node, "MatMul") && node.input(1) == adapter;
        }));
      }
      QVERIFY(bench.layer(plan, "w").weight);
    }
  }

  // As in the merged decoder that optimum writes for T5.
  void aHeadThatIsTiedInBothBranchesExports() {
    const auto branch = [](const char* name) {
      return fmt::format(R"({0} () => (float[N,T,96] {0}_logits) {{
          {0}_rows = Gather(table, input_ids)  {0}_state = LayerNormalization({0}_rows, gain)
          {0}_head = Transpose<perm = [1, 0]>(table)  {0}_logits = MatMul({0}_state, {0}_head) }})",
                         name);
    };
    const auto model =
        makeModel(fmt::format(R"(m (int64[N,T] input_ids) => (float[N,T,96] logits) <int64 few = {{8}}> {{
        count = Size(input_ids)  long = Greater(count, few)
        logits = If(long) <then_branch = {}, else_branch = {}> }})",
                              branch("a"), branch("b")),
                  {{"table", randomTensor({kTinyVocabulary, 64})}, {"gain", randomTensor({64}, 2)}});
    const Scratch folder;
    const Workspace workspace(model, {tokenSamples(*model), tokenSamples(*model, 4, 5)});
    for (const char* target : {"server", "transformers"}) {
      const Verdict verdict =
          exportModel(workspace, planForTarget(target), folder / "q.onnx", Verification::Required).verdict;
      QVERIFY2(verdict.passed(), joined(verdict.failures).c_str());
      QVERIFY(verdict.optimized->sqnrDb() > 30 && verdict.bytes < verdict.floatBytes / 2);
      QVERIFY(measureLayerOutputs(workspace, planForTarget(target))[layerIndex(*model, "table")]->sqnrDb() >
              30);
    }
  }
};

QUANTSCOPE_SUITE(PortabilityTest)
#include "portability_test.moc"
