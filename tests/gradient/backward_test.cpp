#include <numeric>

#include "core/gradient/backward_graph.h"
#include "core/gradient/spelling/spelling.h"
#include "core/prepare/fold.h"
#include "core/runtime/session.h"
#include "core/stats/error_metrics.h"
#include "tests/support/suites.h"
#include "tests/support/test_models.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

double dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.floats().begin(), a.floats().end(), b.floats().begin(), 0.0);
}

Tensor moved(const Tensor& values, const Tensor& direction, float step) {
  Tensor result(ElementType::Float32, values.shape());
  std::ranges::transform(values.floats(), direction.floats(), result.fill<float>().begin(),
                         [&](float x, float d) { return x + step * d; });
  return result;
}

// `constants` are initializers in onnx's text syntax. All float inputs are differentiated.
void addCase(const QString& inputs, const QString& body, const QString& constants = {},
             const Initializers& weights = {}, int opset = 21) {
  const QString text =
      QString(
          R"(<ir_version: 10, opset_import: ["" : %1, "com.microsoft" : 1]> m (%2) => (float[] y) %3 { %4 })")
          .arg(QString::number(opset), inputs, constants.isEmpty() ? "" : "<" + constants + ">", body);
  QTest::addRow("%s", qPrintable(body.simplified().left(200))) << makeModel(text.toStdString(), weights);
}

void addElementwiseCases() {
  for (const char* op : {"Identity",
                         "Dropout",
                         "Neg",
                         "Abs",
                         "Exp",
                         "Sin",
                         "Cos",
                         "Atan",
                         "Erf",
                         "Tanh",
                         "Sigmoid",
                         "Softplus",
                         "Softsign",
                         "Relu",
                         "ThresholdedRelu",
                         "LeakyRelu<alpha = 0.3>",
                         "Elu<alpha = 0.5>",
                         "Celu<alpha = 2.0>",
                         "Selu",
                         "HardSigmoid<alpha = 0.4>",
                         "Mish",
                         "Gelu",
                         "Gelu<approximate = \"tanh\">",
                         "Cast<to = 1>"})
    addCase("float[3,8] a", QString("y = %1(a)").arg(op));
  for (const char* op : {"Log", "Sqrt", "Reciprocal"})
    addCase("float[3,8] a", QString("p = Exp(a)  y = %1(p)").arg(op));
  addCase("float[3,8] a", "p = Mul(a, four)  y = HardSwish(p)", "float four = {4}");
  addCase("float[3,8] a", "y = Clip(a, low, high)", "float low = {-0.5}, float high = {0.7}");
  addCase("float[3,8] a", "y = PRelu(a, slopes)", {}, {{"slopes", randomTensor({8})}});
  addCase("float[3,8] a", "y = Pow(a, two)", "float two = {2}");
  for (const char* op : {"Add", "Sum", "Mean", "Sub", "Mul", "Div", "Pow", "Max", "Min"})
    addCase("float[2,3,1] a, float[3,4] b", QString("p = Exp(a)  q = Exp(b)  y = %1(p, q)").arg(op));
  addCase("float[2,3] a, float[3] b", "c = Less(a, zero)  y = Where(c, a, b)", "float zero = {0}");
  addCase("float[3,1] a", "y = Expand(a, shape)", "int64[3] shape = {2, 3, 4}");
}

void addMovementCases() {
  const QString cube = "float[2,4,6] a";
  addCase(cube, "p = Reshape(a, shape)  q = Unsqueeze(p, first)  r = Squeeze(q, first)  y = Flatten(r)",
          "int64[2] shape = {8, -1}, int64[1] first = {0}");
  addCase(cube, "p = Transpose<perm = [2, 0, 1]>(a)  y = Transpose(p)");
  addCase("float[2,3] a, float[2,5] b", "y = Concat<axis = -1>(a, b, a)");
  addCase(cube, "p, q, r = Split<axis = 2, num_outputs = 3>(a)  y = Mul(p, r)");
  addCase(cube, "y = Slice(a, starts, ends, axes)",
          "int64[2] starts = {1, -4}, int64[2] ends = {3, 100}, int64[2] axes = {1, -1}");
  addCase(cube, "y = Slice(a, start, end, axis, step)",
          "int64[1] start = {-1}, int64[1] end = {0}, int64[1] axis = {2}, int64[1] step = {-2}");
  for (const char* mode : {"constant", "reflect", "edge"})
    addCase(cube, QString("y = Pad<mode = \"%1\">(a, pads)").arg(mode), "int64[6] pads = {0, 1, 2, 0, 0, 3}");
  addCase(cube, "y, places = TopK(a, k)", "int64[1] k = {2}");
  addCase(cube, "y = Gather<axis = 1>(a, places)", "int64[3] places = {3, 0, -1}");
  addCase("float[2,3] a", "y = GatherElements<axis = 1>(a, places)", "int64[2,2] places = {0, 0, 2, 1}");
  addCase(cube, "y = GatherND(a, places)", "int64[2,2] places = {0, 3, 1, 1}");
  addCase("float[4,3] a, float[2,3] b", "y = ScatterND(a, places, b)", "int64[2,1] places = {3, 1}");
  addCase("float[2,3] a, float[2,1] b", "y = ScatterElements<axis = 1>(a, places, b)",
          "int64[2,1] places = {2, 0}");
  addCase(cube, "p = Tile(a, repeats)  y = Trilu(p)", "int64[3] repeats = {1, 2, 1}");
  addCase(cube, "y = Compress<axis = 0>(a, kept)", "bool[2] kept = {0, 1}");
  addCase("float[3,2,2] a", "y = ReverseSequence(a, lengths)", "int64[2] lengths = {3, 2}");
  addCase("float[1,8,2,4] a",
          "p = DepthToSpace<blocksize = 2, mode = \"CRD\">(a)  y = SpaceToDepth<blocksize = 2>(p)");
}

void addReductionCases() {
  const QString cube = "float[2,4,6] a";
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare", "ReduceL1",
                         "ReduceL2", "ReduceLogSumExp"}) {
    addCase(cube, QString("y = %1<keepdims = 0>(a, axes)").arg(op), "int64[2] axes = {0, -1}");
    addCase(cube, QString("y = %1(a)").arg(op));
  }
  for (const char* op :
       {"GlobalAveragePool", "GlobalMaxPool", "Softmax<axis = 1>", "LogSoftmax", "LpNormalization"})
    addCase(cube, QString("y = %1(a)").arg(op));
  addCase(cube, "y = CumSum<exclusive = 1>(a, axis)", "int64 axis = {1}");
  const Initializers parameters{
      {"six", randomTensor({6})}, {"four", randomTensor({4})}, {"offset", randomTensor({4}, 2)}};
  for (const char* op : {"LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization"})
    addCase(cube, QString("y = %1(a, six)").arg(op), {}, parameters, 23);
  addCase(cube, "y = InstanceNormalization(a, four, offset)", {}, parameters);
  addCase(cube, "y = GroupNormalization<num_groups = 2>(a, four, offset)", {}, parameters);
  addCase(cube, "variance = Exp(four)  y = BatchNormalization(a, four, offset, offset, variance)", {},
          parameters);
}

void addProductCases() {
  for (const char* inputs :
       {"float[2,3,4] a, float[4,5] b", "float[2,1,3,4] a, float[3,4,5] b", "float[3,4] a, float[2,4,5] b"})
    addCase(inputs, QString("[\"%1\"] y = MatMul(a, b)").arg(inputs));
  addCase("float[3,4] a", "y = MatMul(a, vector)", {}, {{"vector", randomTensor({4})}});
  addCase("float[3,4] a, float[4,5] b, float[5] c", "y = Gemm<alpha = 2.0, beta = 3.0>(a, b, c)");
  addCase("float[4,3] a, float[5,4] b", "y = Gemm<transA = 1, transB = 1>(a, b)");
  addCase("float[2,3,4] a, float[2,5,4] b", "y = Einsum<equation = \"bqc, bkc -> bqk\">(a, b)");

  const QString image = "float[1,4,7,8] a";
  const Initializers kernels{{"w", randomTensor({6, 2, 3, 2})}, {"t", randomTensor({4, 3, 3, 2})}};
  for (const char* window : {"pads = [1, 0, 2, 1]", "dilations = [2, 1]", "pads = [3, 3, 0, 0]",
                             "strides = [2, 3], pads = [1, 0, 0, 1]",
                             "strides = [2, 2], auto_pad = \"SAME_UPPER\"", "auto_pad = \"SAME_LOWER\""}) {
    addCase(image, QString("y = Conv<group = 2, %1>(a, w)").arg(window), {}, kernels);
    addCase(image, QString("y = ConvTranspose<group = 2, %1>(a, t)").arg(window), {}, kernels);
  }
  for (const char* window :
       {"strides = [2, 2], pads = [1, 1, 1, 1]", "strides = [3, 2]", "auto_pad = \"SAME_UPPER\""}) {
    for (const char* op : {"MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "})
      addCase(image, QString("y = %1kernel_shape = [3, 2], %2>(a)").arg(op, window));
  }
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    addCase(image, QString("y = Resize<mode = \"%1\">(a, , scales)").arg(mode),
            "float[4] scales = {1, 1, 2, 1.7}");
    addCase(
        image,
        QString(R"(y = Resize<mode = "%1", coordinate_transformation_mode = "align_corners">(a, , , sizes))")
            .arg(mode),
        "int64[4] sizes = {1, 4, 5, 11}");
  }
}

void addFusedCases() {
  const QString hidden = "float[1,3,32] a, float[1,3,32] b";
  const Initializers weights{{"gain", randomTensor({32})},
                             {"bias", randomTensor({32}, 2)},
                             {"cos", randomTensor({8, 8}, 3)},
                             {"sin", randomTensor({8, 8}, 4)},
                             {"qkv", randomTensor({32, 96}, 5, 0.2F)},
                             {"biases", randomTensor({96}, 6)},
                             {"keys", randomTensor({1, 1, 2, 16}, 7)},
                             {"values", randomTensor({1, 1, 2, 16}, 8)},
                             {"kernel", randomTensor({3, 3, 1}, 9)}};
  const QString constants =
      "int64[1,3] positions = {2, 3, 4}, int32[1] last = {4}, int32 total = {5}, int32[1] prompt = {2}, "
      "int32 three = {3}, int32[1,3] mask = {1, 1, 0}";
  for (const char* body :
       {"y = @Gelu(a)", "y = @BiasGelu(a, bias)", "y = @FastGelu(a, bias)", "y = @QuickGelu(a)",
        "y = @SkipLayerNormalization(a, b, gain, bias, bias)",
        "p, , , q = @SkipSimplifiedLayerNormalization(a, b, gain)  y = Mul(p, q)",
        "y = @FusedMatMul<transB = 1, alpha = 0.5>(a, b)",
        "p = Flatten<axis = 2>(a)  y = @FusedGemm<activation = \"LeakyRelu\", activation_alpha = 0.2>(p, "
        "qkv, biases)",
        "y = @FusedConv<activation = \"Clip\", activation_params = [-1.0, 2.0]>(a, kernel)",
        "y = @RotaryEmbedding(a, positions, cos, sin)",
        "y = @RotaryEmbedding<interleaved = 1, num_heads = 1, rotary_embedding_dim = 16>(a, positions, cos, "
        "sin)",
        "y = RotaryEmbedding<num_heads = 2>(a, cos, sin, positions)",
        "y = @MultiHeadAttention<num_heads = 2>(a, b, b, biases, mask)",
        "y = @MultiHeadAttention<num_heads = 2, unidirectional = 1>(a, b, a)",
        "y = @Attention<num_heads = 2>(a, qkv, biases, prompt)",
        "p = Concat<axis = 2>(a, b)  y, k, v = @GroupQueryAttention<num_heads = 2, kv_num_heads = 1, "
        "do_rotary = 1>(p, , , keys, values, last, total, cos, sin)",
        "y, k, v = @GroupQueryAttention<num_heads = 2, kv_num_heads = 2, softcap = 2.0, local_window_size = "
        "2>(a, b, a, , , prompt, three)"})
    addCase(hidden, QString(body).replace("@", "com.microsoft."), constants, weights, 23);
  addCase("float[5,8] words, float[3,8] places",
          "y, lengths = com.microsoft.EmbedLayerNormalization(ids, , words, places, , gain, gain)",
          "int32[1,3] ids = {4, 1, 4}", {{"gain", randomTensor({8})}});
}

}  // namespace

class GradientRulesTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void eachRuleAgreesWithFiniteDifferences_data() {
    QTest::addColumn<std::shared_ptr<const Model>>("model");
    for (const auto addCases :
         {addElementwiseCases, addMovementCases, addReductionCases, addProductCases, addFusedCases})
      addCases();
  }

  // The differences come from the runtime's own kernels, also where the backward graph spells those out.
  void eachRuleAgreesWithFiniteDifferences() {
    QFETCH(const std::shared_ptr<const Model>, model);
    Feed feed;
    std::unordered_set<std::string> inputs;
    for (const Port& input : model->inputs)
      feed[*inputs.insert(input.name).first] = randomTensor(*input.shape, 20 + inputs.size());
    const Session original(model->path, Optimization::Off);
    const Tensor result = original.run(feed).front();
    // Fused products are split as the model is folded.
    const bool splits =
        std::ranges::any_of(model->network->proto.graph().node(), [](const onnx::NodeProto& node) {
          return node.op_type() == "FusedConv" || node.op_type() == "FusedGemm";
        });
    Network forward = splits ? foldForQuantization(*model->network)
                             : spellOutFusedOperators(*model->network).value_or(*model->network);
    removeUnused(forward);
    QVERIFY(measureError(result.floats(), Session(forward, Optimization::Off).run(feed).front().floats())
                .sqnrDb() > 80);

    BackwardFront front{{"y"}};
    const Network backward =
        backwardGraph(forward, exampleOf(forward, feed, {}), activeValues(forward, inputs), {}, front);
    QVERIFY(front.lost.empty() && !front.carried.empty());
    const Tensor seed = feed[incomingGradientOf("y")] = randomTensor(result.shape(), 7);
    const Tensors gradients = Session(backward, Optimization::Faithful).run(feed);

    constexpr float kStep = 5e-4F;
    auto gradient = gradients.begin();
    for (const Port& input : model->inputs) {
      const Tensor direction = randomTensor(*input.shape, 8);
      const auto errorAt = [&](float step) {
        Feed changed = feed;
        changed[input.name] = moved(feed.at(input.name), direction, step);
        return dot(seed, original.run(changed).front());
      };
      const double slope = (errorAt(kStep) - errorAt(-kStep)) / (2 * kStep);
      if (!front.carried.contains(input.name)) {
        QCOMPARE(slope, 0);
        continue;
      }
      QCOMPARE(gradient->shape(), *input.shape);
      QVERIFY2(std::abs(dot(*gradient, direction) - slope) < 0.01 * std::sqrt(dot(*gradient, *gradient)),
               input.name.c_str());
      ++gradient;
    }
  }

  void anOperatorWithoutARuleLosesWhatLiesBeforeIt() {
    const auto model = makeModel(
        "m (float[1,4,2,2] a, float[1,4,2,2] b) => (float[] y) { p = Neg(a)  q = LRN<size = 3>(p)  y = "
        "Add(q, b) }");
    const Network& forward = *model->network;
    const Feed feed{{"a", randomTensor({1, 4, 2, 2})}, {"b", randomTensor({1, 4, 2, 2})}};
    BackwardFront front{{"y"}};
    backwardGraph(forward, exampleOf(forward, feed, {}), activeValues(forward, {"a", "b"}), {}, front);
    QCOMPARE(front.lost, (std::set<std::string>{"a", "p"}));
    QCOMPARE(front.carried, std::set<std::string>{"b"});
    QCOMPARE(front.obstacles, std::set<std::string>{"LRN"});
  }
};

QUANTSCOPE_SUITE(GradientRulesTest)
#include "backward_test.moc"
