#include "core/score/task/box_matching.h"

#include <algorithm>

namespace quantscope {
namespace {

// The truths of a detection's class that it may stand for: single objects before crowds, and the closest
// first.
std::vector<std::pair<size_t, double>> truthsNear(const Detection& found, std::span<const Detection> truths) {
  std::vector<std::pair<size_t, double>> near;
  for (size_t i = 0; i < truths.size(); ++i) {
    if (truths[i].label == found.label && truths[i].item == found.item)
      near.emplace_back(i, overlapOf(truths[i], found));
  }
  std::ranges::stable_sort(
      near, {}, [&](const auto& truth) { return std::pair(truths[truth.first].isCrowd, -truth.second); });
  return near;
}

}  // namespace

std::vector<BoxMatch> matchBoxes(std::span<const Detection> truths, std::span<const Detection> found) {
  std::vector<std::bitset<kOverlapLevels>> taken(truths.size());
  std::vector<BoxMatch> matches;
  for (const Detection& detection : found) {
    BoxMatch& match = matches.emplace_back(BoxMatch{detection.score, detection.label});
    const auto near = truthsNear(detection, truths);
    for (size_t level = 0; level < kOverlapLevels; ++level) {
      const auto best = std::ranges::find_if(near, [&](const auto& truth) {
        return !taken[truth.first][level] && truth.second >= 0.5 + 0.05 * static_cast<double>(level);
      });
      if (best == near.end()) continue;
      match.ignored[level] = truths[best->first].isCrowd;
      match.hits[level] = taken[best->first][level] = !match.ignored[level];
    }
  }
  return matches;
}

std::vector<double> precisionsAtHits(std::span<const BoxMatch> matches, size_t level) {
  std::vector<double> precisions;
  double rank = 0;
  for (const BoxMatch& match : matches) {
    rank += !match.ignored[level];
    if (match.hits[level]) precisions.push_back((static_cast<double>(precisions.size()) + 1) / rank);
  }
  for (size_t i = precisions.size(); i-- > 1;) precisions[i - 1] = std::max(precisions[i - 1], precisions[i]);
  return precisions;
}

}  // namespace quantscope
