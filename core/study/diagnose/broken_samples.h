#pragma once

#include "core/study/diagnose/answers.h"

namespace quantscope {

// The worst of the samples that `quality` was measured on, the worst first.
std::vector<Answers> describeWorstSamples(const Workspace& workspace, const Subject& subject,
                                          const Quality& quality, size_t most, bool onlyFlipped,
                                          const Progress& progress = {});

}  // namespace quantscope
