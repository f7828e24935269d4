#include "core/base/error.h"
#include "core/plan/plan_file.h"

using namespace quantscope;

// A plan may be refused, but one that opens must survive being saved.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Plan plan;
  try {
    plan = planFromJson({reinterpret_cast<const char*>(data), size});
  } catch (const InputError&) {
    return 0;
  }
  if (planFromJson(planToJson(plan)) != plan) std::abort();
  return 0;
}
