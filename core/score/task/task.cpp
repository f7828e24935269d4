#include "core/score/task/task.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/score/task/declared_tasks.h"
#include "core/score/task/task_reader.h"

namespace quantscope {
namespace {

struct Attempt {
  TaskKind kind;
  std::optional<Task> (TaskReader::*read)(size_t output) const;
  const char* needs;
};

// The most particular first.
constexpr auto kAttempts = std::to_array<Attempt>({
    {TaskKind::Detector, &TaskReader::detector, "boxes with their scores"},
    {TaskKind::TwoTowers, &TaskReader::twoTowers, "a vector, beside another such output"},
    {TaskKind::AnswerSpan, &TaskReader::answerSpan, "a score for each token, beside another such output"},
    {TaskKind::LanguageModel, &TaskReader::languageModel,
     "scores as batch × positions × tokens, for an input of tokens"},
    {TaskKind::Regression, &TaskReader::regression, "floating-point numbers"},
    {TaskKind::TokenClassifier, &TaskReader::tokenClassifier, "scores as batch × positions × classes"},
    {TaskKind::Recognizer, &TaskReader::recognizer, "scores as batch × frames × symbols"},
    {TaskKind::Segmenter, &TaskReader::segmenter, "scores as batch × classes × height × width"},
    {TaskKind::MultiLabel, &TaskReader::multiLabel, "scores as batch × classes"},
    {TaskKind::Classifier, &TaskReader::classifier, "scores with the classes along the last axis"},
    {TaskKind::Reranker, &TaskReader::reranker, "one score for each item"},
    {TaskKind::Embedder, &TaskReader::embedder, "a vector, or one for each position"},
});

const Attempt& attemptAt(TaskKind kind) {
  return *std::ranges::find(kAttempts, kind, &Attempt::kind);
}

std::optional<Task> readAs(const Attempt& attempt, const TaskReader& reader, const TaskClues& clues,
                           const std::string& source) {
  for (const size_t output : clues.judged) {
    std::optional<Task> task = (reader.*attempt.read)(output);
    if (!task) continue;
    task->kind = attempt.kind;
    task->evidence += fmt::format(" in \"{}\"", clues.model.outputs[task->output].name);
    task->source = source;
    return task;
  }
  return {};
}

Task otherTask(std::string source) {
  return {.evidence = "judged by the SQNR of its outputs", .source = std::move(source)};
}

}  // namespace

std::vector<size_t> Task::smoothOutputs() const {
  std::vector<size_t> outputs;
  std::ranges::transform(embeddings, std::back_inserter(outputs), &EmbeddingLayout::output);
  if (outputs.empty() && scores) outputs.push_back(scores->output);
  if (spanEnds) outputs.push_back(*spanEnds);
  return outputs;
}

bool Task::accountsFor(size_t index) const {
  if (boxes) return boxes->fills(index);
  // One tower could be lost behind the other's share of the mean, and a ranking ignores the scale.
  if (kind == TaskKind::Other || kind == TaskKind::TwoTowers || numbers) return false;
  return index == output || index == spanEnds;
}

Fingerprint Task::identity() const {
  return fingerprint(kind, evidence, output, blank, scores ? scores->form : ScoreLayout::Form(),
                     tags ? tags->identity() : 0, vocabulary ? vocabulary->identity() : 0,
                     boxes ? boxes->scores.count : 0, boxes ? boxes->background.value_or(-1) : 0);
}

Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> wanted) {
  TaskReader reader(clues);
  if (wanted) {
    if (wanted == TaskKind::Other) return otherTask("your choice");
    reader.word = TaskReader::Word::User;
    if (auto task = readAs(attemptAt(*wanted), reader, clues, "your choice")) return *task;
    throw InputError(
        fmt::format("The model cannot be judged as the task \"{}\", which needs an output that holds {}.",
                    nameOf(*wanted), attemptAt(*wanted).needs));
  }
  reader.word = TaskReader::Word::Files;
  for (const auto& [kind, source] :
       declaredTasks(clues.model, reader.config(), clues.labels == LabelKind::Class)) {
    if (kind == TaskKind::Other) return otherTask(source);
    if (auto task = readAs(attemptAt(kind), reader, clues, source)) return *task;
  }
  reader.word = TaskReader::Word::None;
  for (const Attempt& attempt : kAttempts) {
    const char* source = clues.labels == LabelKind::None ? "the graph" : "the graph and the labels";
    if (auto task = readAs(attempt, reader, clues, source)) return *task;
  }
  return otherTask({});
}

std::string describe(const Task& task) {
  return fmt::format("{} ({}){}{}", nameOf(task.kind), task.evidence, task.source.empty() ? "" : ", by ",
                     task.source);
}

}  // namespace quantscope
