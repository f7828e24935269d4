#pragma once

#include <vector>

#include "core/model/model.h"

namespace quantscope {

// Whether the last axis of an output can hold a score for each class.
enum class ClassScores {
  None,
  PerItem,      // as items × classes; with more axes it is a map or a signal
  PerPosition,  // also as items × positions × classes
};

// One for each of Model::outputs. Logits and hidden states have like shapes and values, so this goes by the
// graph: scores come straight from a linear layer, states from a normalization, a sum or an activation.
std::vector<ClassScores> findClassScores(const Model& model);

}  // namespace quantscope
