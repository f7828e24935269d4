#include "core/score/variation.h"

#include <algorithm>
#include <cmath>

#include "core/score/directions.h"

namespace quantscope {

Variation Variation::of(std::span<const float> expected, const ErrorMetrics& error) {
  Variation variation{std::vector<double>(std::min(expected.size(), kSketchSize)), error.signal, error.noise};
  Signs signs(fingerprint("sketch"));
  for (size_t i = 0; i < expected.size(); ++i) {
    const float value = signs.next() * expected[i];
    if (!std::isfinite(value)) continue;
    variation.sketch[i % kSketchSize] += value;
    variation.sum += expected[i];
    ++variation.count;
  }
  return variation;
}

double centredSignal(std::span<const Variation> samples) {
  constexpr double kRoundingShare = 1e-12;  // float32's noise, as a share of the signal
  std::vector<double> means;
  double signal = 0;
  double sum = 0;
  double count = 0;
  for (const Variation& sample : samples) {
    sum += sample.sum;
    count += sample.count;
    signal += sample.signal;
    means.resize(std::max(means.size(), sample.sketch.size()));
    for (size_t i = 0; i < sample.sketch.size(); ++i)
      means[i] += sample.sketch[i] / static_cast<double>(samples.size());
  }
  double centred = 0;
  for (const Variation& sample : samples) {
    for (size_t i = 0; i < means.size(); ++i)
      centred += std::pow((i < sample.sketch.size() ? sample.sketch[i] : 0) - means[i], 2);
  }
  // A place that a shorter sample lacks counts as zero above, which would pass for variation.
  const auto isShorter = [&](const Variation& sample) { return sample.count != samples.front().count; };
  if (std::ranges::any_of(samples, isShorter)) centred = std::min(centred, signal - sum * sum / count);
  return centred > kRoundingShare * signal ? std::min(centred, signal) : signal;
}

}  // namespace quantscope
