#include "core/data/labels.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const std::vector<std::filesystem::path> files{"cats/a.png", "dogs/b.png"};
    const auto labels =
        readLabels(fuzz::fileHolding("labels", fuzz::textOf(data, size)), files, ClassNames());
    if (std::ranges::any_of(labels, [](int64_t label) { return label < 0; })) std::abort();
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
