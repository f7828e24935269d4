#include "core/export/shape_runs.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/formats/convert.h"
#include "core/stats/error_metrics.h"

namespace quantscope {
namespace {

// One feed's SQNR varies as the samples' do, and a batch widens dynamic ranges. A wrong mask or broadcast
// costs more than both: over ten times the noise of the worst sample, and over a hundredth of the signal.
constexpr double kBeyondChanceDb = 10;
constexpr double kHarmlessDb = 20;

// A cropped input may leave an output near zero, where any noise would look large.
double sqnrDbOf(const Tensor& expected, const Tensor& actual, const ErrorMetrics& onSamples) {
  ErrorMetrics error = measureError(toFloat32(expected).floats(), toFloat32(actual).floats());
  error.signal = std::max(error.signal, onSamples.signal / static_cast<double>(onSamples.count) *
                                            static_cast<double>(error.count));
  return error.sqnrDb();
}

void compare(Verdict& verdict, const Objective& objective, const std::string& name,
             std::span<const Tensor> expected, std::span<const Tensor> actual) {
  const std::vector<OutputQuality>& outputs = verdict.quality()->outputs;
  double least = MetricValue::kUnknown;
  for (size_t i = 0; i < outputs.size(); ++i) {
    // A length may follow from values, as a synthesizer's does.
    if (!objective.comparesValuesOf(i) || outputs[i].error.count == 0 || !isFloat(expected[i].type()) ||
        expected[i].shape() != actual[i].shape() || expected[i].size() == 0)
      continue;
    const double sqnrDb = sqnrDbOf(expected[i], actual[i], outputs[i].error);
    least = std::fmin(least, sqnrDb);
    if (sqnrDb < std::min(kHarmlessDb, outputs[i].worstSampleSqnrDb - kBeyondChanceDb)) {
      verdict.fail(fmt::format("On {}, the output {} has an SQNR of {}, where the worst sample has {}.", name,
                               outputs[i].name, formatDecibels(sqnrDb),
                               formatDecibels(outputs[i].worstSampleSqnrDb)));
    }
  }
  verdict.otherShapes.push_back({name, least});
}

}  // namespace

void ShapeRuns::verify(Verdict& verdict, const std::function<Tensors(int64_t)>& runFile) const {
  for (const auto& [i, expected] : expected_) {
    try {
      compare(verdict, objective_, shapes_.nameOf(i), *expected, runFile(i));
    } catch (const Error& error) {
      verdict.fail(fmt::format("The file does not run on {}, as the float model does. {}", shapes_.nameOf(i),
                               error.what()));
    }
  }
}

}  // namespace quantscope
