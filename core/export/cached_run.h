#pragma once

#include "core/export/verdict.h"
#include "core/run/drivers/forward.h"
#include "core/score/correspondence.h"
#include "core/score/scorer.h"
#include "core/study/workspace.h"

namespace quantscope {

// Passages are judged in one pass, and users generate token by token: through other kernels, other dynamic
// ranges and, in a merged decoder, another branch. So a language model's file also reads the openings of a
// few passages through its own cache. That goes into the verdict, with a warning if it does harm, or a
// failure if only the float model can. Any other model is left alone.
void verifyThroughCache(Verdict& verdict, const Workspace& original, const Model& changed,
                        const Forward& file, const Scorer& scorer, const Subset& passages,
                        const Progress& progress);

}  // namespace quantscope
