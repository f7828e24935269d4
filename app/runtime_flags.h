#pragma once

#include "core/runtime/runtime.h"

namespace quantscope::cli {

class Options;

void addRuntimeOptions(Options& options, RuntimeChoice& choice);

}  // namespace quantscope::cli
