#include "core/score/task/decisions.h"

#include <algorithm>
#include <cmath>

#include "core/formats/convert.h"
#include "core/score/metric.h"

namespace quantscope {
namespace {

constexpr int64_t kLongestAnswer = 30;  // in tokens, as in BERT's and transformers' scripts for SQuAD

// Whether each of an item's tokens may be part of an answer. Its last token is a separator, and the passage
// lies behind the first of those, with or without type ids to say so.
std::vector<bool> answerableTokens(const Observation& seen, int64_t item, int64_t items, int64_t length) {
  const std::vector<bool> unpadded = seen.unpadded(items * length);
  std::vector<bool> counts(unpadded.begin() + item * length, unpadded.begin() + (item + 1) * length);
  const auto fed = seen.feed.find(seen.task.tokens);
  const auto last = std::ranges::find(counts.rbegin(), counts.rend(), true);
  if (fed == seen.feed.end() || fed->second.size() != items * length || last == counts.rend()) return counts;
  const Tensor all = convert(fed->second, ElementType::Int64);
  const auto tokens = all.values<int64_t>().subspan(item * length, length);
  const int64_t end = counts.rend() - last - 1;
  const int64_t first = std::ranges::find(tokens, tokens[end]) - tokens.begin();
  for (int64_t i = 0; i < length && first < end; ++i)
    counts[i] = counts[i] && i > first && tokens[i] != tokens[end];
  return counts;
}

// The rows hold the starts of all items, and then their ends.
std::vector<int64_t> bestSpans(const Observation& seen, const ScoreRows& rows) {
  const int64_t items = std::ssize(rows.choices) / 2;
  std::vector<int64_t> spans(items, -1);
  if (rows.places.empty()) return spans;
  const int64_t length = rows.classes();
  for (int64_t item = 0; item < items; ++item) {
    const std::vector<bool> answerable = answerableTokens(seen, item, items, length);
    double best = -kInfinity;
    const auto consider = [&](TokenSpan span) {
      const double score =
          rows.logProbability(item, span.first) + rows.logProbability(items + item, span.last);
      if (score > best) spans[item] = span.decision(length);
      best = std::max(best, score);
    };
    consider({0, 0});  // no answer
    for (int64_t first = 1; first < length; ++first) {
      const int64_t end = std::min(length, first + kLongestAnswer);
      for (int64_t last = first; last < end && answerable[last]; ++last) consider({first, last});
    }
  }
  return spans;
}

std::vector<int64_t> labelledSpans(const Numbers& ends, int64_t items, int64_t length) {
  if (std::ssize(ends) != 2 * items) return {};
  std::vector<int64_t> spans;
  for (int64_t item = 0; item < items; ++item) {
    const TokenSpan span{std::llround(ends[2 * item]), std::llround(ends[2 * item + 1])};
    const bool liesWithin = 0 <= span.first && span.first <= span.last && span.last < length;
    spans.push_back(liesWithin ? span.decision(length) : -1);
  }
  return spans;
}

// Each label is a flag for every class, or names those that apply.
std::vector<int64_t> labelledFlags(std::span<const Label> labels, int64_t decisions) {
  const int64_t classes = decisions / std::ssize(labels);
  std::vector<int64_t> flags;
  for (const Label& label : labels) {
    const Numbers numbers = numbersIn({&label, 1});
    const bool areFlags = std::holds_alternative<Numbers>(label) && std::ssize(numbers) == classes &&
                          std::ranges::all_of(numbers, [](double x) { return x >= 0 && x <= 1; });
    const auto isClass = [&](double x) {
      return x >= 0 && x < static_cast<double>(classes) && x == std::floor(x);
    };
    if (!areFlags && !std::ranges::all_of(numbers, isClass)) return {};
    for (int64_t i = 0; i < classes; ++i)
      flags.push_back(areFlags ? numbers[i] >= 0.5 : std::ranges::count(numbers, static_cast<double>(i)) > 0);
  }
  return std::ssize(flags) == decisions ? flags : std::vector<int64_t>();
}

// The labels may cover the padding or not, or go on past it with the −100 that marks a token to skip.
std::vector<int64_t> labelledClasses(const Numbers& labels, const ScoreRows& rows, int64_t positions,
                                     bool areTags) {
  // A class that the model lacks is one that it gets wrong, but a tag must have a name.
  const auto isClass = [&](double x) {
    return x < (areTags ? static_cast<double>(rows.classes()) : INT32_MAX) && x == std::floor(x);
  };
  const bool coversAll =
      std::ssize(labels) >= positions &&
      std::all_of(labels.begin() + positions, labels.end(), [](double x) { return x < 0; });
  if ((!coversAll && labels.size() != rows.places.size()) || !std::ranges::all_of(labels, isClass)) return {};
  std::vector<int64_t> classes(rows.places.size());
  for (size_t i = 0; i < classes.size(); ++i)
    classes[i] = std::llround(std::max(labels[coversAll ? rows.places[i] : i], -1.0));
  return classes;
}

}  // namespace

Decisions decisionsOf(const Observation& seen) {
  const Task& task = seen.task;
  const ScoreRows& rows = seen.scores->expected;
  const Numbers labels = numbersIn(seen.labels);
  if (task.spanEnds) {
    return {bestSpans(seen, rows), bestSpans(seen, seen.scores->actual),
            labelledSpans(labels, std::ssize(rows.choices) / 2, rows.classes())};
  }
  Decisions decisions{rows.choices, seen.scores->actual.choices};
  const LabelKind kind = kindOfLabels(seen.labels);
  if (kind == LabelKind::None || kind >= LabelKind::Text) return decisions;
  if (task.kind == TaskKind::MultiLabel) {
    decisions.truth = labelledFlags(seen.labels, std::ssize(rows.choices));
  } else if (task.kind == TaskKind::Classifier || task.kind == TaskKind::TwoTowers || task.tags) {
    const int64_t scores = seen.expected[task.scores->output].size();
    decisions.truth =
        labelledClasses(labels, rows, task.scores->decidesEach() ? scores : scores / rows.classes(),
                        static_cast<bool>(task.tags));
  }
  return decisions;
}

}  // namespace quantscope
