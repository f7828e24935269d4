#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include "core/formats/convert.h"
#include "core/model/layer_titles.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// The layer "w" of a graph whose other values are x, the integers i, and these lists.
Layer layerIn(const std::string& body, const Shape& shape) {
  const auto model = makeModel(R"(g (float[] x, int64[] i) => (float[] y)
      <int64[1] zero = {0}, int64[1] two = {2}, int64[1] four = {4}, int64[1] open = {-1}, int64[2] pair = {1, 0},
       int64[2] twice = {2, 1}, int64[2] rows = {-1, 6}, int64[3] heads = {2, 3, 4}, int64[3] batch = {5, 1, 1}> {)" +
                                   body + "}",
                               {{"w", randomTensor(shape)}});
  return model->layers[layerIndex(*model, "w")];
}

// A chain of MatMuls with these node and weight names, and the scope that each gets.
std::vector<std::string> scopesOf(const std::vector<std::pair<std::string, std::string>>& names) {
  std::string body;
  Initializers weights;
  for (const auto& [node, weight] : names) {
    body +=
        fmt::format(R"(["{}"] v{} = MatMul(v{}, "{}") )", node, weights.size() + 1, weights.size(), weight);
    weights[weight] = randomTensor({2, 2});
  }
  const auto model =
      makeModel(fmt::format("g (float[] v0) => (float[] v{}) {{ {} }}", names.size(), body), weights);
  std::vector<std::string> scopes;
  for (const Layer& layer : model->layers) scopes.push_back(fmt::format("{}", fmt::join(layer.scope, " > ")));
  return scopes;
}

}  // namespace

class LayersTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void aMadeUpNameGivesWayToTheModules() {
    const auto model = makeModel(R"(g (float[] a) => (float[] e) {
        ["/model/layers.11/mlp/down_proj/MatMul"] b = MatMul(a, "onnx::MatMul_9568")
        ["/layer1/layer1.0/fc/MatMul"] c = MatMul(b, val_3)
        ["/head/MatMul"] d = MatMul(c, "head.weight_merged_0")
        e = MatMul(d, val_4) })",
                                 {{"onnx::MatMul_9568", randomTensor({2, 2})},
                                  {"val_3", randomTensor({2, 2})},
                                  {"head.weight_merged_0", randomTensor({2, 2})},
                                  {"val_4", randomTensor({2, 2})}});
    std::vector<std::string> titles;
    for (const Layer& layer : model->layers) titles.push_back(layer.title);
    QCOMPARE(titles,
             (std::vector<std::string>{"layers.11.mlp.down_proj", "layer1.0.fc", "head.weight", "val_4"}));

    onnx::NodeProto exported;
    auto& scopes = *exported.add_metadata_props();
    scopes.set_key("pkg.torch.onnx.name_scopes");
    scopes.set_value("['', 'blocks.0', 'blocks.0.attn.qkv', 'linear_4']");
    QCOMPARE(moduleOf(exported), "blocks.0.attn.qkv");
  }

  void weightsAreFoundOnTheirOutputAxis() {
    struct Case {
      std::string body;
      Shape shape;
      int axis;
    };
    const Case cases[] = {
        {"y = Conv(x, w)", {4, 4, 3}, 0},
        {"y = Conv(x, w)", {1, 4, 1, 1}, 0},
        {"y = ConvTranspose <group = 2> (x, w)", {4, 4, 3, 3}, 1},
        {"y = ConvTranspose <group = 4> (x, w)", {4, 1, 3, 3}, 0},
        {"y = MatMul(x, w)", {3, 4, 4}, 2},
        {"y = MatMul(w, x)", {3, 4, 4}, 1},
        {"y = Gemm(x, w)", {4, 4}, 1},
        {"y = Gemm <transB = 1> (x, w)", {4, 4}, 0},
        {"y = Gemm(w, x)", {4, 4}, 0},
        {"y = Gemm <transA = 1> (w, x)", {4, 4}, 1},
        {"y = Gather(w, i)", {4, 4}, 0},
        {"length = Shape(i) places = Slice(pair, pair, length) y = Gather(w, places)", {4, 4}, 0},
        {"y = Gather <axis = -1> (w, i)", {4, 4}, 1},
        {"y = LSTM(x, w, x)", {2, 16, 4}, 1},
        {"y = GRU(x, x, w)", {1, 12, 4}, 1},
        {"y = RNN(x, w, w)", {1, 4, 4}, 1},
        {R"(y = Einsum <equation = "bi,oi->bo"> (x, w))", {4, 4}, 0},
        {R"(y = Einsum <equation = "...oi, ...i -> ...o"> (w, x))", {3, 4, 4}, 1},
        {R"(y = Einsum <equation = "bhi,hoi->boh"> (x, w))", {3, 4, 4}, 1},
        {R"(y = Einsum <equation = "ij,jk"> (x, w))", {4, 4}, 1},
        {"a = Identity(w) b = Cast <to = 10> (a) c = Transpose(b) y = MatMul(x, c)", {4, 4}, 0},
        {"a = Transpose <perm = [3, 2, 0, 1]> (w) y = Conv(x, a)", {3, 3, 4, 4}, 3},
        {"a = Reshape(w, rows) y = MatMul(x, a)", {2, 2, 6}, 2},
        {"a = Flatten(w) b = Transpose(a) y = MatMul(x, b)", {4, 2, 2}, 0},
        {"a = Squeeze(w, zero) b = Unsqueeze(a, open) y = Conv(x, b)", {1, 4, 4}, 1},
        {"s = Shape <start = 1, end = 2> (w) t = Concat <axis = 0> (open, s) a = Reshape(w, t) y = MatMul(x, "
         "a)",
         {2, 4, 1},
         1},
        {"a = Slice(w, zero, two) b = Slice(w, two, four) c = Concat <axis = 0> (b, a) d = Unsqueeze(c, "
         "zero) y = RNN(x, d, x)",
         {4, 4},
         0},
        {"a = Slice(w, zero, i) y = MatMul(x, a)", {4, 4}, 1},
        {"a, b = Split <axis = 1> (w) y = MatMul(x, b)", {4, 4}, 1},
        {"a = Expand(w, batch) y = MatMul(a, x)", {4, 4}, 0},
        {"a = Tile(w, twice) y = MatMul(x, a)", {4, 4}, 1},
        {"a = Gather(w, pair) y = MatMul(x, a)", {3, 4, 4}, 2},
        {"y = Loop(i, , x) <body = b (int64 n, bool c, float[] s) => (bool c, float[] t) { a = Transpose(w) "
         "t = MatMul(s, a) }>",
         {4, 4},
         0},
        {"y = Scan(x, w) <num_scan_inputs = 1, body = b (float[] s, float[] m) => (float[] t) { t = "
         "MatMul(s, m) }>",
         {3, 4, 4},
         2},
    };
    for (const auto& [body, shape, axis] : cases) {
      const Layer layer = layerIn(body, shape);
      QVERIFY2(layer.quantizable && layer.channelAxis == axis, body.c_str());
      const ChannelLayout wanted = {elementCount({shape.begin(), shape.begin() + axis}), shape[axis],
                                    elementCount({shape.begin() + axis + 1, shape.end()})};
      QVERIFY2(layer.layout == wanted, body.c_str());
    }
  }

  void channelsNeedNotBeAWholeAxis() {
    const Layer flat =
        layerIn("a = Reshape(w, heads) b = Transpose <perm = [0, 2, 1]> (a) y = MatMul(x, b)", {24});
    QCOMPARE(flat.layout, (ChannelLayout{2, 3, 4}));
    QVERIFY(!flat.channelAxis);
    QCOMPARE(layerIn("a = Reshape(w, rows) y = MatMul(x, a)", {4, 2, 3}).layout, (ChannelLayout{4, 6, 1}));
    const Layer vector = layerIn("y = MatMul(x, w)", {8});
    QVERIFY(vector.quantizable && !vector.channelAxis);
    QCOMPARE(vector.layout, (ChannelLayout{1, 1, 8}));
  }

  void otherTensorsAreListedWithAReason() {
    const std::pair<std::string, std::string> cases[] = {
        {"y = Gemm(x, x, w)", "bias"},
        {"a = Transpose(w) y = Add(x, a)", "bias"},
        {"y = LayerNormalization(x, w)", "normalization"},
        {"y = Mul(x, w)", "scale"},
        {"y = Where(i, x, w)", "mask"},
        {"a = QuantizeLinear(w, x) b = DequantizeLinear(a, x) y = MatMul(x, b)", "already quantized"},
        {"y = vendor.MatMul(x, w)", "custom operator vendor.MatMul"},
        {"y = Conv(w, x)", "not the weight"},
        {"a = Cast <to = 7> (w) y = MatMul(i, a)", "Cast"},
        {"a = Concat <axis = 0> (w, x) y = MatMul(x, a)", "Concat"},
        {R"(y = Einsum <equation = "bij,ij->bij"> (x, w))", "Einsum"},
        {"a = Gather(w, pair) y = Add(x, a)", "offset"},
        {"y = Relu(x)", "No node"},
    };
    for (const auto& [body, words] : cases) {
      const Layer layer = layerIn(body, {4, 4});
      QVERIFY2(!layer.quantizable && layer.reason.find(words) != std::string::npos, body.c_str());
    }
    QCOMPARE(layerIn("y = MatMul(x, w)", {0, 4}).reason, "It is empty.");
  }

  void aTiedWeightIsOneLayerInOrderOfFirstUse() {
    const auto model = makeModel(
        R"(g (int64[N] i) => (float[N, 6] y) {
        t = Transpose(table)  [embed] e = Gather(table, i)  h = Gemm(e, mixer, bias)  [head] y = MatMul(h, t) })",
        {{"table", randomTensor({6, 4})}, {"mixer", randomTensor({4, 4})}, {"bias", randomTensor({4})}});
    QCOMPARE(model->layers.size(), 3);
    QCOMPARE(model->layers[0].op, "Gather");
    QCOMPARE(model->layers[0].nodes, (std::vector<std::string>{"embed", "head"}));
    QCOMPARE(model->layers[1].id.name, "mixer");
    QCOMPARE(model->layers[2].id.name, "bias");
  }

  void everyFloatTypeCanBeAWeight() {
    for (const ElementType type : {ElementType::Float16, ElementType::BFloat16, ElementType::Float64}) {
      const auto model = makeModel("g (float[] x) => (float[] y) { a = Cast <to = 1> (w) y = MatMul(x, a) }",
                                   {{"w", convert(randomTensor({32, 32}), type)}});
      QVERIFY(model->layers.at(0).quantizable);
      QCOMPARE(model->layers[0].source.read().type(), type);
    }
  }

  void scopesFollowNodeNamesWithoutChainsOfOnlyChildren() {
    QCOMPARE(scopesOf({{"/model/encoder/layer.0/attention/query/MatMul", "onnx::MatMul_1"},
                       {"/model/encoder/layer.0/attention/key/MatMul", "onnx::MatMul_2"},
                       {"/model/head/MatMul", "head.weight"}}),
             (std::vector<std::string>{"encoder/layer.0/attention", "encoder/layer.0/attention", ""}));
  }

  void scopesFallBackToTensorNames() {
    QCOMPARE(
        scopesOf({{"a", "blocks.0.up.weight"}, {"b", "blocks.0.down.weight"}, {"c", "blocks.1.up.weight"}}),
        (std::vector<std::string>{"blocks.0", "blocks.0", ""}));
  }

  void manyLayersWithoutStructureAreGroupedInOrder() {
    std::vector<std::pair<std::string, std::string>> names(21);
    for (size_t i = 0; i < names.size(); ++i)
      names[i] = {fmt::format("p2o.MatMul.{}", i), fmt::format("linear_{}.w_0", i)};
    const std::vector<std::string> scopes = scopesOf(names);
    QCOMPARE(scopes[9], "Layers 1–10");
    QCOMPARE(scopes[10], "Layers 11–21");
    QCOMPARE(scopes[20], "Layers 11–21");
  }
};

QUANTSCOPE_SUITE(LayersTest)
#include "layers_test.moc"
