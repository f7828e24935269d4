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

using Metadata = std::map<std::string, std::string>;

void readRecipe(const std::filesystem::path& model, const Metadata& metadata) {
  imageRecipe({{{"pixel_values", ElementType::Float32, Shape{1, 3, -1, -1}}}, model, {}, {}, metadata});
}

void readClasses(const std::filesystem::path& model, const Metadata& metadata) {
  ClassNames(model, metadata).find("cat");
}

// What lies beside a model, and who reads it.
struct Reader {
  std::vector<std::string> files;
  std::function<void(const std::filesystem::path& model)> read;
};

const std::vector<Reader> kReaders{
    {{"config.json", "preprocessor_config.json", "processor_config.json"},
     [](const auto& model) { readRecipe(model, {}); }},
    {{"config.json"}, [](const auto& model) { readClasses(model, {}); }},
    {{"tokenizer.json", "vocab.json"},
     [](const auto& model) { Vocabulary(model).textOf(std::array<int64_t, 5>{0, 1, 2, 3, -1}); }},
    {{ExportRecord::kFileName}, [](const auto& model) { ExportRecord(model.parent_path()).lists(model); }},
    {{"modules.json", "1_Pooling/config.json"}, readPoolings},
    {{"modules.json", "model_index.json", "labels.txt", "labels.json"},
     [](const auto& model) { findCompanions({model.parent_path(), {model.filename()}}, {}); }},
    {{"config.json", "genai_config.json"}, [](const auto& model) {
       std::vector<Port> caches{{"past_key_values.0.key", ElementType::Float32, Shape{1, 2, -1, -1}}};
       closeCacheShapes(caches, model);
     }}};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::filesystem::path kModel = fuzz::fileHolding("model.onnx", "");
  const std::string text(fuzz::textOf(data, size));
  for (const Reader& reader : kReaders) {
    for (const std::string& name : reader.files) {
      const std::filesystem::path file = fuzz::fileHolding(name, text);
      fuzz::mayRefuse([&] { reader.read(kModel); });
      remove(file);
    }
  }
  const Metadata metadata{{"author", "Ultralytics"}, {"task", "detect"}, {"names", text}, {"imgsz", text}};
  for (const auto read : {readRecipe, readClasses}) fuzz::mayRefuse([&] { read(kModel, metadata); });
  return 0;
}
