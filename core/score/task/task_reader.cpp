#include "core/score/task/task_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/score/task/observation.h"
#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

using Form = ScoreLayout::Form;

constexpr std::string_view kScoreWords = "logit class prob label tag";
constexpr std::string_view kMeasureWords = "landmark keypoint point coord box depth disp heatmap";
constexpr std::array<int64_t, 4> kImageNetClasses{1000, 1001, 21841, 21843};

bool sumsToOne(const Tensor& scores, int64_t axis) {
  const Tensor floats = toFloat32(scores);
  const Shape& shape = scores.shape();
  const auto [low, high] = extremes(floats.floats());
  const int64_t stride = elementCount({shape.begin() + axis + 1, shape.end()});
  const auto holdsFrom = [&](int64_t first) {
    double sum = 0;
    for (int64_t i = 0; i < shape[axis]; ++i) sum += floats.floats()[first + i * stride];
    return std::abs(sum - 1) < 0.01;
  };
  return shape[axis] > 1 && low >= 0 && high <= 1.001 && holdsFrom(0) &&
         holdsFrom(floats.size() - 1 - (shape[axis] - 1) * stride);
}

// Of three values in four.
bool holdsForMostValues(const Tensor& tensor, bool (*holds)(float)) {
  const Tensor floats = toFloat32(tensor);
  return 4 * std::ranges::count_if(floats.floats(), holds) >= 3 * floats.size();
}

// The gradient of a cross-entropy sums to zero over the classes, so training spreads logits several nats
// apart around zero. Coordinates are all positive, or lie within ±1; and a pose has fewer numbers.
bool spreadsLikeLogits(const Tensor& scores) {
  constexpr int64_t kMostInAPose = 7;
  if (scores.shape().size() != 2 || scores.shape().back() <= kMostInAPose || scores.size() == 0) return false;
  const Tensor floats = toFloat32(scores);
  const auto count = static_cast<double>(floats.size());
  const double mean = std::accumulate(floats.floats().begin(), floats.floats().end(), 0.0) / count;
  const double deviation =
      std::sqrt(measureError(floats.floats(), floats.floats()).signal / count - mean * mean);
  return deviation > 2 && std::abs(mean) < deviation / 2;
}

}  // namespace

TaskReader::TaskReader(const TaskClues& clues) : clues_(clues), linear_(findClassScores(clues.model)) {
  try {
    config_ = readCompanion(clues.model.path, "config.json");
    names_ = readClassNames(clues.model);
  } catch (const InputError&) {
    names_.clear();  // a damaged file declares nothing, and the task's description shows that
  }
  for (const Port& input : dataInputs(clues.model.inputs)) {
    const size_t rank = input.shape ? input.shape->size() : 0;
    const bool counts = input.type == ElementType::Int64 || input.type == ElementType::Int32;
    if (tokens_.empty() && counts && rank == 2) tokens_ = input.name;
    seesImages_ = seesImages_ || rank >= 4;
  }
  if (const Port* mask = findRole(clues.model.inputs, Role::Mask); mask && !tokens_.empty())
    mask_ = mask->name;
}

std::optional<Task> TaskReader::detector(size_t /*output*/) const {
  const auto boxes = findBoxes(clues_.outputs, clues_.model.outputs, clues_.roles, clues_.judged,
                               {std::ssize(names_), word != Word::None || clues_.labels == LabelKind::Boxes});
  if (!boxes || (word == Word::None && !seesImages_)) return {};
  return Task{.output = boxes->boxes.output, .evidence = boxes->style, .boxes = boxes};
}

std::optional<Task> TaskReader::twoTowers(size_t output) const {
  const bool isNamed = mentions(nameOf(output), "embed feature");
  const auto other = outputNamed(isNamed ? "embed feature" : "", 2, output);
  const Tensor& values = clues_.outputs[output];
  if (!other || values.shape().size() != 2 || !isFloat(values.type()) || mentions(nameOf(output), "logit") ||
      clues_.outputs[*other].shape().back() != values.shape().back())
    return {};
  const bool namesOneText = mentions(nameOf(output), "text") != mentions(nameOf(*other), "text");
  const bool isEvident = isNamed && (word == Word::Files || namesOneText);
  if (word != Word::User && !isEvident) return {};
  Task task;
  if (const auto logits = outputNamed("logits_per_image logits_per_audio", 2)) {
    if (clues_.outputs[*logits].shape().back() > 1) {
      task.scores = ScoreLayout{*logits, 1};
    } else {
      task.numbers = logits;
    }
  }
  task.output = *other;
  task.evidence = fmt::format("a vector in \"{}\" and one", nameOf(output));
  task.embeddings = {{output}, {*other}};
  return task;
}

std::optional<Task> TaskReader::answerSpan(size_t output) const {
  const bool isNamed = mentions(nameOf(output), "start");
  const auto ends = outputNamed(isNamed ? "end" : "", 2, output);
  std::optional<Task> task = scoring(output, -1, 2, 2);
  if (!task || !ends || mentions(nameOf(output), "end") ||
      clues_.outputs[*ends].shape() != scoresOf(*task).shape() || task->scores->decidesEach() ||
      !claims(output, isNamed && !tokens_.empty()))
    return {};
  task->spanEnds = ends;
  task->mask = mask_;
  task->tokens = tokens_;
  task->evidence = fmt::format("an answer's end in \"{}\" and its start", nameOf(*ends));
  return task;
}

std::optional<Task> TaskReader::languageModel(size_t output) const {
  std::optional<Task> task = scoring(output, -1, 3, 3);
  if (!task || tokens_.empty()) return {};
  const auto isVocabulary = [&](const Layer& layer) {
    return layer.op == "Gather" && !layer.source.shape.empty() &&
           layer.source.shape.front() == classesOf(*task);
  };
  const bool continues =
      findRole(clues_.model.inputs, Role::Cache) || (std::ranges::any_of(clues_.model.layers, isVocabulary) &&
                                                     !findRole(clues_.model.inputs, Role::TypeIds));
  const bool holdsScores = showsScores(*task) || isLinear(*task);
  if (word != Word::User && !(holdsScores && claims(output, continues))) return {};
  task->tokens = tokens_;
  task->evidence = fmt::format("scores of {} next tokens", classesOf(*task));
  return task;
}

std::optional<Task> TaskReader::regression(size_t output) const {
  const Tensor& values = clues_.outputs[output];
  if (!isFloat(values.type()) || values.size() == 0 || clues_.roles[output].isSelection) return {};
  const bool hasMeasuredLabels = clues_.labels == LabelKind::Reals ||
                                 (clues_.labels == LabelKind::WholeNumbers && values.shape().size() < 3);
  const bool areScores = !values.shape().empty() && sumsToOne(values, std::ssize(values.shape()) - 1);
  if (!claims(output, hasMeasuredLabels && !areScores && !isEmbedding(output))) return {};
  const Shape& shape = values.shape();
  const int64_t each = shape.size() > 1 ? elementCount({shape.begin() + 1, shape.end()}) : 1;
  return Task{.output = output, .evidence = counted(each, "number"), .numbers = output};
}

std::optional<Task> TaskReader::tokenClassifier(size_t output) const {
  std::optional<Task> task = scoring(output, -1, 3, 3);
  if (!task || classesOf(*task) < 2 || task->scores->decidesEach()) return {};
  const std::vector<double> shares = winningShares(*task);
  const auto usual = std::ranges::max_element(shares);
  const bool isLabelled = clues_.labels >= LabelKind::Flags && clues_.labels <= LabelKind::WholeNumbers;
  const bool looksSo = !tokens_.empty() && (showsScores(*task) || (isLinear(*task) && *usual > 0.5)) &&
                       !isEmbedding(output) && classesOf(*task) < kImageNetClasses.front();
  if (!claims(output, isLabelled || looksSo)) return {};
  // A short first sample may show no usual class. By custom the first stands for nothing.
  task->tags.emplace(names_, *usual > 0.5     ? std::optional(usual - shares.begin())
                             : names_.empty() ? std::optional<int64_t>(0)
                                              : std::nullopt);
  task->evidence = fmt::format("scores of {} {} for each token", classesOf(*task),
                               task->tags->marksRuns() ? "tags of entities" : "classes");
  return task;
}

std::optional<Task> TaskReader::recognizer(size_t output) const {
  std::optional<Task> task = scoring(output, -1, 3, 3);
  if (!task || classesOf(*task) < 2) return {};
  // Most frames hold no new symbol, and the blank is the first class or the last.
  const std::vector<double> shares = winningShares(*task);
  const int64_t classes = classesOf(*task);
  const bool looksSo = tokens_.empty() && (showsScores(*task) || clues_.labels == LabelKind::Text) &&
                       !liesBesideBoxes(*task) && classes >= 10 && scoresOf(*task).size() >= 8 * classes &&
                       std::max(shares.front(), shares.back()) >= 0.25;
  if (!claims(output, looksSo)) return {};
  task->blank = shares.back() > shares.front() ? classes - 1 : 0;
  if (word != Word::None) task->blank = config_["pad_token_id"].integer().value_or(task->blank);
  if (clues_.labels == LabelKind::Text) task->vocabulary = std::make_shared<Vocabulary>(clues_.model.path);
  task->evidence = fmt::format("CTC scores of {} symbols, with class {} as the blank,", classes, task->blank);
  return task;
}

std::optional<Task> TaskReader::segmenter(size_t output) const {
  const OutputRole& role = clues_.roles[output];
  std::optional<Task> task = scoring(output, 1, role.isSigmoid ? 3 : 4, 5);
  if (!task) return {};
  const Shape& shape = scoresOf(*task).shape();
  if (shape.back() == 1 && shape[shape.size() - 2] == 1) return {};
  const bool named = mentions(nameOf(output), "mask seg logit matte alpha") ||
                     (isNamed(nameOf(output), "out") && shape[1] > 3 && shape.back() > 3);
  // The pixels of a mask are decided, and those of a depth map or a picture lie anywhere.
  const auto isDecided = [](float p) { return p <= 0.2F || p >= 0.8F; };
  const bool masks = role.isSigmoid && shape.size() > 3 && shape[1] != 3 && shape.back() != 3 &&
                     holdsForMostValues(scoresOf(*task), isDecided);
  const bool looksSo = role.scores || task->scores->form == Form::Probabilities || masks ||
                       (named && linear_[output] != ClassScores::None && shape[1] != 3);
  if (!claims(output,
              seesImages_ && looksSo && !mentions(nameOf(output), kMeasureWords) && !liesBesideBoxes(*task)))
    return {};
  task->evidence = "a class for each pixel";
  return task;
}

std::optional<Task> TaskReader::multiLabel(size_t output) const {
  std::optional<Task> task = scoringItems(output);
  if (!task || task->scores->form == Form::Probabilities || (word != Word::User && !isPerItem(*task)))
    return {};
  const bool isLabelled = clues_.labels == LabelKind::Flags || clues_.labels == LabelKind::Lists;
  // Few tags apply to any one item, while coordinates lie anywhere.
  const bool looksSo =
      clues_.roles[output].isSigmoid && clues_.labels == LabelKind::None &&
      !mentions(nameOf(output), kMeasureWords) && !liesBesideBoxes(*task) &&
      (showsScores(*task) || mentions(nameOf(output), "score") ||
       (classesOf(*task) > 4 && holdsForMostValues(scoresOf(*task), [](float p) { return p < 0.5F; })));
  if (!claims(output, classesOf(*task) > 1 && !isEmbedding(output) && (isLabelled || looksSo))) return {};
  task->scores->form = clues_.roles[output].isSigmoid ? Form::Sigmoids : Form::SigmoidLogits;
  task->evidence = fmt::format("a decision on each of {} classes", classesOf(*task));
  return task;
}

std::optional<Task> TaskReader::classifier(size_t output) const {
  std::optional<Task> task = scoringItems(output);
  if (!task) return {};
  const int64_t classes = classesOf(*task);
  const bool isSigmoid = clues_.roles[output].isSigmoid;
  const bool noScores = std::ranges::count(linear_, ClassScores::None) == std::ssize(linear_);
  const bool isLabelled = clues_.labels == LabelKind::Class &&
                          (showsScores(*task) || isLinear(*task) || (noScores && !isEmbedding(output)));
  const bool isUnnamed =
      clues_.outputs.size() == 1 && !isEmbedding(output) && !mentions(nameOf(output), kMeasureWords);
  const bool classifiesImages = seesImages_ && isLinear(*task) &&
                                (std::ranges::count(kImageNetClasses, classes) > 0 ||
                                 (isUnnamed && spreadsLikeLogits(scoresOf(*task))));
  const bool isDecision = isSigmoid && classes == 1 && scoresOf(*task).shape().size() < 3;
  const bool looksSo = isDecision || clues_.roles[output].scores ||
                       (!isSigmoid && classes > 1 && (showsScores(*task) || classifiesImages));
  if (!claims(output, isLabelled || (looksSo && !liesBesideBoxes(*task)))) return {};
  // A label names one class, so several sigmoids compete.
  if (isSigmoid && classes > 1 && clues_.labels == LabelKind::Class) task->scores->form = Form::Logits;
  task->evidence = classes == 1 ? "the score of one class" : fmt::format("scores of {} classes", classes);
  return task;
}

std::optional<Task> TaskReader::reranker(size_t output) const {
  const std::optional<Task> scored = scoringItems(output);
  if (!scored || clues_.roles[output].scores || classesOf(*scored) != 1 || !isPerItem(*scored)) return {};
  if (!claims(output, false) || (word == Word::Files && tokens_.empty())) return {};
  return Task{.output = output, .evidence = "a score to rank by", .numbers = output};
}

std::optional<Task> TaskReader::embedder(size_t output) const {
  const Tensor& values = clues_.outputs[output];
  const size_t rank = values.shape().size();
  if (!isFloat(values.type()) || rank < 2 || rank > 4 || values.size() < 2) return {};
  const bool isPooled = rank == 2 && mentions(nameOf(output), "embed");
  if (!isPooled && outputNamed("embed", 2)) return {};
  if (word == Word::None && !isEmbedding(output)) return {};
  EmbeddingLayout layout{.output = output, .channelsFirst = rank == 4};
  if (rank == 3) {
    layout.poolings = readPoolings(clues_.model.path);
    if (layout.poolings.empty()) layout.poolings = {seesImages_ ? Pooling::First : Pooling::Mean};
  }
  return Task{.output = output,
              .evidence = rank == 2   ? "a vector"
                          : rank == 4 ? "the mean over the image"
                                      : describe(layout.poolings),
              .embeddings = {layout},
              .mask = mask_};
}

bool TaskReader::claims(size_t output, bool evidence) const {
  if (word != Word::Files) return word == Word::User || evidence;
  // The head's own output goes before any other that has its shape.
  const auto isHead = [&](size_t other) { return mentions(nameOf(other), "logit"); };
  return isHead(output) || (!isEmbedding(output) && std::ranges::none_of(clues_.judged, isHead));
}

bool TaskReader::isEmbedding(size_t output) const {
  return mentions(nameOf(output), "embed hidden feature pooler") ||
         (clues_.roles[output].isNormalized && clues_.outputs[output].shape().size() < 4 &&
          (seesImages_ || !tokens_.empty()));
}

// Scores of many candidates, beside four numbers for each, are a detector's even where those are no boxes
// yet.
bool TaskReader::liesBesideBoxes(const Task& task) const {
  const int64_t rows = scoresOf(task).size() / classesOf(task);
  return rows > 1 && seesImages_ && std::ranges::any_of(clues_.judged, [&](size_t other) {
           const Tensor& values = clues_.outputs[other];
           return other != task.output && values.size() == 4 * rows &&
                  std::ranges::count(values.shape(), 4) > 0;
         });
}

bool TaskReader::isLinear(const Task& task) const {
  return linear_[task.output] == ClassScores::PerPosition ||
         (linear_[task.output] == ClassScores::PerItem && isPerItem(task));
}

// A linear layer alone is no evidence: coordinates and forecasts come from one too.
bool TaskReader::showsScores(const Task& task) const {
  const OutputRole& role = clues_.roles[task.output];
  return task.scores->form == Form::Probabilities || role.scores || role.isLogSoftmax ||
         ((mentions(nameOf(task.output), kScoreWords) || std::ssize(names_) == classesOf(task)) &&
          !isEmbedding(task.output));
}

bool TaskReader::isPerItem(const Task& task) const {
  const Tensor& scores = scoresOf(task);
  return scores.shape().size() == 1 || scores.size() == scores.shape().front() * classesOf(task);
}

// The first of floats that has this rank and mentions any of the words, if there are words.
std::optional<size_t> TaskReader::outputNamed(std::string_view words, size_t rank,
                                              std::optional<size_t> but) const {
  const auto found = std::ranges::find_if(clues_.judged, [&](size_t output) {
    const Tensor& values = clues_.outputs[output];
    return output != but && isFloat(values.type()) && values.shape().size() == rank &&
           (words.empty() || mentions(nameOf(output), words));
  });
  return found == clues_.judged.end() ? std::nullopt : std::optional(*found);
}

// The output, or the scores behind it, read as scores; `axis` holds the classes unless the graph says better.
std::optional<Task> TaskReader::scoring(size_t output, int64_t axis, size_t leastRank,
                                        size_t mostRank) const {
  const OutputRole& role = clues_.roles[output];
  const size_t place = role.scores.value_or(output);
  const Tensor& scores = clues_.outputs[place];
  const Shape& shape = scores.shape();
  if (!isFloat(scores.type()) || scores.size() == 0 || shape.size() < leastRank || shape.size() > mostRank)
    return {};
  ScoreLayout layout{place, role.scores && !role.isSigmoid ? role.classAxis : axis};
  if (layout.axis < 0) layout.axis += std::ssize(shape);
  if (layout.axis < 0 || layout.axis >= std::ssize(shape)) return {};
  if (!role.scores && shape.size() == 4 && sumsToOne(scores, 3)) layout.axis = 3;
  layout.form = role.isSigmoid                   ? Form::Sigmoids
                : sumsToOne(scores, layout.axis) ? Form::Probabilities
                : shape[layout.axis] == 1        ? Form::SigmoidLogits
                                                 : Form::Logits;
  return Task{.output = output, .scores = layout, .mask = shape.size() == 3 ? mask_ : ""};
}

// A classifier's scores may keep trailing axes of size one.
std::optional<Task> TaskReader::scoringItems(size_t output) const {
  Shape shape = clues_.outputs[clues_.roles[output].scores.value_or(output)].shape();
  const size_t rank = shape.size();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  if (shape.size() > 3) return {};
  return scoring(output, shape.size() < rank ? std::ssize(shape) - 1 : -1, 1, 5);
}

// For each class, the share of the rows in which it is the likeliest.
std::vector<double> TaskReader::winningShares(const Task& task) const {
  const Tensor scores = toFloat32(scoresOf(task));
  const int64_t classes = classesOf(task);
  const int64_t rows = scores.size() / classes;
  std::vector<double> shares(classes);
  for (int64_t row = 0; row < rows; ++row) {
    if (const int64_t best = argmax(scores.floats().subspan(row * classes, classes)); best >= 0)
      shares[best] += 1 / static_cast<double>(rows);
  }
  return shares;
}

}  // namespace quantscope
