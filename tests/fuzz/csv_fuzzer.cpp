#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedModels({fileHolding("samples.csv", textOf(data, size))});
  return 0;
}
