#include "core/prepare/fold.h"

#include "core/prepare/passes/passes.h"

namespace quantscope {

Network foldForQuantization(Network network) {
  // Each pass uncovers patterns for those after it.
  constexpr Pass kPasses[] = {dropIdentities,    resolveLayouts,    shortenHardSwish, formGemms,
                              foldIntoProducers, foldIntoConsumers, mergeScalarSteps};
  GraphEditor editor(network);
  for (const Pass pass : kPasses) {
    pass(editor);
    editor.commit();
  }
  return network;
}

}  // namespace quantscope
