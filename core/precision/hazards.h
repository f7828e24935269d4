#pragma once

#include "core/precision/island.h"
#include "core/precision/survey.h"

namespace quantscope {

// What float16 would break.
struct Float16Hazards {
  using Reasons = std::unordered_map<std::string, Float32Reason>;

  Reasons values;  // that must not be rounded, so their makers and their readers stay float32
  Reasons nodes;   // by their first output: only the kernel must be float32
};

// Where the survey lacks a value, the operators that are known to overflow count, as a precaution.
Float16Hazards findFloat16Hazards(const FloatGraph& graph, const Survey& survey, const Model& model,
                                  bool sumsInFloat16);

}  // namespace quantscope
