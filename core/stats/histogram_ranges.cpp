#include "core/stats/histogram_ranges.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/formats/tiles.h"

namespace quantscope {
namespace {

Interval wholeRange(const Cumulative& histogram) {
  return {static_cast<float>(histogram.bins().front().low), static_cast<float>(histogram.bins().back().high)};
}

Interval limited(Interval interval, double limit) {
  const auto end = static_cast<float>(limit);
  return {std::clamp(-end, interval.low, interval.high), std::clamp(end, interval.low, interval.high)};
}

double stepOf(Interval interval, int levels, bool symmetric) {
  const Interval covered = hull(interval, {});
  return (symmetric ? 2.0 * reachOf(covered) : static_cast<double>(covered.high) - covered.low) / levels;
}

double expectedError(const Cumulative& histogram, Interval interval, double step) {
  double error = 0;
  for (const LogHistogram::Bin& bin : histogram.bins()) {
    const double value = (bin.low + bin.high) / 2;
    const double clipped = value - std::clamp<double>(value, interval.low, interval.high);
    // Values near zero round to it, which costs them less than the usual twelfth.
    error += bin.count * (clipped * clipped + std::min(value * value, step * step / 12));
  }
  return error;
}

// Magnitudes from zero to a ceiling in equal bins, as running sums.
class Magnitudes {
 public:
  static constexpr int kBins = 2048;

  Magnitudes(const Cumulative& histogram, double ceiling) {
    const auto within = [&](int bin) {
      return histogram.countUpTo(ceiling * bin / kBins) - histogram.countBelow(-ceiling * bin / kBins);
    };
    double inner = within(1);
    for (int bin = 0; bin < kBins; ++bin) {
      // The first bin counts as the second does: a spike at zero would call for ever finer steps.
      const double outer = within(std::max(bin + 1, 2));
      const double count = std::max(outer - inner, 0.0);
      if (bin > 0) inner = outer;
      mass_.push_back(mass_.back() + count);
      occupied_.push_back(occupied_.back() + (count > 0 ? 1 : 0));
      information_.push_back(information_.back() + timesLog(count, count));
    }
    total_ = mass_.back() + histogram.total() - inner;
  }

  // The total divergence if the first `kept` bins are merged into cells `cellBins` wide, and all
  // beyond them is moved into the last of those bins.
  double divergence(int kept, double cellBins) const {
    constexpr double kLeastDensity = 0.01;  // keeps clipping into an empty cell possible
    const int cells = std::clamp(static_cast<int>(std::lround(kept / cellBins)), 1, kept);
    double sum = information_[kept];
    double density = 0;
    for (int cell = 0; cell < cells; ++cell) {
      const int first = cell * kept / cells;
      const int end = (cell + 1) * kept / cells;
      density = (mass_[end] - mass_[first]) / std::max(occupied_[end] - occupied_[first], 1);
      sum -= timesLog(mass_[end] - mass_[first], density);
    }
    const double last = mass_[kept] - mass_[kept - 1];
    const double piled = last + total_ - mass_[kept];
    density = std::max(density, kLeastDensity);
    sum += timesLog(piled, piled / density) - timesLog(last, last / density);
    return sum + total_ * std::log(mass_[kept] / total_);
  }

  bool holdsAny(int kept) const { return mass_[kept] > 0; }

 private:
  static double timesLog(double factor, double value) { return factor > 0 ? factor * std::log(value) : 0; }

  std::vector<double> mass_{0};
  std::vector<int> occupied_{0};
  std::vector<double> information_{0};
  double total_ = 0;
};

}  // namespace

Interval percentileRange(const Cumulative& histogram, double percentile) {
  const double cut = std::floor((100 - percentile) / 100 * (histogram.total() - 1) + 1e-6);
  if (cut <= 0) return wholeRange(histogram);
  return {static_cast<float>(histogram.valueAt(cut + 0.5)),
          static_cast<float>(histogram.valueAt(histogram.total() - cut - 0.5))};
}

Interval leastErrorRange(const Cumulative& histogram, int levels, bool symmetric) {
  constexpr double kRatio = 0.95;
  constexpr int kSteps = 160;
  const Interval whole = wholeRange(histogram);
  Interval best = whole;
  double least = expectedError(histogram, best, stepOf(best, levels, symmetric));
  // Tries clip(limit) for falling limits, until the error has clearly turned.
  const auto descend = [&](double limit, const auto& clip) {
    double leastHere = std::numeric_limits<double>::infinity();
    for (int step = 0; step < kSteps && limit > 0; ++step) {
      const Interval candidate = clip(limited(whole, limit * std::pow(kRatio, step)));
      const double error = expectedError(histogram, candidate, stepOf(candidate, levels, symmetric));
      if (error > 2 * leastHere) return;
      leastHere = std::min(leastHere, error);
      if (error < least) best = candidate;
      least = std::min(least, error);
    }
  };
  descend(reachOf(whole), [](Interval clipped) { return clipped; });
  if (!symmetric) {
    descend(-whole.low, [&](Interval clipped) { return Interval{clipped.low, best.high}; });
    descend(whole.high, [&](Interval clipped) { return Interval{best.low, clipped.high}; });
  }
  return best;
}

Interval leastDivergenceRange(const Cumulative& histogram, int levels, bool symmetric) {
  constexpr int kBins = Magnitudes::kBins;
  const Interval whole = wholeRange(histogram);
  const double nonZero = histogram.total() - (histogram.countUpTo(0) - histogram.countBelow(0));
  const double spared = nonZero / levels / 2;  // on each side
  const double floor = std::max(-histogram.valueAt(spared), histogram.valueAt(histogram.total() - spared));
  // With cells as fine as the bins, there is nothing that clipping could win.
  if (floor <= 0 || levels >= kBins) return whole;

  // A far outlier must not squeeze everything else into the first few bins.
  const double ceiling = std::min<double>(reachOf(whole), 16 * floor);
  const double binWidth = ceiling / kBins;
  const Magnitudes magnitudes(histogram, ceiling);
  Interval best = whole;
  double least = std::numeric_limits<double>::infinity();
  for (int kept = kBins; kept * binWidth >= floor && magnitudes.holdsAny(kept); kept -= kept / 24) {
    const Interval candidate = limited(whole, kept * binWidth);
    const double divergence = magnitudes.divergence(kept, stepOf(candidate, levels, symmetric) / binWidth);
    if (divergence < least) best = candidate;
    least = std::min(least, divergence);
  }
  return best;
}

}  // namespace quantscope
