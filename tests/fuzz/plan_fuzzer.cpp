#include "core/base/error.h"
#include "core/plan/folder_plan.h"
#include "core/score/goal_check.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

// A plan may be refused, but one that opens must survive being saved.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Plan plan;
  try {
    plan = folderPlanFromJson({reinterpret_cast<const char*>(data), size}).common;
  } catch (const InputError&) {
    return 0;
  }
  if (folderPlanFromJson(folderPlanToJson({plan})).common != plan) std::abort();
  fuzz::mayRefuse([&] { limitsOf(plan.goal); });
  return 0;
}
