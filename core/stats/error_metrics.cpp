#include "core/stats/error_metrics.h"

#include <cmath>
#include <limits>

#include "core/base/chunks.h"
#include "core/stats/lane_sums.h"

namespace quantscope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

ErrorMetrics measureInDoublePrecision(std::span<const float> reference, const float* actual) {
  ErrorMetrics sums;
  for (size_t i = 0; i < reference.size(); ++i) {
    const double wanted = reference[i];
    const double got = actual[i];
    if (!std::isfinite(wanted)) continue;
    const double error = std::isfinite(got) ? std::abs(wanted - got) : kInfinity;
    sums += {1, wanted * wanted, error * error, std::isfinite(got) ? got * got : kInfinity, error, error};
  }
  return sums;
}

ErrorMetrics measureBlock(std::span<const float> reference, const float* actual) {
  const auto sums = trustedSums(kernels().compare(reference, actual), std::ssize(reference));
  return sums ? *sums : measureInDoublePrecision(reference, actual);
}

}  // namespace

double ErrorMetrics::sqnrDb() const {
  if (noise == 0) return kInfinity;
  return signal == 0 || !std::isfinite(noise) ? -kInfinity : 10 * std::log10(signal / noise);
}

double ErrorMetrics::mse() const {
  return count == 0 ? 0 : noise / static_cast<double>(count);
}

double ErrorMetrics::mae() const {
  return count == 0 ? 0 : absolute / static_cast<double>(count);
}

double ErrorMetrics::cosine() const {
  if (noise == 0) return 1;
  if (signal == 0 || energy == 0 || !std::isfinite(noise)) return 0;
  // By the law of cosines, in a form that keeps its digits near 1.
  const double stretch = std::sqrt(signal) - std::sqrt(energy);
  return std::clamp(1 - (noise - stretch * stretch) / (2 * std::sqrt(signal) * std::sqrt(energy)), -1.0, 1.0);
}

ErrorMetrics& ErrorMetrics::operator+=(const ErrorMetrics& other) {
  count += other.count;
  signal += other.signal;
  noise += other.noise;
  energy += other.energy;
  absolute += other.absolute;
  maximum = std::max(maximum, other.maximum);
  return *this;
}

ErrorMetrics measureError(std::span<const float> reference, std::span<const float> actual) {
  return sumOverChunks(std::ssize(reference), kChunkSize, [&](int64_t first, int64_t count) {
    ErrorMetrics sums;
    for (int64_t at = first; at < first + count; at += kBlockSize) {
      sums += measureBlock(reference.subspan(at, std::min(kBlockSize, first + count - at)), &actual[at]);
    }
    return sums;
  });
}

}  // namespace quantscope
