#include <cctype>

#include "core/data/data_set.h"
#include "core/data/labels.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

namespace {

// A data set may name any folder, and listing the whole disk would count as a hang.
bool mayLeaveItsFolder(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '/' && (i == 0 || !std::isalnum(static_cast<unsigned char>(text[i - 1])))) return true;
  }
  return text.find("..") != std::string_view::npos || text.find('\\') != std::string_view::npos;
}

}  // namespace

// The text serves as a data.yaml, as the list of pictures that one names, and as the names of its classes.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector kPictures{fuzz::fileHolding("set/images/a.ppm", "P6 1 1 255 rgb")};
  static const auto kBoxes = fuzz::fileHolding("set/labels/a.txt", "0 0.5 0.5 0.2 0.2").parent_path();
  static const auto kListing = fuzz::fileHolding("set/listing.yaml", "val: list.txt");
  const std::string_view text = fuzz::textOf(data, size);
  if (mayLeaveItsFolder(text)) return -1;
  const Model model{.inputs = {{"x", ElementType::Float32, Shape{1, 3, 8, 8}}},
                    .outputs = {{"y", ElementType::Float32, Shape{1, 6, 10}}}};
  const auto described = fuzz::fileHolding("set/own.yaml", text);
  fuzz::fileHolding("set/list.txt", text);
  fuzz::fileHolding("set/classes.txt", text);
  for (const auto& path : {described, kListing, kBoxes}) {
    try {
      if (isDataSet(path) && listDataSet(path, {model.inputs}).files.empty()) std::abort();
      readLabels(path, kPictures, model);
    } catch (const InputError&) {
      continue;
    }
  }
  return 0;
}
