#include "core/quantize/applied_plan.h"

#include "core/plan/plan_identity.h"
#include "core/quantize/emit/rewrite.h"

namespace quantscope {
namespace {

Fingerprint changeOf(const LayerEncoding& layer) {
  return fingerprint(identityOf(layer.scheme), layer.form, layer.packed, layer.values.identity,
                     layer.weight ? layer.weight->codes.identity : 0);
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

}  // namespace

const Network& AppliedPlan::network() const {
  std::call_once(rewritten_->once,
                 [&] { rewritten_->network = rewrite(*encoding.prepared->network, encoding); });
  return rewritten_->network;
}

Revision revisionOf(const std::shared_ptr<const AppliedPlan>& applied) {
  return {[applied](const std::string& value) { return changeOf(value, applied->encoding); },
          [applied](Network part) { return rewrite(std::move(part), applied->encoding); }};
}

}  // namespace quantscope
