#include "core/prepare/fold.h"

#include "core/prepare/passes/passes.h"

namespace quantscope {
namespace {

Network afterPasses(Network network, std::initializer_list<Pass> passes) {
  GraphEditor editor(network);
  for (const Pass pass : passes) {
    pass(editor);
    editor.commit();
  }
  return network;
}

}  // namespace

Network foldForQuantization(Network network) {
  // Each pass uncovers patterns for those after it.
  return afterPasses(std::move(network), {dropIdentities, resolveLayouts, shortenHardSwish, formGemms,
                                          foldIntoProducers, foldIntoConsumers, mergeScalarSteps});
}

Network shortenActivations(Network network) {
  return afterPasses(std::move(network), {shortenHardSwish, mergeScalarSteps});
}

}  // namespace quantscope
