#pragma once

#include "core/export/verdict.h"
#include "core/run/subset.h"
#include "core/score/scorer.h"

namespace quantscope {

class Backend;

// The part of the verdict that needs no run.
Verdict compareSizes(const Model& original, const Model& changed);

// The changed model with the graph that a CPU must run to compute as a GPU does. That is its own, unless it
// has gone to float16.
Model asOnGpu(const Model& original, Model changed);

// Any two models, whoever made them, on all evaluation samples. Throws InputError if their inputs or outputs
// do not correspond.
Verdict compareModels(const Workspace& original, const Model& changed, const Judging& judging = {},
                      const Progress& progress = {});

// The same for an export, on its plan's testSamples() and at other shapes. It is also proven for its backend;
// if that is another runtime, it need not do well in this one. The unoptimized run keeps to its
// budget, unless the optimizations seem to do harm.
Verdict compareExport(const Workspace& original, const Model& written, const Plan& plan, Budget unoptimized,
                      const Progress& progress);

}  // namespace quantscope
