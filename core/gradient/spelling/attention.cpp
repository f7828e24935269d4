#include "core/gradient/rules/rule.h"
#include "core/gradient/spelling/spelling.h"

// Heads are [batch, heads, tokens, size] throughout.
namespace quantscope {
namespace {

constexpr double kMasked = -1e9;

Term splitHeads(const Term& hidden, int64_t heads) {
  return hidden.reshape(Ints{0, 0, heads, -1}).transpose({0, 2, 1, 3});
}
Term joinHeads(const Term& heads) {
  return heads.transpose({0, 2, 1, 3}).reshape(Ints{0, 0, -1});
}

// The tables are [batch or 1, tokens, half of the rotated size].
Term rotated(const Term& heads, const Term& cosines, const Term& sines, bool interleaved) {
  const Term half = cosines.shape(2, 3);
  const Term size = half + half;
  const Term cosine = cosines.apply("Unsqueeze", {Ints{1}});
  const Term sine = sines.apply("Unsqueeze", {Ints{1}});
  const auto everySecond = [&](int64_t first) {
    return heads.apply("Slice", {Ints{first}, size, Ints{3}, Ints{2}});
  };
  const Term real = interleaved ? everySecond(0) : heads.slice(Ints{0}, half, 3);
  const Term imaginary = interleaved ? everySecond(1) : heads.slice(half, size, 3);
  Term turned = (real * cosine - imaginary * sine).concat({real * sine + imaginary * cosine}, 3);
  if (interleaved)
    turned = turned.reshape(Ints{0, 0, 0, 2, -1}).transpose({0, 1, 2, 4, 3}).reshape(Ints{0, 0, 0, -1});
  return turned.concat({heads.slice(size, Ints{INT32_MAX}, 3)}, 3);
}

// The input is heads, or else hidden states.
void spellRotation(Spelling& s, const Term& cosines, const Term& sines, bool tokensComeSecond,
                   const Operand& headShape) {
  const Term heads = tokensComeSecond ? s.x(0).reshape(headShape).transpose({0, 2, 1, 3}) : s.x(0);
  const Term turned = rotated(heads, cosines, sines, s.count("interleaved") != 0);
  s.yield(0, tokensComeSecond ? joinHeads(turned) : turned);
}

// How many places each key lies before each query. The last of both are at the same place.
Term distances(const Term& query, const Term& key) {
  GraphBuilder& graph = *query.graph;
  const Term total = key.shape(2, 3);
  return (graph.range(total - query.shape(2, 3), total).reshape(Ints{-1, 1}) -
          graph.range(graph.of(Ints{0}), total))
      .cast();
}

Term scoresOf(const Spelling& s, const Term& query, const Term& key) {
  const float scale = floatAttribute(s.node, "scale", 0);
  return (scale != 0 ? query * scale : query / query.shape(3, 4).cast().apply("Sqrt"))
      .apply("MatMul", {key.transpose({0, 1, 3, 2})});
}

// `padding` is [batch, keys] of ones and zeros, or [batch] of lengths. These two and `bias` are inputs.
void spellMaskedAttention(Spelling& s, const Term& query, const Term& key, const Term& value, int padding,
                          int bias) {
  Term scores = s.plus(scoresOf(s, query, key), bias);
  if (s.has(padding)) {
    // A length counts down along the keys, and is positive for as long as it lasts.
    const Term marks = s.x(padding).cast().reshape(Ints{0, 1, 1, -1});
    const Term areLengths = s.x(padding).shape().shape().cast() < 2.0;
    const Term places = s.graph.range(s.graph.of(Ints{0}), key.shape(2, 3)).cast();
    scores =
        scores + (marks - places * areLengths < 0.5) * floatAttribute(s.node, "mask_filter_value", -1e4F);
  }
  if (s.count("unidirectional") != 0) scores = scores + (distances(query, key) < 0.0) * kMasked;
  s.yield(0, joinHeads(scores.apply("Softmax").apply("MatMul", {value})));
}

// One of the queries, keys and values that lie side by side along the last axis, as `counts` heads each.
Term partOf(const Term& packed, const Ints& counts, int part) {
  const Term size = packed.shape(-1, INT32_MAX) / Ints{counts[0] + counts[1] + counts[2]};
  const int64_t first = (part > 0 ? counts[0] : 0) + (part > 1 ? counts[1] : 0);
  return packed.slice(size * Ints{first}, size * Ints{first + counts[part]}, -1);
}

}  // namespace

// Only the hidden states of onnxruntime-genai's builder, whose positions are given token by token.
void spellRotaryEmbedding(Spelling& s) {
  requireForm(s.count("is_packed_batching") == 0);
  const Term size = s.x(2).shape(1, 2) * Ints{2};
  spellRotation(s, s.x(2).apply("Gather", {s.x(1)}), s.x(3).apply("Gather", {s.x(1)}), true,
                s.count("num_heads") > 0 ? Operand(Ints{0, 0, s.count("num_heads"), -1})
                                         : s.graph.of(Ints{0, 0, -1}).concat({size}));
}

void spellStandardRotaryEmbedding(Spelling& s) {
  const auto table = [&](int input) { return s.has(3) ? s.x(input).apply("Gather", {s.x(3)}) : s.x(input); };
  spellRotation(s, table(1), table(2), s.count("num_heads") > 0, Ints{0, 0, s.count("num_heads"), -1});
}

void spellGroupQueryAttention(Spelling& s) {
  requireForm(s.count("smooth_softmax") <= 0 && !s.has(11) && !s.has(12));
  const Ints counts{s.count("num_heads"), s.count("kv_num_heads"), s.count("kv_num_heads")};
  const auto headsOf = [&](int part) {
    return splitHeads(s.has(1) ? s.x(part) : partOf(s.x(0), counts, part), counts[part]);
  };
  Term query = headsOf(0);
  Term key = headsOf(1);
  Term value = headsOf(2);
  const Term total = s.x(6).cast(ElementType::Int64).reshape(Ints{1});
  const Term cached = total - query.shape(2, 3);
  if (s.count("do_rotary") != 0) {
    const Term positions = s.has(9) ? s.x(9) : s.graph.range(cached, total).reshape(Ints{1, -1});
    for (Term* heads : {&query, &key})
      *heads = rotated(*heads, s.x(7).apply("Gather", {positions}), s.x(8).apply("Gather", {positions}),
                       s.count("rotary_interleaved") != 0);
  }
  if (s.has(3)) key = s.x(3).slice(Ints{0}, cached, 2).concat({key}, 2);
  if (s.has(4)) value = s.x(4).slice(Ints{0}, cached, 2).concat({value}, 2);
  s.yield(1, key);
  s.yield(2, value);

  const auto repeated = [&](const Term& heads) {
    const Term copies =
        heads.apply("Unsqueeze", {Ints{2}}).apply("Expand", {Ints{1, 1, counts[0] / counts[1], 1, 1}});
    return copies.reshape(s.graph.of(Ints{0, -1}).concat({heads.shape(2, 4)}));
  };
  Term scores = scoresOf(s, query, repeated(key));
  if (const float cap = floatAttribute(s.node, "softcap", 0); cap > 0)
    scores = (scores / cap).apply("Tanh") * cap;
  Term hidden = distances(query, key) < 0.0;
  if (const int64_t window = s.count("local_window_size", -1); window > 0)
    hidden = hidden + (distances(query, key) > static_cast<double>(window - 1));
  s.yield(
      0,
      joinHeads((s.plus(scores, 10) + hidden * kMasked).apply("Softmax").apply("MatMul", {repeated(value)})));
}

void spellMultiHeadAttention(Spelling& s) {
  requireForm(s.has(1) && s.has(2) && !s.has(8));
  const auto headsOf = [&](int part) {
    const Term own =
        splitHeads(s.has(3) ? s.x(part) + partOf(s.x(3), {1, 1, 1}, part) : s.x(part), s.count("num_heads"));
    return part > 0 && s.has(5 + part) ? s.x(5 + part).concat({own}, 2) : own;
  };
  s.yield(1, headsOf(1));
  s.yield(2, headsOf(2));
  spellMaskedAttention(s, headsOf(0), headsOf(1), headsOf(2), 4, 5);
}

void spellProjectingAttention(Spelling& s) {
  requireForm(!s.has(4) && s.count("do_rotary") == 0);
  const Term packed = s.plus(s.x(0).apply("MatMul", {s.x(1)}), 2);
  const Ints widths = intsAttribute(s.node, "qkv_hidden_sizes", {1, 1, 1});
  const auto headsOf = [&](int part) {
    return splitHeads(partOf(packed, widths, part), s.count("num_heads"));
  };
  spellMaskedAttention(s, headsOf(0), headsOf(1), headsOf(2), 3, 5);
}

}  // namespace quantscope
