#include "core/prepare/fold.h"

#include <algorithm>

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

Network afterPasses(Network network, std::initializer_list<GraphEdit> passes) {
  GraphEditor editor(network);
  for (const GraphEdit pass : passes) {
    pass(editor);
    editor.commit();
  }
  return network;
}

}  // namespace

Network foldForQuantization(Network network) {
  // Each pass uncovers patterns for those after it.
  return afterPasses(std::move(network),
                     {splitFusedProducts, dropIdentities, computeWeights, resolveLayouts, shortenHardSwish,
                      formGemms, foldGemmFactors, foldIntoProducers, foldIntoConsumers, mergeScalarSteps});
}

Network shortenActivations(Network network) {
  return afterPasses(std::move(network), {shortenHardSwish, mergeScalarSteps});
}

Network formWholeOperators(Network network) {
  return afterPasses(std::move(network),
                     {dropIdentities, formGelus, formLayerNorms, spellOutBatchNorms, mergeScalarSteps});
}

std::optional<Network> fuseForRuntime(const Network& network) {
  const auto ownOperators = [](const Network& in) {
    return std::ranges::count(in.proto.graph().node(), kRuntimeDomain, &onnx::NodeProto::domain);
  };
  Network fused = afterPasses(network, {fuseAttention, fuseCachedAttention, fuseGelus});
  if (ownOperators(fused) == ownOperators(network)) return std::nullopt;
  importRuntimeOperators(fused);
  return fused;
}

Network softenAttentionMasks(Network network) {
  return afterPasses(std::move(network), {softenMasks});
}

}  // namespace quantscope
