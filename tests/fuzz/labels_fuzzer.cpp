#include "core/data/labels.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::vector<std::filesystem::path> files{"cats/a.png", "dogs/b.png"};
  const Model model{.outputs = {{"y", ElementType::Float32, Shape{1, 6, 10}}}};
  for (const char* name : {"labels", "labels.json", "labels.yaml", "a.txt"}) {
    try {
      const LabelFile read = readLabels(fuzz::fileHolding(name, fuzz::textOf(data, size)), files, model);
      if (!read.lines.empty() && read.lines.size() != read.labels.size()) std::abort();
    } catch (const InputError&) {
      continue;
    }
  }
  return 0;
}
