#include <fmt/format.h>

#include <numeric>

#include "core/base/units.h"
#include "core/export/verdict.h"
#include "core/report/charts.h"

namespace quantscope {
namespace {

using Look = Series::Look;

// Joins neighbouring bins until each holds enough values for a shape to show.
Series seriesOf(const Histogram& histogram, int64_t values, Series series) {
  constexpr int64_t kValuesPerBin = 40;
  constexpr int64_t kFewestBins = 40;
  const std::vector<int64_t>& counts = histogram.counts;
  const size_t joined = std::max<size_t>(counts.size() / std::max(values / kValuesPerBin, kFewestBins), 1);
  const double low = histogram.range.low;
  const double width = (histogram.range.high - low) * joined / std::max<double>(counts.size(), 1);
  for (size_t bin = 0; bin < counts.size(); ++bin) {
    if (bin % joined == 0) series.add(low + (series.x.size() + 0.5) * width, 0, series.x.size());
    series.y.back() += static_cast<double>(counts[bin]);
  }
  series.barWidth = width;
  return series;
}

// All must have the bins of the first, or none.
Chart histogramChart(const std::string& title, const std::vector<std::pair<Histogram, Series>>& histograms) {
  const std::vector<int64_t>& counts = histograms.front().first.counts;
  const int64_t values = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  Chart chart{.x = {title}, .y = {.unit = Axis::Unit::Count, .suitsLog = true}, .marksName = "clip"};
  for (const auto& [histogram, series] : histograms)
    chart.series.push_back(seriesOf(histogram, values, series));
  chart.describe = [all = chart.series](size_t bin) {
    std::string text = "Around " + formatNumber(all.front().x[bin]);
    for (const Series& each : all) {
      if (bin < each.y.size())
        text += fmt::format("\n{}: {:.0f}", each.name.empty() ? "Count" : each.name, each.y[bin]);
    }
    return text;
  };
  return chart;
}

}  // namespace

Chart distributionChart(const LayerDetail& detail) {
  if (detail.original.counts.empty()) return {"There are no finite values to plot."};
  Chart chart = histogramChart(detail.differsFromStored ? "Weight, after folding (not as stored)" : "Weight",
                               {{detail.original, {"Original", Look::Area, Ink::Original}},
                                {detail.quantized, {"Quantized", Look::Bars, Ink::Quantized}}});
  if (detail.clip) chart.marks = {detail.clip->low, detail.clip->high};
  return chart;
}

Chart errorChart(const LayerDetail& detail, double errorBound) {
  if (detail.error.counts.empty()) return {"The weights stay as they are."};
  Chart chart =
      histogramChart("Weight error (quantized − original)", {{detail.error, {{}, Look::Area, Ink::Error}}});
  if (errorBound > 0) chart.marks = {-errorBound, errorBound};
  chart.marksName = "half a step";
  return chart;
}

Chart channelChart(const LayerDetail& detail) {
  if (detail.channelRanges.empty()) return {"The tensor has no channels."};
  // Thousands of bars would be slow to draw, and no clearer than their outline.
  constexpr size_t kMostBars = 256;
  const Series ends{{}, detail.channelRanges.size() > kMostBars ? Look::Area : Look::Bars, Ink::Size};
  Chart chart{.x = {"Channel", Axis::Unit::Index}, .y = {"Range of weights"}, .series = {ends, ends}};
  for (size_t channel = 0; channel < detail.channelRanges.size(); ++channel) {
    chart.series[0].add(static_cast<double>(channel), detail.channelRanges[channel].low, channel);
    chart.series[1].add(static_cast<double>(channel), detail.channelRanges[channel].high, channel);
  }
  chart.describe = [ranges = detail.channelRanges, sqnr = detail.channelSqnrDb](size_t channel) {
    return fmt::format("Channel {}: {} to {}{}", channel, formatNumber(ranges[channel].low),
                       formatNumber(ranges[channel].high),
                       channel < sqnr.size() ? "\nWeight SQNR: " + formatDecibels(sqnr[channel]) : "");
  };
  return chart;
}

Chart channelValuesChart(const Histogram& values, const std::string& title) {
  if (values.counts.empty()) return {"There are no finite values to plot."};
  return histogramChart(title, {{values, {{}, Look::Area, Ink::Good}}});
}

Chart inputChart(const InputActivations& input, std::optional<Interval> clip) {
  const Statistics& statistics = input.statistics;
  Chart chart = histogramChart(
      fmt::format("{}: {} outliers, {} zeros", countedSamples(input.sampleCount, input.synthetic),
                  formatPercent(statistics.outlierRatio), formatPercent(statistics.sparsity)),
      {{statistics.histogram, {{}, Look::Area, Ink::Good}}});
  if (clip) chart.marks = {clip->low, clip->high};
  return chart;
}

}  // namespace quantscope
