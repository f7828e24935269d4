#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<Port> kInputs{{"x", ElementType::String, Shape{-1}}};
  for (const char* name : {"text.csv", "text.txt", "text.jsonl"}) {
    try {
      const auto samples =
          openData({fuzz::fileHolding(name, fuzz::textOf(data, size))}, Model{.inputs = kInputs}).evaluation;
      if (samples->read(samples->count() - 1).at("x").shape() != Shape{1}) std::abort();
    } catch (const InputError&) {
      continue;
    }
  }
  return 0;
}
