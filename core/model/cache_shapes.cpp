#include "core/model/cache_shapes.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/model/model_folder.h"

namespace quantscope {
namespace {

nlohmann::json settingsBeside(const std::filesystem::path& model, std::string_view file) {
  return nlohmann::json::parse(std::ifstream(companionFile(model, file)), nullptr, false);
}

// 0 if the file or the number is missing.
int64_t sizeIn(const nlohmann::json& settings, const std::string& place) {
  const nlohmann::json::json_pointer pointer(place);
  return settings.contains(pointer) && settings[pointer].is_number_unsigned()
             ? settings[pointer].get<int64_t>()
             : 0;
}

int64_t headSizeOf(const std::filesystem::path& model) {
  if (const int64_t size = sizeIn(settingsBeside(model, "genai_config.json"), "/model/decoder/head_size"))
    return size;
  const nlohmann::json config = settingsBeside(model, "config.json");
  if (const int64_t size = sizeIn(config, "/head_dim")) return size;
  const int64_t heads = sizeIn(config, "/num_attention_heads");
  return heads > 0 ? sizeIn(config, "/hidden_size") / heads : 0;
}

}  // namespace

void closeCacheShapes(std::vector<Port>& inputs, const std::filesystem::path& model) {
  std::optional<int64_t> size;
  for (Port& input : inputs) {
    if (!input.name.starts_with("past") || !input.shape || input.shape->size() != 4) continue;
    Shape& shape = *input.shape;  // batch, heads, length and head size
    if (shape[2] >= 0 || shape[3] >= 0) continue;
    if (!size) size = headSizeOf(model);
    if (*size > 0) shape[3] = *size;
  }
}

}  // namespace quantscope
