#include <fmt/format.h>

#include "core/prepare/fold.h"
#include "tests/prepare/same_function.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

constexpr int64_t kHeads = 4;
constexpr int64_t kHeadWidth = 8;

// One attention layer of a Llama, as torch exports it.
std::shared_ptr<const Model> llamaAttention(int64_t keyHeads) {
  const auto rotated = [](const char* x) {
    return fmt::format(
        R"({0}l = Slice({0}, zero, half, last)  {0}h = Slice({0}, half, whole, last)  {0}n = Neg({0}h)
        {0}t = Concat<axis = -1>({0}n, {0}l)  {0}c = Mul({0}, cos)  {0}s = Mul({0}t, sin)  {0}r = Add({0}c, {0}s) )",
        x);
  };
  const auto projected = [](const char* x) {
    return fmt::format(
        "{0}0 = MatMul(x, w{0})  {0}1 = Reshape({0}0, heads)  {0} = Transpose<perm = [0, 2, 1, 3]>({0}1) ",
        x);
  };
  const auto repeated = [](const char* x, const char* cache) {
    return fmt::format(
        R"({0}u = Unsqueeze("{1}", two)  {0}e = Expand({0}u, copies)  {0}all = Reshape({0}e, flat) )", x,
        cache);
  };
  const std::string text = fmt::format(
      R"(m (float[batch, length, 32] x, int64[batch, length] position_ids, int64[batch, total] attention_mask,
          float[batch, {0}, past, 8] "past_key_values.0.key", float[batch, {0}, past, 8] "past_key_values.0.value")
        => (float[batch, length, 32] y, float[batch, {0}, total, 8] "present.0.key", float[batch, {0}, total, 8] "present.0.value")
        <int64[4] heads = {{0, 0, -1, 8}}, int64[3] joined = {{0, 0, -1}}, int64[5] copies = {{1, 1, {1}, 1, 1}},
         int64[4] flat = {{0, 4, -1, 8}}, int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] half = {{4}},
         int64[1] whole = {{8}}, int64[1] last = {{3}}, int64[2] around = {{1, 3}}, int64[2] middle = {{1, 2}},
         float[8] rates = {{1, 0.3, 0.1, 0.03, 1, 0.3, 0.1, 0.03}}, float root = {{0.5}}, float nothing = {{0}}> {{
        p0 = Cast<to = 1>(position_ids)  p = Unsqueeze(p0, around)  angles = Mul(p, rates)  cos = Cos(angles)  sin = Sin(angles)
        asking = Shape<start = 1, end = 2>(x)  known = Shape<start = 1>(attention_mask)
        square = Concat<axis = 0>(asking, known)  earlier = Sub(known, asking)  offset = Squeeze(earlier)
        blank = ConstantOfShape(square)  all = Equal(blank, blank)  causal = Trilu<upper = 0>(all, offset)
        m0 = Unsqueeze(attention_mask, middle)  m1 = Cast<to = 9>(m0)  seen = And(causal, m1)
        {2}
        "present.0.key" = Concat<axis = -2>("past_key_values.0.key", kr)
        "present.0.value" = Concat<axis = -2>("past_key_values.0.value", v)
        {3}
        count = Shape<start = 2, end = 3>(kall)  cut = Slice(seen, zero, count, last)  bias = Where(cut, nothing, never)
        turned = Transpose<perm = [0, 1, 3, 2]>(kall)  a = Mul(qr, root)  b = Mul(turned, root)  scores = MatMul(a, b)
        masked = Add(scores, bias)  shares = Softmax(masked)  lost = IsNaN(shares)  safe = Where(lost, nothing, shares)
        mixed = MatMul(safe, vall)  back = Transpose<perm = [0, 2, 1, 3]>(mixed)  rows = Reshape(back, joined)
        y = MatMul(rows, wo) }})",
      keyHeads, kHeads / keyHeads,
      projected("q") + projected("k") + projected("v") + rotated("q") + rotated("k"),
      repeated("k", "present.0.key") + repeated("v", "present.0.value"));
  return makeModel(text, {{"wq", randomTensor({32, 32}, 1, 0.3F)},
                          {"wk", randomTensor({32, keyHeads * kHeadWidth}, 2, 0.3F)},
                          {"wv", randomTensor({32, keyHeads * kHeadWidth}, 3, 0.3F)},
                          {"wo", randomTensor({32, 32}, 4, 0.3F)},
                          {"never", Tensor::of(ElementType::Float32, {}, std::vector{-INFINITY})}});
}

// Each row after the first has one more place of padding in front.
Feed feedOf(int64_t keyHeads, int64_t batch, int64_t length, int64_t past) {
  std::vector<int64_t> positions;
  std::vector<int64_t> mask;
  for (int64_t row = 0; row < batch; ++row) {
    for (int64_t place = 0; place < past + length; ++place) {
      mask.push_back(place < row ? 0 : 1);
      if (place >= past) positions.push_back(std::max<int64_t>(place - row, 0));
    }
  }
  return {{"x", randomTensor({batch, length, 32}, 5)},
          {"position_ids", Tensor::of(ElementType::Int64, {batch, length}, positions)},
          {"attention_mask", Tensor::of(ElementType::Int64, {batch, past + length}, mask)},
          {"past_key_values.0.key", randomTensor({batch, keyHeads, past, kHeadWidth}, 6)},
          {"past_key_values.0.value", randomTensor({batch, keyHeads, past, kHeadWidth}, 7)}};
}

}  // namespace

class CachedAttentionTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theFusedGraphComputesTheSameWithAnyCacheAndPadding() {
    for (const int64_t keyHeads : {1, 2, 4}) {
      const auto model = llamaAttention(keyHeads);
      const Network fused = fuseForRuntime(foldForQuantization(*model->network)).value();
      QCOMPARE(operatorsOf(fused).count("MultiHeadAttention"), 1);
      QCOMPARE(operatorsOf(fused).count("RotaryEmbedding"), 2);
      QVERIFY(!operatorsOf(fused).contains("Softmax"));
      const Session before(model->path, Optimization::Off);
      const Session after(fused, Optimization::Default);
      for (const auto& [batch, length, past] : {std::array{1, 5, 0}, {1, 1, 7}, {3, 1, 4}, {3, 4, 6}}) {
        const Feed feed = feedOf(keyHeads, batch, length, past);
        const Tensors expected = before.run(feed);
        const Tensors actual = after.run(feed);
        for (size_t i = 0; i < expected.size(); ++i) {
          QCOMPARE(actual[i].shape(), expected[i].shape());
          QVERIFY(measureError(expected[i].floats(), actual[i].floats()).sqnrDb() > 90);
        }
      }
    }
  }

  void paddingInFrontOfAPromptChangesNoRealToken() {
    const auto model = llamaAttention(2);
    const Feed feed = feedOf(2, 2, 4, 0);
    const Tensor expected = Session(model->path, Optimization::Off).run(feed).front();
    const Tensor actual =
        Session(fuseForRuntime(*model->network).value(), Optimization::Default).run(feed).front();
    QVERIFY(!std::isnan(extremes(actual.floats()).low));
    QVERIFY(measureError(expected.floats().last(3 * 32), actual.floats().last(3 * 32)).sqnrDb() > 90);
  }

  void onlyTheRuntimesOwnTargetsFuseADecoder() {
    const Bench bench(llamaAttention(2), std::make_shared<ListedSamples>(std::vector{feedOf(2, 1, 6, 0)}));
    QCOMPARE(
        bench.count({.target = "transformers", .defaults = {.format = Format::Int4}}, "MultiHeadAttention"),
        1);
    QCOMPARE(bench.count({}, "MultiHeadAttention"), 0);
  }
};

QUANTSCOPE_SUITE(CachedAttentionTest)
#include "cached_attention_test.moc"
