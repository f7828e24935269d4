#pragma once

#include <span>
#include <vector>

#include "core/calibrate/hessian.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// A layer's inputs beside its misses, which are what its outputs fall short of their targets by. All matrices
// are row-major; a change of weights has a row for each input and a column for each output.
class Regression {
 public:
  // Only an ungrouped layer can have misses.
  Regression(int64_t groups, int64_t width, int64_t columns);

  // `inputs` is [groups, rows, width], and `misses` [rows, columns]. `shares` is as in Hessian::add().
  void add(const Tensor& inputs, std::span<const float> misses, std::span<const float> shares);

  Regression& operator+=(const Regression& other);  // of the same shape

  const Hessian& hessian() const { return hessian_; }
  int64_t columns() const { return std::ssize(missSums_); }
  std::vector<double> meanMisses() const;

  // With misses that are these times the matrix.
  Regression through(std::span<const float> matrix) const;
  // With inputs and misses less their means.
  Regression centred() const;

  // A step of ridge regression, which changes the weights to make up for the misses.
  struct Step {
    double ridge = 1;
    double length = 0;  // zero where it would only fit noise
  };
  Step bestStepFor(const Regression& validation) const;
  std::vector<float> changeBy(const Step& step) const;

 private:
  Hessian hessian_;
  std::vector<float> cross_;  // inputsᵀ × misses
  std::vector<double> missSums_;
};

// result += factor × values
void addScaled(std::span<const float> values, float factor, std::span<float> result);

// result += left × right, for [rows, inner] and [inner, columns].
void addProduct(std::span<const float> left, std::span<const float> right, int64_t inner,
                std::span<float> result);

}  // namespace quantscope
