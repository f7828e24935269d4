#include "core/quantize/algorithms/gptq_solver.h"

#include <cblas.h>

// With d the errors of one channel's weights, its output error is dᵀHd = Σ pivotⱼ (Fd)ⱼ². Row j of F
// involves only input j and stronger ones, so from the last row up, each weight can be rounded so
// as to make its own term least. This is GPTQ without the inverse of H.
namespace quantscope {
namespace {

// Rows outside a block act on it through one matrix product, which is where the time goes.
constexpr int64_t kBlockRows = 64;

}  // namespace

GptqSolver::GptqSolver(std::span<const float> values, const ChannelLayout& layout, int64_t firstChannel,
                       int64_t channels, std::span<const Grid> grids, const HessianFactor& factor)
    : factor_(factor),
      coder_(grids[0].format, grids[0].lowestCode, grids[0].highestCode),
      layout_(layout),
      firstChannel_(firstChannel),
      channels_(channels),
      rows_(std::ssize(factor.inputs)),
      columns_(channels * std::ssize(grids)),
      weights_(rows_ * columns_),
      scales_(weights_.size()),
      zeroPoints_(weights_.size()),
      rounded_(weights_.size()),
      errors_(weights_.size()),
      codes_(columns_ * coder_.codeBytes) {
  for (int64_t row = 0; row < rows_; ++row) {
    const int64_t first = weightIndex(layout, firstChannel, factor.inputs[row]);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t index = first + channel * layout.inner;
      const int64_t tile = grids[0].tiling.tileAt(index);
      int64_t at = row * columns_ + channel;
      for (const Grid& grid : grids) {
        weights_[at] = values[index];
        scales_[at] = grid.scales[tile];
        if (!grid.zeroPoints.empty()) zeroPoints_[at] = grid.zeroPoints[tile];
        at += channels;
      }
    }
  }
}

void GptqSolver::roundRow(int64_t row, float* shift) {
  const int64_t at = row * columns_;
  cblas_saxpy(columns_, 1, &weights_[at], 1, shift, 1);
  kernels().encode(coder_, std::span(shift, columns_), {&scales_[at], &zeroPoints_[at]}, codes_.data(),
                   &rounded_[at]);
  for (int64_t i = at; i < at + columns_; ++i) errors_[i] = weights_[i] - rounded_[i];
}

std::vector<double> GptqSolver::round(const Progress& progress) {
  std::vector<double> losses(columns_);
  std::vector<float> shifts;
  for (int64_t end = rows_; end > 0; end -= kBlockRows) {
    progress.throwIfStopped();
    const int64_t top = std::max<int64_t>(end - kBlockRows, 0);
    shifts.assign((end - top) * columns_, 0);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, end - top, columns_, rows_ - end, 1,
                factorAt(top, end), rows_, errorsFrom(end), columns_, 1, shifts.data(), columns_);
    for (int64_t row = end - 1; row >= top; --row) {
      float* const shift = &shifts[(row - top) * columns_];
      cblas_sgemv(CblasRowMajor, CblasTrans, end - row - 1, columns_, 1, errorsFrom(row + 1), columns_,
                  factorAt(row, row + 1), 1, 1, shift, 1);
      roundRow(row, shift);
      for (int64_t column = 0; column < columns_; ++column) {
        const double residual = shift[column] - rounded_[row * columns_ + column];
        losses[column] += factor_.pivots[row] * residual * residual;
      }
    }
  }
  return losses;
}

void GptqSolver::refine(const Progress& progress) {
  std::vector<float> shifts;
  for (int64_t end = rows_; end > 0; end -= kBlockRows) {
    progress.throwIfStopped();
    // A row's shift is the sum of Hⱼᵢdᵢ over all other rows i, divided by Hⱼⱼ. H is stored below the
    // diagonal only, so earlier rows are read along its rows, and later ones down its columns.
    const int64_t top = std::max<int64_t>(end - kBlockRows, 0);
    shifts.assign((end - top) * columns_, 0);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, end - top, columns_, top, 1, factorAt(top, 0),
                rows_, errorsFrom(0), columns_, 1, shifts.data(), columns_);
    if (end < rows_) {
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, end - top, columns_, rows_ - end, 1,
                  factorAt(end, top), rows_, errorsFrom(end), columns_, 1, shifts.data(), columns_);
    }
    for (int64_t row = end - 1; row >= top; --row) {
      std::array<float, kBlockRows> shares;
      for (int64_t other = top; other < end; ++other) {
        shares[other - top] = other == row ? 0 : *factorAt(std::max(row, other), std::min(row, other));
      }
      float* const shift = &shifts[(row - top) * columns_];
      const float inverse = 1 / *factorAt(row, row);
      cblas_sgemv(CblasRowMajor, CblasTrans, end - top, columns_, inverse, errorsFrom(top), columns_,
                  shares.data(), 1, inverse, shift, 1);
      roundRow(row, shift);
    }
  }
}

void GptqSolver::store(std::span<float> rounded) const {
  for (int64_t row = 0; row < rows_; ++row) {
    float* const to = &rounded[weightIndex(layout_, firstChannel_, factor_.inputs[row])];
    for (int64_t channel = 0; channel < channels_; ++channel) {
      to[channel * layout_.inner] = rounded_[row * columns_ + channel];
    }
  }
}

}  // namespace quantscope
