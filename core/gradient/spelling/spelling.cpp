#include "core/gradient/spelling/spelling.h"

#include <onnx/defs/attr_proto_util.h>

#include <numbers>

#include "core/base/error.h"
#include "core/gradient/rules/rule.h"

namespace quantscope {
namespace {

Term exactGelu(const Term& x) {
  return x * ((x / std::numbers::sqrt2).apply("Erf") + 1.0) * 0.5;
}

void spellFastGelu(Spelling& s) {
  const Term x = s.plus(s.x(0), 1);
  const Term inner = x * (x * x * 0.044715 + 1.0) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  s.yield(0, x * (inner.apply("Tanh") + 1.0) * 0.5);
}

Term normalized(const Spelling& s, const char* op, const Term& x, std::vector<Operand> parameters) {
  return x.apply(op, std::move(parameters),
                 {onnx::MakeAttribute("epsilon", floatAttribute(s.node, "epsilon", 1e-12F))});
}

void spellSkipNormalization(Spelling& s) {
  const bool centres = s.node.op_type() == "SkipLayerNormalization";
  const Term sum = s.plus(s.x(0) + s.x(1), centres ? 4 : 3);
  const Term result =
      normalized(s, centres ? "LayerNormalization" : "SimplifiedLayerNormalization", sum, {s.x(2)});
  s.yield(0, centres ? s.plus(result, 3) : result);
  s.yield(3, sum);
}

void spellEmbeddings(Spelling& s) {
  const Term positions = s.has(8) ? s.x(8) : s.graph.range(s.graph.of(Ints{0}), s.x(0).shape(1, 2));
  Term sum = s.x(2).apply("Gather", {s.x(0)}) + s.x(3).apply("Gather", {positions});
  if (s.has(1)) sum = sum + s.x(4).apply("Gather", {s.x(1)});
  s.yield(0, normalized(s, "LayerNormalization", sum, {s.x(5), s.x(6)}));
  s.yield(1, (s.has(7) ? s.x(7) : s.x(0) - s.x(0)).sum({1}).reshape(Ints{-1}));
  s.yield(2, sum);
}

// Before opset 21, its gain and offset are one for each group.
void spellGroupNormalization(Spelling& s) {
  const Term groups = s.x(0).reshape(Ints{0, s.count("num_groups"), -1});
  const Term centred = groups - groups.mean({2});
  const Term deviation =
      ((centred * centred).mean({2}) + floatAttribute(s.node, "epsilon", 1e-5F)).apply("Sqrt");
  const Term rows = (centred / deviation).reshape(s.graph.of(Ints{0}).concat({s.x(1).shape(), Ints{-1}}));
  s.yield(0, (rows * s.x(1).reshape(Ints{-1, 1}) + s.x(2).reshape(Ints{-1, 1})).reshapeLike(s.x(0)));
}

void spellFusedMatMul(Spelling& s) {
  requireForm(s.count("transBatchA") == 0 && s.count("transBatchB") == 0);
  const auto operand = [&](int input, const char* transposes) {
    return s.count(transposes) == 0 ? s.x(input)
                                    : s.x(input).apply("Einsum", {}, {{"equation", "...ij->...ji"}});
  };
  s.yield(0,
          operand(0, "transA").apply("MatMul", {operand(1, "transB")}) * floatAttribute(s.node, "alpha", 1));
}

void spellSwish(Spelling& s) {
  s.yield(
      0, s.x(0) *
             (s.x(0) * floatAttribute(s.node, "alpha", isOp(s.node, "Swish") ? 1 : 1.702F)).apply("Sigmoid"));
}

const std::unordered_map<std::string, void (*)(Spelling&)> kSpellings{
    {".GroupNormalization", spellGroupNormalization},
    {".RotaryEmbedding", spellStandardRotaryEmbedding},
    {".Swish", spellSwish},
    {"com.microsoft.QuickGelu", spellSwish},
    {"com.microsoft.Gelu", [](Spelling& s) { s.yield(0, exactGelu(s.x(0))); }},
    {"com.microsoft.BiasGelu", [](Spelling& s) { s.yield(0, exactGelu(s.x(0) + s.x(1))); }},
    {"com.microsoft.FastGelu", spellFastGelu},
    {"com.microsoft.SkipLayerNormalization", spellSkipNormalization},
    {"com.microsoft.SkipSimplifiedLayerNormalization", spellSkipNormalization},
    {"com.microsoft.EmbedLayerNormalization", spellEmbeddings},
    {"com.microsoft.FusedMatMul", spellFusedMatMul},
    {"com.microsoft.TransposeMatMul", spellFusedMatMul},
    {"com.microsoft.RotaryEmbedding", spellRotaryEmbedding},
    {"com.microsoft.GroupQueryAttention", spellGroupQueryAttention},
    {"com.microsoft.MultiHeadAttention", spellMultiHeadAttention},
    {"com.microsoft.Attention", spellProjectingAttention},
};

bool spellOut(const onnx::NodeProto& node, GraphBuilder& graph) {
  const auto rule = kSpellings.find(node.domain() + '.' + node.op_type());
  if (rule == kSpellings.end()) return false;
  Spelling spelling{graph, node};
  try {
    rule->second(spelling);
  } catch (const Error&) {
    return false;
  }
  if (std::ssize(spelling.results) < node.output_size() - std::ranges::count(node.output(), "")) return false;
  for (const auto& [name, term] : spelling.results) graph.define(name, term);
  return true;
}

}  // namespace

std::optional<Network> spellOutFusedOperators(const Network& network) {
  Network spelled = network;
  onnx::GraphProto& graph = *spelled.proto.mutable_graph();
  graph.clear_node();
  GraphBuilder builder(spelled, "@spelled");
  bool changed = false;
  for (const onnx::NodeProto& node : network.proto.graph().node()) {
    if (spellOut(node, builder)) {
      changed = true;
    } else {
      *graph.add_node() = node;
    }
  }
  if (!changed) return std::nullopt;
  removeUnused(spelled);
  return spelled;
}

}  // namespace quantscope
