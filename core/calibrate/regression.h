#pragma once

#include <span>
#include <vector>

#include "core/calibrate/hessian.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// A layer's inputs beside its residuals, which are what its outputs fall short of their targets by. All
// matrices are row-major; a change of weights has a row for each input and a column for each output.
class Regression {
 public:
  Regression(int64_t width, int64_t columns);

  // `inputs` is [rows, width], and `residuals` [rows, columns]. `shares` is as in Hessian::add().
  void add(std::span<const float> inputs, std::span<const float> residuals, std::span<const float> shares);

  Regression& operator+=(const Regression& other);  // of the same shape

  const Hessian& hessian() const { return hessian_; }
  int64_t columns() const { return std::ssize(residualSums_); }
  std::vector<double> meanResiduals() const;

  // The same regression, with its input residuals projected through `matrix`.
  Regression through(std::span<const float> matrix) const;
  // With inputs and residuals less their means.
  Regression centred() const;

  // A step of ridge regression, which changes the weights to make up for the residuals.
  struct Step {
    double ridge = 1;
    double length = 0;  // zero where it would only fit noise
  };
  Step bestStepFor(const Regression& validation) const;
  std::vector<float> changeBy(const Step& step) const;

 private:
  Hessian hessian_;
  std::vector<float> cross_;  // inputsᵀ × residuals
  std::vector<double> residualSums_;
};

// result += factor × values
void addScaled(std::span<const float> values, float factor, std::span<float> result);

// result += left × right, for [rows, inner] and [inner, columns].
void addProduct(std::span<const float> left, std::span<const float> right, int64_t inner,
                std::span<float> result);

}  // namespace quantscope
