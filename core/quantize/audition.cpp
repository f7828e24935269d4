#include "core/quantize/audition.h"

#include <cmath>
#include <numeric>

#include "core/base/parallel.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
#include "core/quantize/emit/rewrite.h"
#include "core/stats/softmax.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr double kRuined = 100;

double meanDivergence(std::span<const float> logits, std::span<const float> actual, size_t classes) {
  double total = 0;
  for (size_t first = 0; first < logits.size(); first += classes)
    total += compareSoftmax(logits.subspan(first, classes), actual.subspan(first, classes)).kullbackLeibler;
  return total * static_cast<double>(classes) / static_cast<double>(logits.size());
}

double errorOf(const Tensor& expected, const Tensor& actual, ClassScores scores) {
  const Shape& shape = expected.shape();
  if (shape != actual.shape()) return kRuined;
  const ErrorMetrics error = measureError(expected.floats(), actual.floats());
  if (!std::isfinite(error.noise)) return kRuined;
  // A classifier is too sure of its few samples for their divergence to say much.
  if (scores == ClassScores::PerPosition && shape.size() > 2 && shape.back() > 1 &&
      extremes(expected.floats()).low < 0)
    return meanDivergence(expected.floats(), actual.floats(), shape.back());
  return error.signal > 0 ? std::min(kRuined, error.noise / error.signal) : 0;
}

}  // namespace

Audition::Audition(const Model& model, const Preparer& preparer, const Samples& samples,
                   std::vector<int64_t> picks, const Progress& progress)
    : preparer_(preparer),
      samples_(samples),
      picks_(std::move(picks)),
      progress_(progress.silent()),
      scores_(findClassScores(model)),
      expected_(picks_.size()) {
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Port& output = model.outputs[i];
    if (isFloat(output.type) && (i == 0 || !mentions(output.name, "present past"))) judged_.push_back(i);
  }
  const Pipeline exact = preparer.pipeline(*preparer.prepare({}, progress));
  exact.prepareRuns(samples_, picks_, 0, progress_);
  parallelFor(std::ssize(picks_),
              [&](int64_t i) { spillIfPossible(expected_[i] = resultsOf(exact, picks_[i])); });
}

std::vector<Tensor> Audition::resultsOf(const Pipeline& pipeline, int64_t sample) const {
  const std::vector<Tensor> outputs = pipeline.run(samples_, sample, 0, progress_).outputs;
  std::vector<Tensor> results;
  results.reserve(judged_.size());
  for (const size_t output : judged_) results.push_back(toFloat32(outputs[output]));
  return results;
}

std::vector<double> Audition::errorsOf(const Encoding& encoding) const {
  const PreparedModel& model = *encoding.prepared;
  const Pipeline pipeline(std::make_shared<const Network>(rewrite(*model.network, encoding)), model.cuts,
                          preparer_.runCaches());
  pipeline.prepareRuns(samples_, picks_, 0, progress_);
  std::vector<double> errors(picks_.size());
  parallelFor(std::ssize(picks_), [&](int64_t i) {
    const std::vector<Tensor> actual = resultsOf(pipeline, picks_[i]);
    for (size_t k = 0; k < actual.size(); ++k)
      errors[i] +=
          errorOf(expected_[i][k], actual[k], scores_[judged_[k]]) / static_cast<double>(actual.size());
  });
  return errors;
}

}  // namespace quantscope
