#pragma once

#include "core/backend/backend.h"
#include "core/export/verdict.h"
#include "core/score/scorer.h"

namespace quantscope {

// Gives a verdict from ONNX Runtime its proof. Where the backend's own runtime is installed, that gets the
// file too; and if it runs it, its error, latency and kernels take the place of those at ONNX Runtime's
// defaults. `scorer` is null if the float model does not run.
void proveInTarget(Verdict& verdict, const Backend& backend, const Model& original, const Model& written,
                   const Scorer* scorer, const Subset& subset, const Progress& progress);

}  // namespace quantscope
