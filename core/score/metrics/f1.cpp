#include <algorithm>

#include "core/score/metric.h"
#include "core/score/task/decisions.h"

namespace quantscope {
namespace {

// Twice the hits, over what was found and what was to be found.
Share tagsFound(std::span<const int64_t> truth, std::span<const int64_t> found) {
  Share share;
  for (size_t i = 0; i < truth.size(); ++i) {
    share.part += 2 * (truth[i] == 1 && found[i] == 1);
    share.whole += (truth[i] == 1) + (found[i] != 0);
  }
  return share;
}

Share entitiesFound(const Observation& seen, std::span<const int64_t> truth, std::span<const int64_t> found) {
  const ScoreRows& rows = seen.scores->expected;
  const int64_t length = seen.expected[seen.task.scores->output].shape()[1];
  const auto entitiesIn = [&](std::span<const int64_t> classes) {
    std::vector<int64_t> counted;
    for (size_t i = 0; i < truth.size(); ++i) {
      if (i > 0 && rows.places[i] / length != rows.places[i - 1] / length) counted.push_back(-1);
      if (truth[i] >= 0) counted.push_back(classes[i]);
    }
    return seen.task.tags->entitiesIn(counted);
  };
  const std::vector<Entity> wanted = entitiesIn(truth);
  const std::vector<Entity> given = entitiesIn(found);
  std::vector<Entity> both;
  std::ranges::set_intersection(wanted, given, std::back_inserter(both));
  return {2 * static_cast<double>(both.size()), static_cast<double>(wanted.size() + given.size())};
}

// As in SQuAD: the mean over the answers of the F1 of their tokens.
Share tokensFound(const Observation& seen, std::span<const int64_t> truth, std::span<const int64_t> found) {
  const int64_t length = seen.scores->expected.classes();
  Share share;
  for (size_t i = 0; i < truth.size(); ++i) {
    if (truth[i] < 0) continue;
    ++share.whole;
    if (found[i] < 0) continue;
    const TokenSpan a = TokenSpan::of(truth[i], length);
    const TokenSpan b = TokenSpan::of(found[i], length);
    const int64_t shared = std::max<int64_t>(std::min(a.last, b.last) - std::max(a.first, b.first) + 1, 0);
    share.part += 2 * static_cast<double>(shared) / static_cast<double>(a.size() + b.size());
  }
  return share;
}

Metric::Sums readF1(const Observation& seen) {
  const Task& task = seen.task;
  if (!seen.scores || (task.kind != TaskKind::MultiLabel && !task.tags && !task.spanEnds)) return {};
  const Decisions decisions = decisionsOf(seen);
  const std::vector<int64_t>& truth = decisions.truth.empty() ? decisions.expected : decisions.truth;
  const auto shareOf = [&](std::span<const int64_t> found) {
    return task.tags       ? entitiesFound(seen, truth, found)
           : task.spanEnds ? tokensFound(seen, truth, found)
                           : tagsFound(truth, found);
  };
  const Share changed = shareOf(decisions.actual);
  if (decisions.truth.empty()) return {changed, changed.whole};
  const Share original = shareOf(decisions.expected);
  return {.changed = changed, .floatPart = original.part, .floatWhole = original.whole, .labelled = true};
}

}  // namespace

const Metric kF1{
    .name = "f1",
    .title = "F1",
    .meaning =
        "The harmonic mean of precision and recall of the tags, entities or answer's tokens, against the "
        "labels or else the float model's; 1 finds all and no others.",
    .read = readF1,
    .standIn = &kF1,
    .guess = loseHalfOfTheChanges,
    .spread = Spread::Proportion,
    .format = formatNearOne,
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.2,
    .most = 1,
};

}  // namespace quantscope
