#include "ui/plots/layer_charts.h"

#include <numeric>

#include "core/base/units.h"
#include "core/export/verdict.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// Joins neighbouring bins until each holds enough values for a shape to show.
Histogram coarsened(Histogram histogram) {
  constexpr int64_t kValuesPerBin = 12;
  constexpr size_t kFewestBins = 40;
  std::vector<int64_t>& counts = histogram.counts;
  const int64_t values = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  const size_t joined = counts.size() / std::max<size_t>(values / kValuesPerBin, kFewestBins);
  if (joined < 2) return histogram;
  std::vector<int64_t> sums((counts.size() + joined - 1) / joined);
  for (size_t bin = 0; bin < counts.size(); ++bin) sums[bin / joined] += counts[bin];
  const auto [low, high] = histogram.range;
  const float stretch = static_cast<float>(sums.size() * joined) / static_cast<float>(counts.size());
  return {{low, low + (high - low) * stretch}, std::move(sums)};
}

Series seriesOf(const Histogram& fine, const QString& name, Series::Look look, Ink ink) {
  const Histogram histogram = coarsened(fine);
  Series series{name, look, ink};
  const double low = histogram.range.low;
  const double width = (histogram.range.high - low) / std::max<double>(histogram.counts.size(), 1);
  for (size_t bin = 0; bin < histogram.counts.size(); ++bin)
    series.add(low + (bin + 0.5) * width, static_cast<double>(histogram.counts[bin]));
  series.barWidth = width * 0.45;
  return series;
}

// All series must have the same bins.
Chart histogramChart(std::vector<Series> series, const QString& xLabel) {
  Chart chart;
  chart.xLabel = xLabel;
  chart.series = std::move(series);
  chart.logAxis = Chart::LogAxis::Y;
  chart.describe = [all = chart.series](ChartPoint point) {
    QString text = "Around " + shown(formatNumber(all[point.series].x[point.index]));
    for (const Series& each : all) {
      if (point.index >= each.y.size()) continue;
      text += "\n" + (each.name.isEmpty() ? "Count" : each.name) + ": " +
              QString::number(each.y[point.index], 'f', 0);
    }
    return text;
  };
  return chart;
}

void markClip(Chart& chart, std::optional<Interval> clip) {
  if (clip) chart.marks = {clip->low, clip->high};
  chart.marksName = "clip";
}

}  // namespace

Chart distributionChart(const LayerDetail& detail) {
  if (detail.original.counts.empty()) return emptyChart("There are no finite values to plot.");
  Chart chart = histogramChart({seriesOf(detail.original, "Original", Series::Look::Area, Ink::Original),
                                seriesOf(detail.quantized, "Quantized", Series::Look::Bars, Ink::Quantized)},
                               detail.differsFromStored ? "Weight, after folding (not as stored)" : "Weight");
  markClip(chart, detail.clip);
  return chart;
}

Chart errorChart(const LayerDetail& detail, double errorBound) {
  if (detail.error.counts.empty()) return emptyChart("The weights stay as they are.");
  Chart chart = histogramChart({seriesOf(detail.error, {}, Series::Look::Area, Ink::Error)},
                               "Quantized weight less original");
  if (errorBound > 0) chart.marks = {-errorBound, errorBound};
  chart.marksName = "half a step";
  return chart;
}

Chart channelChart(const LayerDetail& detail) {
  if (detail.channelRanges.empty()) return emptyChart("The tensor has no channels.");
  // Thousands of bars would be slow to draw, and no clearer than their outline.
  constexpr size_t kMostBars = 256;
  const auto look = detail.channelRanges.size() > kMostBars ? Series::Look::Area : Series::Look::Bars;
  Chart chart;
  chart.xLabel = "Channel, from its least weight to its greatest";
  chart.wholeX = true;
  chart.series = {{{}, look, Ink::Size}, {{}, look, Ink::Size}};
  for (size_t channel = 0; channel < detail.channelRanges.size(); ++channel) {
    chart.series[0].add(static_cast<double>(channel), detail.channelRanges[channel].low);
    chart.series[1].add(static_cast<double>(channel), detail.channelRanges[channel].high);
  }
  chart.describe = [ranges = detail.channelRanges, sqnr = detail.channelSqnrDb](ChartPoint point) {
    const Interval range = ranges[point.index];
    std::string text = "Channel " + std::to_string(point.index) + ": " + formatNumber(range.low) + " to " +
                       formatNumber(range.high);
    if (point.index < sqnr.size()) text += "\nWeight error: " + formatDecibels(sqnr[point.index]);
    return shownLines(text);
  };
  return chart;
}

Chart inputChart(const InputActivations& input, std::optional<Interval> clip) {
  const Statistics& statistics = input.statistics;
  Chart chart = histogramChart({seriesOf(statistics.histogram, {}, Series::Look::Area, Ink::Good)},
                               shown(countedSamples(input.sampleCount, input.synthetic) + ": " +
                                     formatPercent(statistics.outlierRatio) + " outliers, " +
                                     formatPercent(statistics.sparsity) + " zeros"));
  markClip(chart, clip);
  return chart;
}

}  // namespace quantscope
