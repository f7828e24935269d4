#pragma once

#include "core/base/json.h"
#include "core/model/model.h"
#include "core/plan/judging.h"

namespace quantscope {

struct DeclaredTask {
  TaskKind kind;
  std::string source;  // "config.json"
};

// What a model's metadata and the files beside it say that it is for, the likeliest first. They describe the
// checkpoint, of which the file may be one part, so each has still to fit the outputs.
std::vector<DeclaredTask> declaredTasks(const Model& model, const JsonValue& config, bool hasClassLabels);

}  // namespace quantscope
