#include "tests/support/transformers.h"

#include <random>

namespace quantscope::test {
namespace {

constexpr int64_t kWidth = 32;

// From `input_ids` to `q`, `k` and `v`, each as batch, heads, positions, width.
constexpr const char* kProjections = R"(
  heads = Constant<value = int64[4] {0, 0, 2, 16}>()
  x = Gather(embedding, input_ids)
  normal = LayerNormalization(x, gain)
  q0 = MatMul(normal, query)  q1 = Reshape(q0, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
  k0 = MatMul(normal, key)    k1 = Reshape(k0, heads)  k = Transpose<perm = [0, 2, 1, 3]>(k1)
  v0 = MatMul(normal, value)  v1 = Reshape(v0, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1))";

// From `keys`, `values` and the boolean `seen` to `hidden`.
constexpr const char* kAttention = R"(
  joined = Constant<value = int64[3] {0, 0, 32}>()
  never = Constant<value = float {-10000}>()
  turned = Transpose<perm = [0, 1, 3, 2]>(keys)
  scores = MatMul(q, turned)  masked = Where(seen, scores, never)  shares = Softmax(masked)
  mixed = MatMul(shares, values)  back = Transpose<perm = [0, 2, 1, 3]>(mixed)  flat = Reshape(back, joined)
  attended = MatMul(flat, out)  y = Add(x, attended)
  wide = MatMul(y, up)  biased = Add(wide, up_bias)  active = Relu(biased)  narrow = MatMul(active, down)
  z = Add(y, narrow)  hidden = LayerNormalization(z, gain))";

Initializers blockWeights() {
  Initializers weights{{"embedding", randomTensor({kTinyVocabulary, kWidth}, 1, 0.5F)},
                       {"gain", Tensor::of(ElementType::Float32, {kWidth}, std::vector<float>(kWidth, 1))},
                       {"up", randomTensor({kWidth, 2 * kWidth}, 2, 0.2F)},
                       {"up_bias", randomTensor({2 * kWidth}, 3, 0.1F)},
                       {"down", randomTensor({2 * kWidth, kWidth}, 4, 0.2F)}};
  for (const char* name : {"query", "key", "value", "out"})
    weights[name] = randomTensor({kWidth, kWidth}, weights.size(), 0.1F);
  return weights;
}

}  // namespace

std::shared_ptr<const Model> tinyEncoder() {
  return makeModel(
      std::string(R"(encoder (int64[batch, length] input_ids, int64[batch, length] attention_mask)
      => (float[batch, length, 32] last_hidden_state) {)") +
          kProjections + R"(
      keys = Identity(k)  values = Identity(v)
      middle = Constant<value = int64[2] {1, 2}>()
      spread = Unsqueeze(attention_mask, middle)  seen = Cast<to = 9>(spread))" +
          kAttention + " last_hidden_state = Identity(hidden) }",
      blockWeights());
}

std::shared_ptr<const Model> tinyDecoder() {
  return makeModel(std::string(R"(decoder (int64[batch, length] input_ids,
      float[batch, 2, past, 16] "past_key_values.0.key", float[batch, 2, past, 16] "past_key_values.0.value")
      => (float[batch, length, 96] logits,
          float[batch, 2, total, 16] "present.0.key", float[batch, 2, total, 16] "present.0.value") {)") +
                       kProjections + R"(
      keys = Concat<axis = 2>("past_key_values.0.key", k)      "present.0.key" = Identity(keys)
      values = Concat<axis = 2>("past_key_values.0.value", v)  "present.0.value" = Identity(values)
      asking = Shape<start = 2, end = 3>(q)  known = Shape<start = 2, end = 3>(keys)
      square = Concat<axis = 0>(asking, known)  earlier = Sub(known, asking)  offset = Squeeze(earlier)
      ones = ConstantOfShape(square)  all = Equal(ones, ones)  seen = Trilu<upper = 0>(all, offset))" +
                       kAttention +
                       " head = Transpose<perm = [1, 0]>(embedding)  logits = MatMul(hidden, head) }",
                   blockWeights());
}

std::shared_ptr<ListedSamples> tokenSamples(const Model& model, int count, int64_t length, int64_t cached) {
  std::mt19937 generator(count);
  std::vector<Feed> feeds(count);
  for (Feed& feed : feeds) {
    for (const Port& input : model.inputs) {
      std::vector<int64_t> ids(length, 1);
      if (input.name == "input_ids")
        std::ranges::generate(ids, [&] { return generator() % kTinyVocabulary; });
      feed[input.name] = isFloat(input.type) ? randomTensor({1, 2, cached, 16}, generator())
                                             : Tensor::of(ElementType::Int64, {1, length}, ids);
    }
  }
  return std::make_shared<ListedSamples>(std::move(feeds));
}

}  // namespace quantscope::test
