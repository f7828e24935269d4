#include "core/score/task/task.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"
#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/model/class_scores.h"

namespace quantscope {
namespace {

using Form = ScoreLayout::Form;
using Pooling = EmbeddingLayout::Pooling;

// A damaged file only costs a clue.
JsonValue clueIn(const Model& model, std::string_view file) {
  try {
    return readCompanion(model.path, file);
  } catch (const InputError&) {
    return {};
  }
}

int64_t axisIn(const Shape& shape, int64_t axis) {
  return axis < 0 ? axis + std::ssize(shape) : axis;
}

bool sumsToOne(const Tensor& scores, int64_t axis) {
  const Tensor floats = toFloat32(scores);
  const Shape& shape = scores.shape();
  const auto [low, high] = extremes(floats.floats());
  const int64_t stride = elementCount({shape.begin() + axis + 1, shape.end()});
  double sum = 0;
  for (int64_t i = 0; i < shape[axis]; ++i) sum += floats.floats()[i * stride];
  return shape[axis] > 1 && low >= 0 && high <= 1.001 && std::abs(sum - 1) < 0.01;
}

// Each method tries one output as one kind. Where the user has named the kind, the shape alone must suit.
class Recognizer {
 public:
  Recognizer(const TaskClues& clues, bool insisted)
      : clues_(clues),
        insisted_(insisted),
        config_(clueIn(clues.model, "config.json")),
        linear_(findClassScores(clues.model)) {
    for (const JsonValue& name : config_["architectures"].children) architecture_ += name.text;
    for (const Port& input : dataInputs(clues.model.inputs)) {
      const size_t rank = input.shape ? input.shape->size() : 0;
      const bool counts = input.type == ElementType::Int64 || input.type == ElementType::Int32;
      if (tokens_.empty() && counts && rank == 2) tokens_ = input.name;
      seesImages_ = seesImages_ || rank >= 4;
    }
    if (const Port* mask = findRole(clues.model.inputs, Role::Mask); mask && !tokens_.empty())
      mask_ = mask->name;
  }

  std::optional<Task> detector(size_t /*output*/) const {
    auto boxes = findBoxes(clues_.outputs, clues_.model.outputs, clues_.roles, clues_.judged);
    if (!boxes || (!insisted_ && !seesImages_)) return {};
    return Task{.output = boxes->boxes.output, .evidence = boxes->style, .boxes = boxes};
  }

  std::optional<Task> languageModel(size_t output) const {
    std::optional<Task> task = scoring(output, -1, 3, 3);
    if (!task || tokens_.empty()) return {};
    const auto isVocabulary = [&](const Layer& layer) {
      return layer.op == "Gather" && !layer.source.shape.empty() &&
             layer.source.shape.front() == classesOf(*task);
    };
    const bool generates = findRole(clues_.model.inputs, Role::Cache) ||
                           mentions(architecture_, "causallm lmhead conditionalgeneration");
    const bool readsBothWays = mentions(architecture_, "for") || findRole(clues_.model.inputs, Role::TypeIds);
    const bool predictsTokens = std::ranges::any_of(clues_.model.layers, isVocabulary);
    const bool continues = generates || (predictsTokens && !readsBothWays);
    if (!insisted_ && (!holdsScores(output, *task) || !continues)) return {};
    task->tokens = tokens_;
    task->evidence = fmt::format("scores of {} next tokens", classesOf(*task));
    return task;
  }

  std::optional<Task> recognizer(size_t output) const {
    std::optional<Task> task = scoring(output, -1, 3, 3);
    if (!task || classesOf(*task) < 2) return {};
    // Most frames hold no new symbol, and the blank is the first class or the last.
    const Tensor scores = toFloat32(clues_.outputs[task->scores->output]);
    const int64_t classes = classesOf(*task);
    const int64_t frames = scores.size() / classes;
    std::array<int64_t, 2> wins{};
    for (int64_t frame = 0; frame < frames; ++frame) {
      const auto row = scores.floats().subspan(frame * classes, classes);
      const float top = extremes(row).high;
      wins[0] += row.front() == top;
      wins[1] += row.back() == top;
    }
    const bool declared = mentions(architecture_, "forctc");
    const bool looksSo = tokens_.empty() && holdsScores(output, *task) && classes >= 10 && frames >= 8 &&
                         4 * std::max(wins[0], wins[1]) >= frames;
    if (!insisted_ && !declared && !looksSo) return {};
    task->blank = wins[1] > wins[0] ? classes - 1 : 0;
    if (declared) task->blank = config_["pad_token_id"].integer().value_or(task->blank);
    task->evidence =
        fmt::format("CTC scores of {} symbols, with class {} as the blank,", classes, task->blank);
    return task;
  }

  std::optional<Task> segmenter(size_t output) const {
    const OutputRole& role = clues_.roles[output];
    std::optional<Task> task = scoring(output, 1, role.isSigmoid ? 3 : 4, 5);
    if (!task) return {};
    const Shape& shape = clues_.outputs[task->scores->output].shape();
    if (shape.back() == 1 && shape[shape.size() - 2] == 1) return {};
    const bool named = mentions(architecture_, "segmentation") ||
                       mentions(nameOf(output), "mask seg logit") || isNamed(nameOf(output), "out");
    // Three sigmoids for each pixel are a picture.
    const bool masks =
        role.isSigmoid ? shape.size() > 3 && shape[1] != 3 : task->scores->form == Form::Probabilities;
    const bool isLinear = linear_[output] != ClassScores::None || mentions(architecture_, "segmentation");
    if (!insisted_ && !(seesImages_ && (role.scores || masks || (named && isLinear && shape[1] != 3))))
      return {};
    task->evidence = "a class for each pixel";
    return task;
  }

  std::optional<Task> classifier(size_t output) const {
    Shape shape = clues_.outputs[clues_.roles[output].scores.value_or(output)].shape();
    const size_t rank = shape.size();
    while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
    std::optional<Task> task = scoring(output, shape.size() < rank ? std::ssize(shape) - 1 : -1, 1, 5);
    if (!task || shape.size() > 3) return {};
    const bool named = mentions(architecture_, "classification maskedlm questionanswering") ||
                       mentions(nameOf(output), "logit class");
    const bool likely = classesOf(*task) > 1 && shape.size() == 2 && (seesImages_ || !tokens_.empty()) &&
                        !isEmbedding(output);
    const bool isProbability =
        task->scores->form == Form::Probabilities || (clues_.roles[output].isSigmoid && shape.size() < 3);
    const bool noScores = std::ranges::count(linear_, ClassScores::None) == std::ssize(linear_);
    const bool fits = holdsScores(output, *task)
                          ? clues_.labelled || likely || (named && classesOf(*task) > 1)
                          : clues_.labelled && noScores && !isEmbedding(output);
    if (!insisted_ && !isProbability && !clues_.roles[output].scores && !fits) return {};
    // A label names one class, so several sigmoids compete.
    if (task->scores->form == Form::Sigmoids && classesOf(*task) > 1 && clues_.labelled)
      task->scores->form = Form::Logits;
    task->evidence = classesOf(*task) == 1 ? "the score of one class"
                                           : fmt::format("scores of {} classes", classesOf(*task));
    return task;
  }

  std::optional<Task> embedder(size_t output) const {
    const Tensor& values = clues_.outputs[output];
    const size_t rank = values.shape().size();
    if (!isFloat(values.type()) || rank < 2 || rank > 4 || values.size() < 2) return {};
    const auto isPooled = [&](size_t other) {
      return clues_.outputs[other].shape().size() == 2 && mentions(nameOf(other), "embed");
    };
    if (!isPooled(output) && std::ranges::any_of(clues_.judged, isPooled)) return {};
    if (!insisted_ && !isEmbedding(output)) return {};
    const Pooling pooling = rank == 4 ? Pooling::Spatial : rank == 2 ? Pooling::First : poolingOfPositions();
    constexpr std::array kWords{"the mean over the positions", "the first position", "the last position",
                                "the mean over the image"};
    return Task{.output = output,
                .evidence = rank == 2 ? "a vector" : kWords.at(static_cast<size_t>(pooling)),
                .embedding = EmbeddingLayout{output, pooling},
                .mask = mask_};
  }

 private:
  const std::string& nameOf(size_t output) const { return clues_.model.outputs[output].name; }

  bool isEmbedding(size_t output) const {
    return mentions(nameOf(output), "embed hidden feature pooler") ||
           (clues_.roles[output].isNormalized && clues_.outputs[output].shape().size() < 4 &&
            (seesImages_ || !tokens_.empty()));
  }

  // As sentence-transformers records it.
  Pooling poolingOfPositions() const {
    const JsonValue settings = clueIn(clues_.model, "1_Pooling/config.json");
    if (settings["pooling_mode_lasttoken"].flag(false)) return Pooling::Last;
    return seesImages_ || settings["pooling_mode_cls_token"].flag(false) ? Pooling::First : Pooling::Mean;
  }

  // The output, or the scores behind it, read as scores; `axis` holds the classes unless the graph says
  // better.
  std::optional<Task> scoring(size_t output, int64_t axis, size_t leastRank, size_t mostRank) const {
    const OutputRole& role = clues_.roles[output];
    const size_t place = role.scores.value_or(output);
    const Tensor& scores = clues_.outputs[place];
    const Shape& shape = scores.shape();
    if (!isFloat(scores.type()) || scores.size() == 0 || shape.size() < leastRank || shape.size() > mostRank)
      return {};
    ScoreLayout layout{place, axisIn(shape, role.scores && !role.isSigmoid ? role.classAxis : axis)};
    if (layout.axis < 0 || layout.axis >= std::ssize(shape)) return {};
    if (!role.scores && shape.size() == 4 && sumsToOne(scores, 3)) layout.axis = 3;
    layout.form = role.isSigmoid                   ? Form::Sigmoids
                  : sumsToOne(scores, layout.axis) ? Form::Probabilities
                  : shape[layout.axis] == 1        ? Form::SigmoidLogits
                                                   : Form::Logits;
    return Task{.output = output, .scores = layout, .mask = mask_};
  }

  int64_t classesOf(const Task& task) const {
    return clues_.outputs[task.scores->output].shape()[task.scores->axis];
  }

  bool holdsScores(size_t output, const Task& task) const {
    const bool perItem = clues_.outputs[task.scores->output].size() ==
                         clues_.outputs[task.scores->output].shape().front() * classesOf(task);
    return task.scores->form == Form::Probabilities || clues_.roles[output].scores ||
           mentions(nameOf(output), "logit") || linear_[output] == ClassScores::PerPosition ||
           (linear_[output] == ClassScores::PerItem && perItem);
  }

  const TaskClues& clues_;
  bool insisted_;
  JsonValue config_;
  std::vector<ClassScores> linear_;
  std::string architecture_;
  std::string tokens_;
  std::string mask_;
  bool seesImages_ = false;
};

struct Attempt {
  TaskKind kind;
  std::optional<Task> (Recognizer::*read)(size_t output) const;
  const char* needs;
};

// The most particular first.
constexpr std::array<Attempt, 6> kAttempts{{
    {TaskKind::Detector, &Recognizer::detector, "boxes with their scores"},
    {TaskKind::LanguageModel, &Recognizer::languageModel,
     "scores as batch × positions × tokens, for an input of tokens"},
    {TaskKind::Recognizer, &Recognizer::recognizer, "scores as batch × frames × symbols"},
    {TaskKind::Segmenter, &Recognizer::segmenter, "scores as batch × classes × height × width"},
    {TaskKind::Classifier, &Recognizer::classifier, "scores with the classes along the last axis"},
    {TaskKind::Embedder, &Recognizer::embedder, "a vector, or one for each position"},
}};

}  // namespace

Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> wanted) {
  const Recognizer recognizer(clues, wanted.has_value());
  for (const Attempt& attempt : kAttempts) {
    if (wanted && wanted != attempt.kind) continue;
    for (const size_t output : clues.judged) {
      std::optional<Task> task = (recognizer.*attempt.read)(output);
      if (!task) continue;
      task->kind = attempt.kind;
      task->evidence += fmt::format(" in \"{}\"", clues.model.outputs[task->output].name);
      return *task;
    }
    if (wanted) {
      throw InputError(
          fmt::format("The model cannot be judged as the task \"{}\", which needs an output that holds {}.",
                      nameOf(attempt.kind), attempt.needs));
    }
  }
  return {.evidence = "judged by the SQNR of its outputs"};
}

std::string describe(const Task& task) {
  return fmt::format("{} ({})", nameOf(task.kind), task.evidence);
}

}  // namespace quantscope
