#include "core/model/cache_shapes.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/model/model_folder.h"

namespace quantscope {
namespace {

// 0 if the file or the number is missing.
int64_t sizeIn(const std::filesystem::path& model, std::string_view file, const std::string& place) {
  const auto settings = nlohmann::json::parse(std::ifstream(companionFile(model, file)), nullptr, false);
  const nlohmann::json::json_pointer pointer(place);
  return settings.contains(pointer) && settings[pointer].is_number_unsigned()
             ? settings[pointer].get<int64_t>()
             : 0;
}

int64_t headSizeOf(const std::filesystem::path& model) {
  if (const int64_t size = sizeIn(model, "genai_config.json", "/model/decoder/head_size")) return size;
  if (const int64_t size = sizeIn(model, "config.json", "/head_dim")) return size;
  const int64_t heads = sizeIn(model, "config.json", "/num_attention_heads");
  return heads > 0 ? sizeIn(model, "config.json", "/hidden_size") / heads : 0;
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
