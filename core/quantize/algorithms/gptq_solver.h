#pragma once

#include <span>
#include <vector>

#include "core/base/progress.h"
#include "core/calibrate/hessian.h"
#include "core/formats/kernels.h"
#include "core/grids/grid.h"

namespace quantscope {

// Rounds the weights of some channels input by input, so that each makes up for the error of the others.
// It holds a matrix with a row for each of the factor's inputs and a column for each grid and channel:
// several grids, of one format and tiling, are tried side by side.
class GptqSolver {
 public:
  GptqSolver(std::span<const float> values, const ChannelLayout& layout, int64_t firstChannel,
             int64_t channels, std::span<const Grid> grids, const HessianFactor& factor);

  // From the strongest input to the weakest. Gives each column's output error, in the factor's unit.
  std::vector<double> round(const Progress& progress);

  // Rounds each weight again, now that all the others are known. The output error cannot rise.
  void refine(const Progress& progress);

  // Writes the first grid's results to their places in the layout.
  void store(std::span<float> rounded) const;

 private:
  // Rounds a row to what lies nearest to its weights plus `shift`, which becomes that sum.
  void roundRow(int64_t row, float* shift);
  const float* factorAt(int64_t row, int64_t column) const {
    return factor_.matrix.data() + row * rows_ + column;
  }
  const float* errorsFrom(int64_t row) const { return errors_.data() + row * columns_; }

  const HessianFactor& factor_;
  Coder coder_;
  ChannelLayout layout_;
  int64_t firstChannel_;
  int64_t channels_;
  int64_t rows_;
  int64_t columns_;
  std::vector<float> weights_;
  std::vector<float> scales_;
  std::vector<int32_t> zeroPoints_;
  std::vector<float> rounded_;
  std::vector<float> errors_;     // weights less rounded
  std::vector<std::byte> codes_;  // of one row
};

}  // namespace quantscope
