#include "core/plan/plan_identity.h"

// Members are unpacked by structured bindings, so that a new one cannot be left out unnoticed.
namespace quantscope {
namespace {

Fingerprint identityOf(const std::optional<RangeMethod>& method) {
  if (!method) return 0;
  const auto& [kind, parameter] = *method;
  return fingerprint(kind, parameter);
}

}  // namespace

Fingerprint identityOf(const Scheme& scheme) {
  const auto& [format, symmetry, granularity, range, rounding, reducedRange, scaleGroup, activations,
               activationRange] = scheme;
  const auto& [kind, blockSize] = granularity;
  return fingerprint(format, symmetry, kind, blockSize, identityOf(range), rounding, reducedRange, scaleGroup,
                     activations, identityOf(activationRange));
}

Fingerprint identityOf(const Plan& plan) {
  const auto& [target, defaults, minElements, protects, fallsBack, widens, layers, safeguards, pinned, nodes,
               data, plainDequantize, precision, nodePrecisions, judging, goal, kept] = plan;
  Fingerprint identity = fingerprint(target, identityOf(defaults), minElements, protects, fallsBack, widens,
                                     layers.size(), plainDequantize, precision);
  for (const auto& [input, shape] : data.inputShapes) identity = fingerprint(identity, input, spelled(shape));
  for (const auto& [id, scheme] : layers)
    identity = fingerprint(identity, id.name, id.graph, identityOf(scheme));
  for (const auto& [id, safeguard] : safeguards) {
    const auto& [format, activations] = safeguard;
    identity = fingerprint(identity, id.name, id.graph, format ? nameOf(*format) : "",
                           activations ? nameOf(*activations) : "");
  }
  identity = fingerprint(identity, judging.task ? nameOf(*judging.task) : "");
  for (const std::string& glob : judging.outputs) identity = fingerprint(identity, glob);
  for (const auto& [node, type] : nodes) identity = fingerprint(identity, node, type);
  for (const auto& [node, own] : nodePrecisions) identity = fingerprint(identity, node, nameOf(own));
  return identity;
}

}  // namespace quantscope
