#include "core/project/browser_settings.h"

#include <nlohmann/json.hpp>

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

// A dtype is a variant's name, or one for each model.
bool isAmong(const nlohmann::ordered_json& dtype, const std::vector<fs::path>& models) {
  const auto isThere = [&](const std::string& stem, const nlohmann::ordered_json& variant) {
    return std::ranges::any_of(models, [&](const fs::path& model) {
      return variant == variantNamedBy(model.stem()) &&
             (stem.empty() || withoutVariant(model.stem()) == stem);
    });
  };
  if (!dtype.is_object()) return isThere("", dtype);
  for (const auto& [stem, variant] : dtype.items()) {
    if (!isThere(stem, variant)) return false;
  }
  return true;
}

}  // namespace

std::string variantOf(const Model& model, const Plan& plan) {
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
  const bool inFloat16 = plan.precision == Precision::Float16;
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
  for (const fs::path& model : models) {
    const std::string own = variantNamedBy(model.stem());
    const bool isHalf = own == variant ? hasFloat16Cache
                                       : (given.is_object() ? given.value(own, nlohmann::ordered_json())
                                                            : given) == "float16";
    if (isHalf) cacheTypes[own] = "float16";
  }
  settings.erase(kCacheTypes);
  if (!cacheTypes.empty()) settings[kCacheTypes] = cacheTypes;

  // Else it would ask for fp32 or q8, which may not be there.
  if (!settings.contains("dtype") || !isAmong(settings["dtype"], models)) settings["dtype"] = variant;
  if (!settings.contains("device_config") || !settings["device_config"].is_object()) return;
  for (nlohmann::ordered_json& device : settings["device_config"]) {
    if (!device.is_object()) continue;
    if (device.contains("dtype") && !isAmong(device["dtype"], models)) device.erase("dtype");
    device.erase(kCacheTypes);
    device.erase("use_external_data_format");
  }
}

}  // namespace quantscope
