#include "core/run/subset.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

namespace quantscope {
namespace {

// By the first sample's largest input.
int64_t tokensIn(const Samples& samples) {
  constexpr int64_t kValuesAPatch = 768;
  int64_t tokens = 1;
  for (const auto& [name, tensor] : samples.read(0)) {
    const bool isText = tensor.type() == ElementType::Int64 || tensor.type() == ElementType::Int32;
    tokens = std::max(tokens, tensor.size() / (isText ? 1 : kValuesAPatch));
  }
  return tokens;
}

// In runs of eight, so that any beginning has its share of held-out ones.
std::vector<int64_t> progressiveOrder(int64_t count, int64_t most) {
  std::vector<int64_t> starts{0};
  int64_t stride = 8;
  while (stride < count) stride *= 2;
  for (stride /= 2; stride >= 8 && 4 * std::ssize(starts) < most; stride /= 2) {
    for (size_t i = 0, known = starts.size(); i < known; ++i) starts.push_back(starts[i] + stride);
  }
  std::vector<int64_t> order;
  for (const int64_t start : starts) {
    for (int64_t i = start; i < std::min(start + 8, count) && std::ssize(order) < most; ++i)
      order.push_back(i);
  }
  return order;
}

// A step is reached only from its stream's start, so a small budget keeps to a few streams, spread evenly.
void keepFewStreams(std::vector<int64_t>& pool, const Samples& samples, int64_t most) {
  constexpr int64_t kStepsAPick = 16;  // bounds the cost, and changes no pick's error
  const std::vector<int64_t>& starts = samples.streams.starts;
  if (most >= samples.count() / kStepsAPick) return;
  const int64_t kept = 1 + most * kStepsAPick * std::ssize(starts) / samples.count();
  std::set<int64_t> chosen;
  for (int64_t i = 0; i < kept; ++i)
    chosen.insert(samples.streams.startOf((2 * i + 1) * samples.count() / (2 * kept)));
  std::erase_if(pool, [&](int64_t index) { return !chosen.contains(samples.streams.startOf(index)); });
}

}  // namespace

Subset Subset::of(const Samples& samples, Role role, Budget budget) {
  int64_t most = budget.samples;
  if (budget.tokens < INT64_MAX) most = std::clamp<int64_t>(budget.tokens / tokensIn(samples), 1, most);
  Subset subset{.samples = &samples, .judgesAFit = role == Role::Validate};
  const auto isHeldOut = [&](int64_t index) { return samples.isHeldOut(index); };
  if (role == Role::Calibrate || role == Role::Fit) {
    subset.picks = progressiveOrder(samples.count(), most);
    if (role == Role::Fit) std::erase_if(subset.picks, isHeldOut);
    return subset;
  }
  std::vector<int64_t> pool(samples.count());
  std::iota(pool.begin(), pool.end(), 0);
  if (role == Role::Validate) std::erase_if(pool, std::not_fn(isHeldOut));
  if (!samples.streams.empty()) keepFewStreams(pool, samples, most);
  most = std::min(most, std::ssize(pool));
  for (int64_t i = 0; i < most; ++i) subset.picks.push_back(pool[i * std::ssize(pool) / most]);
  return subset;
}

Subset Subset::sorted() const {
  Subset rising = *this;
  std::ranges::sort(rising.picks);
  return rising;
}

Subset Subset::withFitted() const {
  Subset all = *this;
  std::ranges::copy(of(*samples, Role::Fit).sorted().picks, std::back_inserter(all.picks));
  return all;
}

}  // namespace quantscope
