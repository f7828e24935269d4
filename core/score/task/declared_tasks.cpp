#include "core/score/task/declared_tasks.h"

#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

struct TaskWords {
  std::string_view words;
  TaskKind kind;
};

// In the names of transformers' classes. The first that is mentioned wins.
constexpr auto kArchitectures = std::to_array<TaskWords>({
    {"ForTokenClassification", TaskKind::TokenClassifier},
    {"ForQuestionAnswering", TaskKind::AnswerSpan},
    {"ForCTC", TaskKind::Recognizer},
    {"ObjectDetection DetrForSegmentation", TaskKind::Detector},
    {"SemanticSegmentation ImageSegmentation", TaskKind::Segmenter},
    {"CausalLM LMHead ConditionalGeneration", TaskKind::LanguageModel},
    {"Classification MaskedLM MultipleChoice", TaskKind::Classifier},
    {"ForRegression", TaskKind::Regression},
    {"CLIPModel SiglipModel Siglip2Model ClapModel AlignModel DualEncoder", TaskKind::TwoTowers},
    {"Estimation SuperResolution ImageToImage ForPrediction Matting Keypoint MaskedImage", TaskKind::Other},
});

// Ultralytics' tasks. Rotated boxes are not compared.
constexpr auto kExportTasks = std::to_array<TaskWords>({{"detect segment pose", TaskKind::Detector},
                                                        {"classify", TaskKind::Classifier},
                                                        {"obb", TaskKind::Other}});

std::optional<TaskKind> kindMentioned(std::string_view name, std::span<const TaskWords> table) {
  const auto row =
      std::ranges::find_if(table, [&](const TaskWords& it) { return mentions(name, lowercase(it.words)); });
  return row == table.end() ? std::nullopt : std::optional(row->kind);
}

// A head of one logit is no choice among classes, unless the labels make it one.
std::vector<TaskKind> kindsOfHead(const JsonValue& config, bool hasClassLabels) {
  const std::string& problem = config["problem_type"].text;
  if (config["sentence_transformers"] || config["sbert_ce_default_activation_function"])
    return {TaskKind::Reranker, TaskKind::Classifier};
  if (problem == "multi_label_classification") return {TaskKind::MultiLabel};
  if (problem == "regression") return {TaskKind::Regression};
  if (!problem.empty() || hasClassLabels) return {TaskKind::Classifier};
  return {TaskKind::Reranker, TaskKind::Classifier};
}

}  // namespace

std::vector<DeclaredTask> declaredTasks(const Model& model, const JsonValue& config, bool hasClassLabels) {
  std::vector<DeclaredTask> tasks;
  if (const auto task = model.metadata.find("task"); task != model.metadata.end()) {
    if (const auto kind = kindMentioned(task->second, kExportTasks))
      tasks.push_back({*kind, "the model's metadata"});
  }
  std::string architectures;
  for (const JsonValue& name : config["architectures"].children) architectures += name.text + " ";
  const std::optional<TaskKind> kind = kindMentioned(architectures, kArchitectures);
  const bool hasHead =
      kind ? kind == TaskKind::Classifier : config["problem_type"] || config["num_classes"].integer() > 0;
  if (hasHead) {
    for (const TaskKind head : kindsOfHead(config, hasClassLabels)) tasks.push_back({head, "config.json"});
  } else if (kind) {
    tasks.push_back({*kind, "config.json"});
  }
  for (const char* file : {"modules.json", "1_Pooling/config.json"}) {
    if (!companionFile(model.path, file).empty()) tasks.push_back({TaskKind::Embedder, file});
  }
  return tasks;
}

}  // namespace quantscope
