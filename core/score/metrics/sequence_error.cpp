#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

int64_t editDistance(std::span<const int64_t> a, std::span<const int64_t> b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const int64_t symbol : a) {
    int64_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const int64_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (symbol != b[j])});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return row.back();
}

Metric::Sums readEdits(const Observation& seen) {
  if (seen.task.kind != TaskKind::Recognizer || !seen.scores) return {};
  const std::vector<int64_t> expected = decodeCtc(seen.scores->expected.choices, seen.task.blank);
  const std::vector<int64_t> actual = decodeCtc(seen.scores->actual.choices, seen.task.blank);
  const int64_t edits = editDistance(expected, actual);
  return {{static_cast<double>(edits), static_cast<double>(std::max(std::ssize(expected), edits))}};
}

}  // namespace

const Metric kSequenceError{
    .name = "sequence_error",
    .title = "Sequence error",
    .meaning =
        "The edits that turn the float model's greedy CTC decoding into the quantized one's, for each "
        "symbol. Lower is better.",
    .better = Metric::Better::Lower,
    .read = readEdits,
    .spread = Spread::Proportion,
    .format = [](double value) { return fmt::format("{:.4f}", value); },
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.15,
    .most = 1,
};

}  // namespace quantscope
