#pragma once

#include "core/prepare/passes/graph_editor.h"

// The steps of foldForQuantization(), one in each file. Each takes time linear in the nodes.
namespace quantscope {

using Pass = void (*)(GraphEditor&);

// Identity, Dropout, x * 1 and x + 0.
void dropIdentities(GraphEditor& editor);

// Stores a tensor as its readers see it, in place of the Transposes and Reshapes that lead to them.
void resolveLayouts(GraphEditor& editor);

// HardSwish, and x * Clip(x + 3, 0, 6) / 6, become x * HardSigmoid(x).
void shortenHardSwish(GraphEditor& editor);

// A MatMul of two matrices and the Add of its bias become a Gemm.
void formGemms(GraphEditor& editor);

// BatchNormalization and constant factors and offsets go into the weight and bias before them.
void foldIntoProducers(GraphEditor& editor);

// Scalar factors go into the weight after them, and offsets into the bias of a Conv that does not pad.
void foldIntoConsumers(GraphEditor& editor);

// A run of scalar factors and offsets becomes one Mul and one Add at most.
void mergeScalarSteps(GraphEditor& editor);

}  // namespace quantscope
