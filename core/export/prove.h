#pragma once

#include "core/export/verdict.h"
#include "core/study/references.h"

namespace quantscope {

// Gives a verdict from ONNX Runtime its proof. Where the backend's own runtime is installed, that gets the
// file too; and if it runs it, its error, latency and kernels take the place of those at ONNX Runtime's
// defaults.
void proveInTarget(Verdict& verdict, const Workspace& original, const Model& written, const Plan& plan,
                   const SampleRange& samples, References& references, const Progress& progress);

}  // namespace quantscope
