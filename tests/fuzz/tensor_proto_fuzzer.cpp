#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedModels({fileHolding("input_0.pb", textOf(data, size))});
  return 0;
}
