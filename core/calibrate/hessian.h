#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/tensor/layout.h"

namespace quantscope {

inline constexpr int64_t kStripRows = 384;  // of a matrix, for one thread

void useOneBlasThread();  // ours go side by side instead

// Damped Hessian H of some of a group's inputs, as H = Fᵀ diag(pivots) F with F unit upper
// triangular. The unit of H is the same throughout a layer's group, and otherwise arbitrary.
struct HessianFactor {
  std::vector<int64_t> inputs;  // in the order of the rows: from the weakest to the strongest
  std::vector<float> matrix;    // row-major: F above the diagonal, H on and below it
  std::vector<float> pivots;
};

// The Hessian of a layer's squared output error: the second moments of the vectors that a layer's weights
// multiply. The layer is `groups` independent products; output channels are split evenly and in order among
// the groups, and each channel's `width` weights are taken in memory order (ChannelLayout's outer, then
// inner).
class Hessian {
 public:
  // Very wide inputs keep only blocks on the diagonal. For comparing many schemes, smaller blocks serve.
  enum class Blocks { Large, Small };

  explicit Hessian(int64_t groups = 0, int64_t width = 0, Blocks blocks = Blocks::Large);

  static int64_t bytesFor(int64_t groups, int64_t width, Blocks blocks = Blocks::Large);  // of an instance

  int64_t groups() const { return std::ssize(groups_); }
  int64_t width() const { return width_; }

  // `rows` is row-major [count, width]. Different groups may be added from different threads. With
  // `shares`, each row has been multiplied by its own, and counts by that squared.
  void add(int64_t group, std::span<const float> rows, std::span<const float> shares = {});

  Hessian& operator+=(const Hessian& other);  // of the same shape

  double count(int64_t group) const { return groups_[group].count; }
  double meanDiagonal(int64_t group) const { return unitOf(groups_[group]); }  // the unit of its factors
  std::span<const double> sums(int64_t group) const { return groups_[group].sums; }

  // The Hessian of inputs that are multiplied by `factors` ([groups × width]) first.
  Hessian scaled(std::span<const float> factors) const;

  // The Hessian of inputs less their mean: what is left to a layer whose bias takes up meanShift().
  Hessian centred() const;

  // What a change of weights, in the layout's order, does to the output, for each channel.
  std::vector<double> meanShift(std::span<const float> change, const ChannelLayout& layout) const;
  std::vector<double> meanSquareShift(std::span<const float> change, const ChannelLayout& layout) const;

  // Together they cover the group's inputs. Computed on the first call, and safe from any thread.
  const std::vector<HessianFactor>& factors(int64_t group) const;

  // Multiplies a row-major [width, columns] by the inverse of the first group's summed products, with `ridge`
  // times their usual damping.
  void solve(std::span<float> matrix, double ridge) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(width_, block_, groups_);
  }

 private:
  struct LazyFactors;
  static std::shared_ptr<LazyFactors> noFactorsYet();

  struct Group {
    double count = 0;
    std::vector<double> sums;
    // For each block on the diagonal, a row-major square of side block_ whose lower triangle is in use.
    std::vector<float> products;
    std::shared_ptr<LazyFactors> lazy = noFactorsYet();

    template <class Archive>
    void serialize(Archive& archive) {
      archive(count, sums, products);
    }
  };

  // A copy in which change(product, group, i, j) replaces the product of inputs i and j.
  template <class Change>
  Hessian withProducts(const Change& change) const;
  std::vector<HessianFactor> factorize(const Group& group, double ridge = 1) const;
  double unitOf(const Group& group) const;

  int64_t width_;
  int64_t block_;
  std::vector<Group> groups_;
};

// The index, in the layout's order, of the weight by which a channel multiplies an input.
inline int64_t weightIndex(const ChannelLayout& layout, int64_t channel, int64_t input) {
  return (input / layout.inner * layout.channels + channel) * layout.inner + input % layout.inner;
}

// Calls body(group, firstChannel, count) for runs of at most `most` channels of one group, in parallel.
void forEachStrip(int64_t groups, int64_t channels, int64_t most,
                  const std::function<void(int64_t, int64_t, int64_t)>& body);

}  // namespace quantscope
