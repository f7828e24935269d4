#include "core/calibrate/hessian.h"

#include <cblas.h>
#include <f77blas.h>

#include <cmath>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>

#include "core/base/chunks.h"

namespace quantscope {
namespace {

constexpr int64_t kWidestWhole = 4608;  // a 3×3 convolution of 512 channels

int64_t blockFor(int64_t width, Hessian::Blocks blocks) {
  if (width == 0) return 1;
  const int64_t fitting = std::max<int64_t>(kWidestWhole * kWidestWhole / width, 1);
  const int64_t most = blocks == Hessian::Blocks::Small ? std::min(fitting, kWidestWhole / 3) : fitting;
  return divideUp(width, divideUp(width, most));
}

// One block of a group's products, with what is added to its diagonal.
struct Block {
  const float* products;
  int64_t stride;
  int64_t firstInput;
  double unit;
  std::span<const double> damping;

  double at(int64_t i, int64_t j) const { return unit > 0 ? products[i * stride + j] / unit : 0; }  // j ≤ i
};

// Fills the factor's matrix with the block, in the order of its inputs.
void arrange(const Block& block, HessianFactor& factor) {
  constexpr int64_t kSide = 32;  // a square of this side stays in the cache, read along either axis
  const int64_t size = std::ssize(factor.inputs);
  std::vector<int64_t> places(size);
  for (int64_t row = 0; row < size; ++row) places[factor.inputs[row]] = row;
  std::vector<float>& matrix = factor.matrix;
  matrix.assign(size * size, 0);
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j)
      matrix[places[i] * size + places[j]] = static_cast<float>(block.at(i, j));
  }
  // Each product has landed on one side of the diagonal, and belongs on both.
  for (int64_t left = 0; left < size; left += kSide) {
    for (int64_t row = left; row < size; ++row) {
      for (int64_t column = left; column < std::min(left + kSide, row); ++column) {
        matrix[column * size + row] = matrix[row * size + column] += matrix[column * size + row];
      }
    }
  }
}

bool tryToFactorize(const Block& block, double strength, HessianFactor& factor) {
  const int64_t size = std::ssize(factor.inputs);
  arrange(block, factor);
  for (int64_t row = 0; row < size; ++row) {
    factor.matrix[row * size + row] += static_cast<float>(strength * block.damping[factor.inputs[row]]);
    factor.pivots[row] = factor.matrix[row * size + row];
  }
  char triangle = 'L';  // LAPACK counts by columns, so this is our upper one
  auto order = static_cast<blasint>(size);
  blasint failure = 0;
  BLASFUNC(spotrf)(&triangle, &order, factor.matrix.data(), &order, &failure);
  if (failure != 0) return false;
  for (int64_t row = 0; row < size; ++row) {
    float* const diagonal = &factor.matrix[row * size + row];
    const float root = std::exchange(*diagonal, factor.pivots[row]);
    factor.pivots[row] = root * root;
    cblas_sscal(static_cast<blasint>(size - row - 1), 1 / root, diagonal + 1, 1);
  }
  return true;
}

HessianFactor factorizeBlock(Block block) {
  const size_t size = block.damping.size();
  HessianFactor factor{std::vector<int64_t>(size), {}, std::vector<float>(size)};
  std::iota(factor.inputs.begin(), factor.inputs.end(), 0);
  std::ranges::sort(factor.inputs, {}, [&](int64_t i) { return std::pair(block.at(i, i), i); });
  // Rounding can leave singular moments slightly indefinite. At worst, only the damping remains.
  for (int attempt = 0; !tryToFactorize(block, std::pow(10, attempt), factor); ++attempt) {
    if (attempt > 6) block.unit = 0;
  }
  for (int64_t& input : factor.inputs) input += block.firstInput;
  return factor;
}

}  // namespace

void useOneBlasThread() {
  static std::once_flag once;
  std::call_once(once, openblas_set_num_threads, 1);
}

struct Hessian::LazyFactors {
  std::mutex mutex;
  std::optional<std::vector<HessianFactor>> factors;
};

std::shared_ptr<Hessian::LazyFactors> Hessian::noFactorsYet() {
  return std::make_shared<LazyFactors>();
}

Hessian::Hessian(int64_t groups, int64_t width, Blocks blocks)
    : width_(width), block_(blockFor(width, blocks)), groups_(groups) {
  useOneBlasThread();
  for (Group& group : groups_) {
    group.sums.resize(width);
    group.products.resize(width * block_);
  }
}

int64_t Hessian::bytesFor(int64_t groups, int64_t width, Blocks blocks) {
  const int64_t forEachInput =
      2 * blockFor(width, blocks) * int64_t{sizeof(float)} + 24;  // products and factors
  return groups * (width * forEachInput + 256);
}

void Hessian::add(int64_t groupIndex, std::span<const float> rows, std::span<const float> shares) {
  if (rows.empty()) return;
  Group& group = groups_[groupIndex];
  const int64_t count = std::ssize(rows) / width_;
  for (int64_t first = 0; first < width_; first += block_) {
    forEachChunk(std::min(block_, width_ - first), kStripRows, [&](int64_t top, int64_t height) {
      float* const strip = &group.products[(first + top) * block_];
      cblas_ssyrk(CblasRowMajor, CblasLower, CblasTrans, height, count, 1, &rows[first + top], width_, 1,
                  strip + top, block_);
      if (top == 0) return;
      cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, height, top, count, 1, &rows[first + top], width_,
                  &rows[first], width_, 1, strip, block_);
    });
  }
  const std::vector<float> ones(shares.empty() ? count : 0, 1);
  if (shares.empty()) shares = ones;
  std::vector<float> sums(width_);
  cblas_sgemv(CblasRowMajor, CblasTrans, count, width_, 1, rows.data(), width_, shares.data(), 1, 0,
              sums.data(), 1);
  for (int64_t i = 0; i < width_; ++i) group.sums[i] += sums[i];
  group.count += std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
  group.lazy = noFactorsYet();
}

Hessian& Hessian::operator+=(const Hessian& other) {
  for (size_t g = 0; g < groups_.size(); ++g) {
    Group& own = groups_[g];
    const Group& more = other.groups_[g];
    own.count += more.count;
    std::ranges::transform(own.sums, more.sums, own.sums.begin(), std::plus());
    std::ranges::transform(own.products, more.products, own.products.begin(), std::plus());
    own.lazy = noFactorsYet();
  }
  return *this;
}

template <class Change>
Hessian Hessian::withProducts(const Change& change) const {
  Hessian result = *this;
  for (int64_t g = 0; g < groups(); ++g) {
    result.groups_[g].lazy = noFactorsYet();
    for (int64_t i = 0; i < width_; ++i) {
      float* product = &result.groups_[g].products[i * block_];
      for (int64_t j = i - i % block_; j <= i; ++j, ++product) {
        *product = static_cast<float>(change(*product, g, i, j));
      }
    }
  }
  return result;
}

Hessian Hessian::scaled(std::span<const float> factors) const {
  Hessian result = withProducts([&](double product, int64_t g, int64_t i, int64_t j) {
    return product * factors[g * width_ + i] * factors[g * width_ + j];
  });
  for (int64_t i = 0; i < groups() * width_; ++i) result.groups_[i / width_].sums[i % width_] *= factors[i];
  return result;
}

Hessian Hessian::centred() const {
  Hessian result = withProducts([&](double product, int64_t g, int64_t i, int64_t j) {
    const Group& group = groups_[g];
    const double rest = product - group.sums[i] * group.sums[j] / std::max<double>(group.count, 1);
    // Of an input that hardly varies, only rounding error is left; it must not pass for a variance of zero.
    return i == j ? std::max(rest, 0.0) + 1e-5 * product : rest;
  });
  for (Group& group : result.groups_) std::ranges::fill(group.sums, 0);
  return result;
}

std::vector<double> Hessian::meanShift(std::span<const float> change, const ChannelLayout& layout) const {
  std::vector<double> shifts(layout.channels);
  for (int64_t outer = 0; outer < layout.outer; ++outer) {
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      const Group& group = groups_[channel / (layout.channels / groups())];
      const auto run = change.subspan((outer * layout.channels + channel) * layout.inner, layout.inner);
      shifts[channel] += std::inner_product(run.begin(), run.end(), &group.sums[outer * layout.inner], 0.0) /
                         std::max<double>(group.count, 1);
    }
  }
  return shifts;
}

std::vector<double> Hessian::meanSquareShift(std::span<const float> change,
                                             const ChannelLayout& layout) const {
  std::vector<double> shifts(layout.channels);
  forEachStrip(groups(), layout.channels, 256, [&](int64_t g, int64_t firstChannel, int64_t count) {
    const Group& group = groups_[g];
    for (int64_t first = 0; first < width_; first += block_) {
      const int64_t size = std::min(block_, width_ - first);
      std::vector<float> own(size * count);
      for (int64_t i = 0; i < size; ++i) {
        const float* from = &change[weightIndex(layout, firstChannel, first + i)];
        for (int64_t c = 0; c < count; ++c) own[i * count + c] = from[c * layout.inner];
      }
      // With L the lower triangle of H, dᵀHd = 2 dᵀLd − Σ Hᵢᵢdᵢ², at half the cost of the full product.
      std::vector<float> product = own;
      const float* triangle = &group.products[first * block_];
      cblas_strmm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, size, count, 1, triangle,
                  block_, product.data(), count);
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t c = 0; c < count; ++c) {
          const double d = own[i * count + c];
          shifts[firstChannel + c] += d * (2.0 * product[i * count + c] - triangle[i * block_ + i] * d);
        }
      }
    }
    for (double& shift : std::span(shifts).subspan(firstChannel, count)) {
      shift = std::max(shift / std::max<double>(group.count, 1), 0.0);
    }
  });
  return shifts;
}

const std::vector<HessianFactor>& Hessian::factors(int64_t group) const {
  LazyFactors& lazy = *groups_[group].lazy;
  const std::scoped_lock lock(lazy.mutex);
  if (!lazy.factors) lazy.factors = factorize(groups_[group]);
  return *lazy.factors;
}

void Hessian::solve(std::span<float> matrix, double ridge) const {
  const double unit = unitOf(groups_.front());
  if (unit <= 0) {
    std::ranges::fill(matrix, 0);
    return;
  }
  const int64_t columns = std::ssize(matrix) / width_;
  const std::vector<HessianFactor> stiffer =
      ridge == 1 ? std::vector<HessianFactor>() : factorize(groups_.front(), ridge);
  for (const HessianFactor& factor : ridge == 1 ? factors(0) : stiffer) {
    const int64_t size = std::ssize(factor.inputs);
    forEachChunk(columns, kStripRows, [&](int64_t left, int64_t count) {
      std::vector<float> own(size * count);
      const auto rowOf = [&](int64_t row) { return &matrix[factor.inputs[row] * columns + left]; };
      const auto divide = [&](CBLAS_TRANSPOSE how) {
        cblas_strsm(CblasRowMajor, CblasLeft, CblasUpper, how, CblasUnit, size, count, 1,
                    factor.matrix.data(), size, own.data(), count);
      };
      for (int64_t row = 0; row < size; ++row) std::copy_n(rowOf(row), count, &own[row * count]);
      divide(CblasTrans);
      for (int64_t row = 0; row < size; ++row)
        cblas_sscal(count, static_cast<float>(1 / (unit * factor.pivots[row])), &own[row * count], 1);
      divide(CblasNoTrans);
      for (int64_t row = 0; row < size; ++row) std::copy_n(&own[row * count], count, rowOf(row));
    });
  }
}

double Hessian::unitOf(const Group& group) const {
  double unit = 0;
  for (int64_t i = 0; i < width_; ++i)
    unit += group.products[i * block_ + i % block_] / static_cast<double>(width_);
  return std::isfinite(unit) ? unit : 0;
}

std::vector<HessianFactor> Hessian::factorize(const Group& group, double ridge) const {
  const auto squares = [&](int64_t i) -> double { return group.products[i * block_ + i % block_]; };
  const double unit = unitOf(group);

  // Damping stands for the inputs that the samples did not show. It follows each input's own variance,
  // so that a few strong inputs do not drown what is known of the weak ones, and grows as rows get few.
  const double rows = std::max<double>(group.count, 1);
  const double ownShare = ridge * (0.0125 + 0.5 * static_cast<double>(block_) / rows);
  const double commonShare = ridge * (1e-3 + 0.1 / rows);
  std::vector<double> damping(width_, commonShare);
  for (int64_t i = 0; i < width_ && unit > 0; ++i) {
    damping[i] += ownShare * std::max(squares(i) - group.sums[i] * group.sums[i] / rows, 0.0) / unit;
  }

  std::vector<HessianFactor> result;
  for (int64_t first = 0; first < width_; first += block_) {
    result.push_back(factorizeBlock({&group.products[first * block_], block_, first, unit,
                                     std::span(damping).subspan(first, std::min(block_, width_ - first))}));
  }
  return result;
}

void forEachStrip(int64_t groups, int64_t channels, int64_t most,
                  const std::function<void(int64_t, int64_t, int64_t)>& body) {
  const int64_t inGroup = channels / groups;
  const int64_t strips = divideUp(inGroup, most);
  parallelFor(groups * strips, [&](int64_t strip) {
    const int64_t group = strip / strips;
    const int64_t first = strip % strips * most;
    body(group, group * inGroup + first, std::min(most, inGroup - first));
  });
}

}  // namespace quantscope
