#include "core/search/apportion.h"

#include <algorithm>
#include <map>

namespace quantscope {
namespace {

constexpr size_t kMostBands = 32;
constexpr size_t kMostKinds = 12;
constexpr int kSweeps = 8;

using Group = std::vector<size_t>;

std::vector<Group> byDepth(size_t count) {
  std::vector<Group> bands(std::min(count, kMostBands));
  for (size_t i = 0; i < count; ++i) bands[i * bands.size() / count].push_back(i);
  return bands;
}

// The rarest kinds share the last group.
std::vector<Group> byKind(std::span<const std::string> titles) {
  std::map<std::string, Group> named;
  for (size_t i = 0; i < titles.size(); ++i) {
    std::string kind = titles[i];
    std::erase_if(kind, [](char letter) { return letter >= '0' && letter <= '9'; });
    named[kind].push_back(i);
  }
  std::vector<Group> kinds;
  kinds.reserve(named.size());
  for (auto& [name, members] : named) kinds.push_back(std::move(members));
  std::ranges::stable_sort(kinds, std::greater(), &Group::size);
  for (; kinds.size() > kMostKinds; kinds.pop_back())
    std::ranges::copy(kinds.back(), std::back_inserter(kinds[kMostKinds - 1]));
  return kinds;
}

}  // namespace

// Iterative proportional fitting. The bands come last, since their small groups add up best.
std::vector<double> apportionNoise(std::span<const std::string> titles, const MeasureTogether& measure) {
  std::vector<Group> groups = byKind(titles);
  if (groups.size() == 1) groups.clear();
  std::ranges::move(byDepth(titles.size()), std::back_inserter(groups));
  std::vector<double> totals(groups.size());
  std::ranges::transform(groups, totals.begin(), measure);

  std::vector<double> noises(titles.size(), 1);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (size_t g = 0; g < groups.size(); ++g) {
      double sum = 0;
      for (const size_t member : groups[g]) sum += noises[member];
      for (const size_t member : groups[g]) noises[member] *= sum > 0 ? totals[g] / sum : 0;
    }
  }
  return noises;
}

}  // namespace quantscope
