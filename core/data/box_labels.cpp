#include "core/data/box_labels.h"

#include "core/base/text.h"

namespace quantscope {
namespace {

// COCO's names, and Pascal VOC's for the same classes, which Darknet and RT-DETR keep.
constexpr auto kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"motorcycle", "motorbike"},
    {"airplane", "aeroplane"},
    {"couch", "sofa"},
    {"potted plant", "pottedplant"},
    {"dining table", "diningtable"},
    {"tv", "tvmonitor"},
});

std::optional<int64_t> findClass(const std::string& name, const ClassNames& names) {
  if (const auto own = names.find(name)) return own;
  for (const auto& [coco, pascal] : kSynonyms) {
    if (lowercase(name) == coco) return names.find(pascal);
    if (lowercase(name) == pascal) return names.find(coco);
  }
  return {};
}

}  // namespace

std::map<int64_t, int64_t> matchClasses(const NumberNames& ofData, const ClassNames& ofModel,
                                        std::vector<std::string>& notes) {
  // transformers and Ultralytics make up these names where they were given none.
  if (ofData.empty() || ofModel.count() == 0 || ofModel.find("LABEL_0") || ofModel.find("class0")) return {};
  std::map<int64_t, int64_t> numbers;
  std::vector<std::string> missing;
  for (const auto& [number, name] : ofData) {
    const std::optional<int64_t> own = findClass(std::string(trimmed(name)), ofModel);
    if (!own) missing.push_back("\"" + name + "\"");
    numbers[number] = own.value_or(-std::ssize(missing));
  }
  if (missing.size() == ofData.size())
    throw InputError(fmt::format("The model has none of its classes, which are {}.", listed(missing)));
  if (!missing.empty()) {
    notes.push_back(
        fmt::format("The model has no class {}, so such objects count as missed.", listed(missing)));
  }
  return numbers;
}

}  // namespace quantscope
