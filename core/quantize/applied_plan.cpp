#include "core/quantize/applied_plan.h"

#include "core/plan/plan_identity.h"
#include "core/precision/conversion.h"
#include "core/precision/emulation.h"
#include "core/quantize/emit/rewrite.h"
#include "core/runtime/runtime.h"

namespace quantscope {
namespace {

Fingerprint changeOf(const LayerEncoding& layer) {
  return fingerprint(identityOf(layer.scheme), layer.form, layer.packing.bits, layer.packing.roundsInput,
                     layer.widened, layer.values.identity, layer.weight ? layer.weight->codes.identity : 0);
}

Fingerprint changeOf(const NodeEncoding& node) {
  const Fingerprint change = fingerprint(node.dynamic, node.weight);
  if (!node.bias) return change;
  return fingerprint(change, node.bias->input, node.bias->values.bytes(),
                     contentFingerprint<float>(node.bias->scales));
}

Fingerprint changeOf(const std::string& value, const Encoding& encoding) {
  if (const auto layer = encoding.layerOf.find(value); layer != encoding.layerOf.end())
    return fingerprint(encoding.target->name, changeOf(encoding.layers[layer->second]));
  const auto node = encoding.nodes.find(value);
  return node == encoding.nodes.end() ? 0 : changeOf(node->second);
}

// A quantized activation turns the slightest change in rounding into a whole step, and a few of those can
// move a model's SQNR by decibels.
Optimization optimizationFor(const Encoding& encoding) {
  if (!Runtime::current().isOnCpu()) return Optimization::Default;
  const bool roundsActivations = std::ranges::any_of(
      encoding.nodes, [](const auto& entry) { return entry.second.dynamic || !entry.second.reads.empty(); });
  return roundsActivations ? Optimization::Exact : Optimization::Faithful;
}

}  // namespace

const Network& AppliedPlan::network() const {
  std::call_once(rewritten_->once, [&] {
    Network& network = rewritten_->network = rewrite(*encoding.prepared->network, encoding);
    if (encoding.precisions)
      network = computeInFloat16(network, *encoding.precisions, encoding.prepared->index);
  });
  return rewritten_->network;
}

const Network& AppliedPlan::emulated() const {
  if (!encoding.precisions) return network();
  std::call_once(emulated_->once,
                 [&] { emulated_->network = emulateFloat16(network(), encoding.backend().sumsInFloat16); });
  return emulated_->network;
}

Variant variantOf(const std::shared_ptr<const AppliedPlan>& applied, const References& references,
                  std::optional<Optimization> optimization) {
  const Optimization level = optimization.value_or(optimizationFor(applied->encoding));
  const PreparedModel& prepared = *applied->encoding.prepared;
  const bool isOnProvider = level == Optimization::Default && !Runtime::current().isOnCpu();
  if (!applied->isSeparable() || level == Optimization::Default || references.exposesScores())
    return {references.exposed({applied, isOnProvider ? &applied->network() : &applied->emulated()}),
            prepared.cuts, level};
  return Variant(prepared.segmentation, level,
                 {[applied](const std::string& value) { return changeOf(value, applied->encoding); },
                  [applied](Network part) { return rewrite(std::move(part), applied->encoding); }});
}

}  // namespace quantscope
