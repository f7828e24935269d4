#include "core/project/browser_settings.h"

#include <nlohmann/json.hpp>
#include <set>

#include "core/model/network_writer.h"
#include "core/plan/plan.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr std::array kVariants{"q8", "fp16",  "int8", "uint8", "q4",  "q4f16",
                               "q2", "q2f16", "q1",   "q1f16", "bnb4"};

std::string suffixOf(const std::string& variant) {
  return variant == "fp32" ? "" : variant == "q8" ? "_quantized" : "_" + variant;
}

std::string variantNamedBy(const std::string& stem) {
  const auto* const found =
      std::ranges::find_if(kVariants, [&](const char* variant) { return stem.ends_with(suffixOf(variant)); });
  return found == kVariants.end() ? "fp32" : *found;
}

using VariantsByModel = std::map<std::string, std::set<std::string>>;

// A dtype is a variant's name, or one for each model.
bool servesAll(const nlohmann::ordered_json& dtype, const VariantsByModel& models) {
  return std::ranges::all_of(models, [&](const auto& entry) {
    const nlohmann::ordered_json own =
        dtype.is_object() ? dtype.value(entry.first, nlohmann::ordered_json()) : dtype;
    return own.is_string() && entry.second.contains(own.get<std::string>());
  });
}

nlohmann::ordered_json dtypeFor(const VariantsByModel& models, const std::string& wanted) {
  if (servesAll(wanted, models)) return wanted;
  nlohmann::ordered_json each;
  for (const auto& [stem, variants] : models)
    each[stem] = variants.contains(wanted) ? wanted : *variants.begin();
  return each;
}

}  // namespace

std::string variantOf(const Model& model, const Plan& plan, bool inFloat16) {
  std::map<double, int64_t> byBits;
  int64_t left = 0;
  const bool hasInner = std::ranges::any_of(
      model.layers, [](const Layer& layer) { return layer.quantizable && layer.role == LayerRole::Inner; });
  for (const Layer& layer : model.layers) {
    if (!layer.quantizable || (hasInner && layer.role != LayerRole::Inner)) continue;
    byBits[infoOf(plan.schemeOf(layer).format).bits] += 2 * layer.source.size();
    left += layer.source.size();
  }
  double median = 32;
  for (auto width = byBits.begin(); width != byBits.end() && left > 0; left -= width++->second)
    median = width->first;
  if (median > 8) return inFloat16 ? "fp16" : "fp32";
  // WebAssembly loads q8 unasked, and has no float16 kernels.
  if (median > 4) return inFloat16 ? "int8" : "q8";
  return std::string(median > 2 ? "q4" : median == 2 ? "q2" : "q1") + (inFloat16 ? "f16" : "");
}

fs::path variantFile(const std::string& stem, const std::string& variant) {
  return fs::path("onnx") / (stem + suffixOf(variant) + ".onnx");
}

std::string withoutVariant(const std::string& stem) {
  return stem.substr(0, stem.size() - suffixOf(variantNamedBy(stem)).size());
}

std::vector<fs::path> underscoredDataFiles(const fs::path& model) {
  std::vector<fs::path> files;
  while (fs::exists(fs::symlink_status(underscoredDataFile(model, files.size()))))
    files.push_back(underscoredDataFile(model, files.size()));
  return files;
}

void declareDataFiles(nlohmann::ordered_json& settings, std::span<const fs::path> models) {
  constexpr const char* kCounts = "use_external_data_format";
  nlohmann::ordered_json counts = nlohmann::ordered_json::object();
  for (const fs::path& model : models) {
    if (const size_t count = underscoredDataFiles(model).size()) counts[model.filename().string()] = count;
  }
  if (counts.empty()) {
    settings.erase(kCounts);
  } else {
    settings[kCounts] = counts;
  }
}

void declareVariant(nlohmann::ordered_json& settings, const fs::path& folder, const std::string& variant,
                    bool hasFloat16Cache) {
  constexpr const char* kCacheTypes = "kv_cache_dtype";
  if (!settings.is_object()) settings = nlohmann::ordered_json::object();
  std::vector<fs::path> models;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / "onnx")) {
    if (entry.path().extension() == ".onnx") models.push_back(entry.path());
  }
  std::ranges::sort(models);
  declareDataFiles(settings, models);

  // Version 3 of the library reads this, and later ones ask the model. One name would hold for all variants.
  nlohmann::ordered_json cacheTypes = nlohmann::ordered_json::object();
  const nlohmann::ordered_json given = settings.value(kCacheTypes, cacheTypes);
  VariantsByModel variants;
  for (const fs::path& model : models) {
    const std::string own = variantNamedBy(model.stem());
    variants[withoutVariant(model.stem())].insert(own);
    const bool isHalf = own == variant ? hasFloat16Cache
                                       : (given.is_object() ? given.value(own, nlohmann::ordered_json())
                                                            : given) == "float16";
    if (isHalf) cacheTypes[own] = "float16";
  }
  settings.erase(kCacheTypes);
  if (!cacheTypes.empty()) settings[kCacheTypes] = cacheTypes;

  // Else it would ask for fp32 or q8, which may not be there.
  if (!settings.contains("dtype") || !servesAll(settings["dtype"], variants))
    settings["dtype"] = dtypeFor(variants, variant);
  if (!settings.contains("device_config") || !settings["device_config"].is_object()) return;
  for (nlohmann::ordered_json& device : settings["device_config"]) {
    if (!device.is_object()) continue;
    if (device.contains("dtype") && !servesAll(device["dtype"], variants)) device.erase("dtype");
    device.erase(kCacheTypes);
    device.erase("use_external_data_format");
  }
}

}  // namespace quantscope
