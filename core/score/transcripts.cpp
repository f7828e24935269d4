#include "core/score/transcripts.h"

#include <QRegularExpression>
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace quantscope {
namespace {

template <class Sequence>
double editDistance(const Sequence& a, const Sequence& b) {
  std::vector<int64_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const auto& symbol : a) {
    int64_t diagonal = row[0]++;
    for (int64_t j = 0; j < std::ssize(b); ++j) {
      const int64_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (symbol != b[j])});
      diagonal = std::exchange(row[j + 1], best);
    }
  }
  return static_cast<double>(row.back());
}

QStringList plainWords(const std::string& text) {
  return QString::fromStdString(text)
      .normalized(QString::NormalizationForm_C)
      .toLower()
      .remove(QRegularExpression("\\p{P}"))
      .simplified()
      .split(' ', Qt::SkipEmptyParts);
}

}  // namespace

Metric::Sums tokenErrors(const Transcribed& sample) {
  const double edits = editDistance(sample.expected.tokens, sample.actual.tokens);
  return {{edits, std::max(static_cast<double>(sample.expected.tokens.size()), edits)}};
}

Metric::Sums wordErrors(const Transcribed& sample) {
  if (!sample.label) return {};
  const QStringList truth = plainWords(*sample.label);
  return {.changed = {editDistance(truth, plainWords(sample.actual.text)), static_cast<double>(truth.size())},
          .floatPart = editDistance(truth, plainWords(sample.expected.text)),
          .labelled = true};
}

std::vector<MetricValue> scoreTranscripts(std::span<const Transcribed> samples) {
  std::vector<MetricValue> figures;
  std::vector<Metric::Sums> sums(samples.size());
  for (const auto& [metric, read] : {std::pair(&kWer, &wordErrors), {&kSequenceError, &tokenErrors}}) {
    std::ranges::transform(samples, sums.begin(), read);
    if (const MetricValue figure = poolSums(*metric, sums); !std::isnan(figure.floatValue))
      figures.push_back(figure);
  }
  return figures;
}

}  // namespace quantscope
