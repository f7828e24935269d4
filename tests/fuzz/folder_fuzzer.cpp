#include "core/data/companions.h"
#include "core/data/image_recipe.h"
#include "core/data/model_config.h"
#include "core/data/vocabulary.h"
#include "core/model/cache_shapes.h"
#include "core/project/export_record.h"
#include "core/score/task/pooling.h"
#include "tests/fuzz/sample_fuzzing.h"

using namespace quantscope;

namespace {

// Each reader of what lies beside a model, or in its metadata.
void readFolder(const std::filesystem::path& model, const std::map<std::string, std::string>& metadata) {
  const std::vector<Port> inputs{{"pixel_values", ElementType::Float32, Shape{1, 3, -1, -1}}};
  std::vector<Port> caches{{"past_key_values.0.key", ElementType::Float32, Shape{1, 2, -1, -1}}};
  const std::vector<std::function<void()>> readers{
      [&] { closeCacheShapes(caches, model); },
      [&] { readPoolings(model); },
      [&] { findCompanions({model.parent_path(), {model.filename()}}, {}); },
      [&] { imageRecipe({inputs, model, {}, {}, metadata}); },
      [&] { ClassNames(model, metadata).find("cat"); },
      [&] { Vocabulary(model).textOf(std::array<int64_t, 5>{0, 1, 2, 3, -1}); },
      [&] { ExportRecord(model.parent_path()).lists(model); }};
  for (const auto& read : readers) {
    try {
      read();
    } catch (const InputError&) {
      continue;
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(fuzz::textOf(data, size));
  for (const std::string name :
       {"config.json", "preprocessor_config.json", "processor_config.json", "tokenizer.json", "vocab.json",
        "genai_config.json", "modules.json", "model_index.json", "1_Pooling/config.json", "labels.txt",
        "labels.json", ExportRecord::kFileName}) {
    const std::filesystem::path folder = std::to_string(std::hash<std::string>()(name));
    fuzz::fileHolding(folder / name, text);
    readFolder(fuzz::fileHolding(folder / "model.onnx", ""), {});
  }
  readFolder(fuzz::fileHolding("alone/model.onnx", ""),
             {{"author", "Ultralytics"}, {"task", "detect"}, {"names", text}, {"imgsz", text}});
  return 0;
}
