#include <numeric>

#include "core/prepare/fold.h"
#include "tests/prepare/same_function.h"
#include "tests/quantize/bench.h"
#include "tests/support/suites.h"
#include "tests/support/transformers.h"

using namespace quantscope;
using namespace quantscope::test;

namespace {

// Each row after the first has one more place of padding in front.
Feed feedOf(int64_t keyHeads, int64_t batch, int64_t length, int64_t past) {
  std::vector<int64_t> positions;
  std::vector<int64_t> mask;
  std::vector<int64_t> ids(batch * length);
  std::iota(ids.begin(), ids.end(), 3);
  for (int64_t row = 0; row < batch; ++row) {
    for (int64_t place = 0; place < past + length; ++place) {
      mask.push_back(place < row ? 0 : 1);
      if (place >= past) positions.push_back(std::max<int64_t>(place - row, 0));
    }
  }
  return {{"input_ids", Tensor::of(ElementType::Int64, {batch, length}, ids)},
          {"position_ids", Tensor::of(ElementType::Int64, {batch, length}, positions)},
          {"attention_mask", Tensor::of(ElementType::Int64, {batch, past + length}, mask)},
          {"past_key_values.0.key", randomTensor({batch, keyHeads, past, 8}, 6)},
          {"past_key_values.0.value", randomTensor({batch, keyHeads, past, 8}, 7)}};
}

// Each step is a batch, a length and a past.
void verifySameOutputs(const Model& model, const Network& changed, int64_t keyHeads,
                       const std::vector<std::array<int, 3>>& steps) {
  const Session before(model.path, Optimization::Off);
  const Session after(changed, Optimization::Default);
  for (const auto& [batch, length, past] : steps) {
    const Feed feed = feedOf(keyHeads, batch, length, past);
    const Tensors expected = before.run(feed);
    const Tensors actual = after.run(feed);
    for (size_t i = 0; i < expected.size(); ++i) {
      QCOMPARE(actual[i].shape(), expected[i].shape());
      QVERIFY(measureError(expected[i].floats(), actual[i].floats()).sqnrDb() > 90);
    }
  }
}

}  // namespace

class CachedAttentionTest : public QObject {
  Q_OBJECT

 private Q_SLOTS:
  void theFusedGraphComputesTheSameWithAnyCacheAndPadding() {
    for (const int64_t keyHeads : {1, 2, 4}) {
      const auto model = tinyLlama(keyHeads);
      const Network fused = fuseForRuntime(foldForQuantization(*model->network)).value();
      QCOMPARE(operatorsOf(fused).count("MultiHeadAttention"), 1);
      QCOMPARE(operatorsOf(fused).count("RotaryEmbedding"), 2);
      QVERIFY(!operatorsOf(fused).contains("Softmax"));
      verifySameOutputs(*model, fused, keyHeads, {{1, 5, 0}, {1, 1, 7}, {3, 1, 4}, {3, 4, 6}});
    }
  }

  void aSharedCacheComputesTheSameAndIsNeverMeasured() {
    for (const int64_t keyHeads : {1, 2, 4}) {
      const auto model = tinyLlama(keyHeads);
      const Network shared = withSharedCache(fuseForRuntime(*model->network).value()).value();
      QCOMPARE(operatorsOf(shared).count("GroupQueryAttention"), 1);
      QCOMPARE(GraphIndex(shared).uses("past_key_values.0.key").size(), 1);
      verifySameOutputs(*model, shared, keyHeads, {{1, 5, 0}, {1, 1, 7}, {3, 1, 4}, {1, 4, 6}});
    }
  }

  void aCacheThatAnotherNodeReadsIsNotShared() {
    for (const char* cache : {"past_key_values.0.value", "present.0.key"}) {
      Network network = fuseForRuntime(*tinyLlama(2)->network).value();
      *network.proto.mutable_graph()->add_node() = makeNode("Neg", {cache}, "copy");
      network.proto.mutable_graph()->add_output()->set_name("copy");
      QVERIFY(!withSharedCache(network));
    }
    QVERIFY(!withSharedCache(*tinyLlama(2)->network));
  }

  void paddingInFrontOfAPromptChangesNoRealToken() {
    const auto model = tinyLlama(2);
    const Feed feed = feedOf(2, 2, 4, 0);
    const Tensor expected = Session(model->path, Optimization::Off).run(feed).front();
    const Tensor actual =
        Session(fuseForRuntime(*model->network).value(), Optimization::Default).run(feed).front();
    QVERIFY(!std::isnan(extremes(actual.floats()).low));
    QVERIFY(measureError(expected.floats().last(3 * 32), actual.floats().last(3 * 32)).sqnrDb() > 90);
  }

  void aCacheWithAnEarlierReaderStaysAsItIs() {
    Network network = *tinyLlama(2)->network;
    onnx::GraphProto& graph = *network.proto.mutable_graph();
    *graph.add_node() = makeNode("Neg", {"present.0.key"}, "copy");
    graph.add_output()->set_name("copy");
    for (int i = graph.node_size() - 1; graph.node(i - 1).output(0) != "present.0.key"; --i)
      graph.mutable_node()->SwapElements(i, i - 1);
    QVERIFY(!fuseForRuntime(network));
  }

  void onlyTheRuntimesOwnTargetsFuseADecoder() {
    const Bench bench(tinyLlama(2), std::make_shared<ListedSamples>(std::vector{feedOf(2, 1, 6, 0)}));
    QCOMPARE(
        bench.count({.target = "transformers", .defaults = {.format = Format::Int4}}, "MultiHeadAttention"),
        1);
    QCOMPARE(bench.count({}, "MultiHeadAttention"), 0);
  }
};

QUANTSCOPE_SUITE(CachedAttentionTest)
#include "cached_attention_test.moc"
