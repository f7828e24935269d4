#include "core/calibrate/regression.h"

#include <cblas.h>

#include <array>
#include <cmath>
#include <numeric>

#include "core/base/chunks.h"

namespace quantscope {
namespace {

// As multiples of GPTQ's damping. Most of a residual cannot be told from the inputs, which calls for more.
constexpr std::array kRidges{1.0, 8.0};

}  // namespace

void addScaled(std::span<const float> values, float factor, std::span<float> result) {
  cblas_saxpy(std::ssize(values), factor, values.data(), 1, result.data(), 1);
}

void addProduct(std::span<const float> left, std::span<const float> right, int64_t inner,
                std::span<float> result) {
  const int64_t columns = std::ssize(right) / inner;
  forEachChunk(std::ssize(left) / inner, kStripRows, [&](int64_t top, int64_t height) {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, height, columns, inner, 1, &left[top * inner],
                inner, right.data(), columns, 1, &result[top * columns], columns);
  });
}

Regression::Regression(int64_t width, int64_t columns)
    : hessian_(1, width), cross_(width * columns), residualSums_(columns) {}

void Regression::add(std::span<const float> inputs, std::span<const float> residuals,
                     std::span<const float> shares) {
  const int64_t rows = std::ssize(shares);
  const int64_t width = hessian_.width();
  hessian_.add(0, inputs, shares);
  forEachChunk(width, kStripRows, [&](int64_t top, int64_t height) {
    cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, height, columns(), rows, 1, &inputs[top], width,
                residuals.data(), columns(), 1, &cross_[top * columns()], columns());
  });
  std::vector<float> sums(columns());
  cblas_sgemv(CblasRowMajor, CblasTrans, rows, columns(), 1, residuals.data(), columns(), shares.data(), 1, 0,
              sums.data(), 1);
  std::ranges::transform(residualSums_, sums, residualSums_.begin(), std::plus());
}

Regression& Regression::operator+=(const Regression& other) {
  hessian_ += other.hessian_;
  addScaled(other.cross_, 1, cross_);
  std::ranges::transform(residualSums_, other.residualSums_, residualSums_.begin(), std::plus());
  return *this;
}

std::vector<double> Regression::meanResiduals() const {
  std::vector<double> means = residualSums_;
  for (double& mean : means) mean /= std::max(hessian_.count(0), 1.0);
  return means;
}

Regression Regression::through(std::span<const float> matrix) const {
  const int64_t outputs = std::ssize(matrix) / columns();
  Regression result = *this;
  result.cross_.assign(hessian_.width() * outputs, 0);
  addProduct(cross_, matrix, columns(), result.cross_);
  std::vector<float> sums(outputs);
  addProduct(std::vector<float>(residualSums_.begin(), residualSums_.end()), matrix, columns(), sums);
  result.residualSums_.assign(sums.begin(), sums.end());
  return result;
}

Regression Regression::centred() const {
  Regression result = *this;
  result.hessian_ = hessian_.centred();
  const std::vector<double> means = meanResiduals();
  float* cross = result.cross_.data();
  for (const double sum : hessian_.sums(0)) {
    for (const double mean : means) *cross++ -= static_cast<float>(sum * mean);
  }
  std::ranges::fill(result.residualSums_, 0);
  return result;
}

std::vector<float> Regression::changeBy(const Step& step) const {
  std::vector<float> change(cross_.size());
  addScaled(cross_, static_cast<float>(step.length), change);
  hessian_.solve(change, step.ridge);
  return change;
}

Regression::Step Regression::bestStepFor(const Regression& validation) const {
  Step best;
  double mostGain = 0;
  for (const double ridge : kRidges) {
    const std::vector<float> change = changeBy({ridge, 1});
    // A step of length t removes 2 t along − t² square of the squared residuals.
    const double along = std::inner_product(change.begin(), change.end(), validation.cross_.begin(), 0.0);
    const std::vector<double> squares =
        validation.hessian_.meanSquareShift(change, {hessian_.width(), columns(), 1});
    const double square = std::reduce(squares.begin(), squares.end()) * validation.hessian_.count(0);
    const double length = std::clamp(along / square, 0.0, 1.0);
    const double gain = length * (2 * along - length * square);
    if (!std::isfinite(gain) || gain <= mostGain) continue;
    mostGain = gain;
    best = {ridge, length};
  }
  return best;
}

}  // namespace quantscope
