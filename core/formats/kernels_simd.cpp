// Highway compiles this file once for each target. Those left out would add build time and no speed.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)

#include <map>
#include <numbers>

#include "core/formats/kernels.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/formats/kernels_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/cache_control.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace quantscope::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kLanes> kFloat;
constexpr hn::Rebind<int32_t, decltype(kFloat)> kInt;
constexpr hn::Rebind<uint32_t, decltype(kFloat)> kWord;
constexpr size_t kWidth = hn::MaxLanes(kFloat);
using Floats = hn::Vec<decltype(kFloat)>;
using Ints = hn::Vec<decltype(kInt)>;

// Calls step(index, count) for each vector; only the last one can be partial.
template <size_t kCount = kWidth, class Step>
HWY_INLINE void forEachVector(size_t first, size_t end, size_t stride, const Step& step) {
  for (; first + kCount <= end; first += stride) step(first, std::integral_constant<size_t, kCount>());
  if (first < end) step(first, end - first);
}

// kLanes floats, in as many vectors as that takes.
struct Lanes {
  static constexpr size_t kParts = kLanes / kWidth;

  HWY_INLINE explicit Lanes(const PerLane<float>& values = {}) {
    HWY_UNROLL(4)
    for (size_t part = 0; part < kParts; ++part) parts[part] = hn::LoadU(kFloat, &values[part * kWidth]);
  }

  HWY_INLINE PerLane<float> values() const {
    PerLane<float> result;
    HWY_UNROLL(4)
    for (size_t part = 0; part < kParts; ++part) hn::StoreU(parts[part], kFloat, &result[part * kWidth]);
    return result;
  }

  std::array<Floats, kParts> parts;
};

// Calls step(part, index, count) for each vector, where `part` is its place in Lanes.
template <class Step>
HWY_INLINE void forEachPart(size_t size, const Step& step) {
  size_t at = 0;
  for (; at + kLanes <= size; at += kLanes) {
    HWY_UNROLL(4)
    for (size_t part = 0; part < Lanes::kParts; ++part) {
      step(part, at + part * kWidth, std::integral_constant<size_t, kWidth>());
    }
  }
  HWY_UNROLL(4)
  for (size_t part = 0; part < Lanes::kParts; ++part, at += kWidth) {
    if (at < size) step(part, at, std::min(kWidth, size - at));
  }
}

// Missing lanes are zero.
template <class Tag, class Count>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from, Count count) {
  return std::is_class_v<Count> ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}

template <class Tag, class Count>
HWY_INLINE void store(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, Count count) {
  if constexpr (std::is_class_v<Count>) {
    hn::StoreU(vector, tag, to);
  } else {
    hn::StoreN(vector, tag, to, count);
  }
}

HWY_INLINE Floats floats(float value) {
  return hn::Set(kFloat, value);
}

HWY_INLINE void add(Floats& sum, Floats term) {
  sum = hn::Add(sum, term);
}

HWY_INLINE Ints ints(uint32_t value) {
  return hn::Set(kInt, static_cast<int32_t>(value));
}

// The three kinds of rounding work on values that have been divided by their scale.
struct Nearest {
  Ints code;
  Floats value;
};

struct IntegerRounding {
  Floats lowest;
  Floats highest;

  HWY_INLINE Nearest round(Floats scaled, Floats zeroPoint) const {
    const Floats value =
        hn::Clamp(hn::Round(scaled), hn::Sub(lowest, zeroPoint), hn::Sub(highest, zeroPoint));
    return {hn::ConvertInRangeTo(kInt, hn::Add(value, zeroPoint)), value};
  }

  HWY_INLINE Floats valueOf(Ints code, Floats zeroPoint) const {
    return hn::Sub(hn::ConvertTo(kFloat, code), zeroPoint);
  }
};

struct CodebookRounding {
  explicit CodebookRounding(std::span<const float> codebook) : book(codebook) {
    for (size_t i = 1; i < book.size(); ++i) borders[i] = (book[i - 1] + book[i]) / 2;
  }

  HWY_INLINE Nearest round(Floats scaled, Floats) const {
    Nearest nearest{ints(0), floats(book[0])};
    for (size_t i = 1; i < book.size(); ++i) {
      const auto above = hn::Gt(scaled, floats(borders[i]));
      nearest.code = hn::MaskedAddOr(nearest.code, hn::RebindMask(kInt, above), nearest.code, ints(1));
      nearest.value = hn::IfThenElse(above, floats(book[i]), nearest.value);
    }
    return nearest;
  }

  HWY_INLINE Floats valueOf(Ints code, Floats) const { return hn::GatherIndex(kFloat, book.data(), code); }

  std::span<const float> book;
  std::array<float, 256> borders;
};

// SmallFloat's encode() and decode(), without branches.
struct FloatRounding {
  SmallFloat kind;

  HWY_INLINE Nearest round(Floats scaled, Floats) const {
    const int dropped = kind.droppedBits();
    const Floats size = hn::Min(hn::Abs(scaled), floats(kind.largest));
    const Ints bits = hn::BitCast(kInt, size);
    const Ints odd = hn::And(hn::ShiftRightSame(bits, dropped), ints(1));
    const Ints normal =
        hn::And(hn::Add(hn::Add(bits, odd), ints((1U << (dropped - 1)) - 1)), ints(~0U << dropped));
    const Floats anchor = floats(kind.subnormalAnchor());
    const Floats anchored = hn::Add(size, anchor);

    const auto subnormal = hn::Lt(size, floats(kind.smallestNormal()));
    const Ints code = hn::IfThenElse(hn::RebindMask(kInt, subnormal),
                                     hn::Sub(hn::BitCast(kInt, anchored), hn::BitCast(kInt, anchor)),
                                     hn::ShiftRightSame(hn::Sub(normal, ints(kind.rebias())), dropped));
    const Ints sign = hn::And(hn::BroadcastSignBit(hn::BitCast(kInt, scaled)), ints(1U << (kind.bits() - 1)));
    const Floats value = hn::IfThenElse(subnormal, hn::Sub(anchored, anchor), hn::BitCast(kFloat, normal));
    return {hn::Or(code, sign), hn::CopySignToAbs(value, scaled)};
  }

  HWY_INLINE Floats valueOf(Ints code, Floats) const {
    const Ints size = hn::And(code, ints((1U << (kind.bits() - 1)) - 1));
    const Ints shifted = hn::ShiftLeftSame(size, kind.droppedBits());
    const Floats anchor = floats(kind.subnormalAnchor());
    const Floats subnormal = hn::Sub(hn::BitCast(kFloat, hn::Add(hn::BitCast(kInt, anchor), size)), anchor);
    Ints bits = hn::IfThenElse(hn::Lt(size, ints(1U << kind.mantissaBits)), hn::BitCast(kInt, subnormal),
                               hn::Add(shifted, ints(kind.rebias())));
    bits = hn::IfThenElse(hn::Gt(size, ints(kind.largestCode())), hn::Or(shifted, ints(0x7f800000)), bits);
    return hn::CopySignToAbs(hn::BitCast(kFloat, bits),
                             hn::BitCast(kFloat, hn::ShiftLeftSame(code, 32 - kind.bits())));
  }
};

template <class Use>
HWY_INLINE void withRounding(const Coder& coder, const Use& use) {
  if (coder.coding == Coding::Integer) {
    use(IntegerRounding{floats(coder.lowest), floats(coder.highest)});
  } else if (coder.coding == Coding::Codebook) {
    use(CodebookRounding(coder.codebook));
  } else {
    use(FloatRounding{coder.smallFloat});
  }
}

HWY_INLINE Floats scalesAt(Scaling scaling, size_t at, auto count) {
  return scaling.scales ? load(kFloat, scaling.scales + at, count) : floats(1);
}

HWY_INLINE Floats zeroPointsAt(Scaling scaling, size_t at, auto count) {
  return scaling.zeroPoints ? hn::ConvertTo(kFloat, load(kInt, scaling.zeroPoints + at, count)) : floats(0);
}

template <class Code>
HWY_INLINE void storeCodes(Ints code, std::byte* codes, size_t at, auto count) {
  constexpr hn::Rebind<Code, decltype(kFloat)> kCode;
  store(hn::TruncateTo(kCode, hn::BitCast(kWord, code)), kCode, reinterpret_cast<Code*>(codes) + at, count);
}

template <class Code>
HWY_INLINE Ints loadCodes(const std::byte* codes, size_t at, auto count) {
  constexpr hn::Rebind<Code, decltype(kFloat)> kCode;
  return hn::PromoteTo(kInt, load(kCode, reinterpret_cast<const Code*>(codes) + at, count));
}

// Stores one vector's codes, and returns what they stand for.
HWY_INLINE Floats encodeVector(const auto& rounding, Floats value, Scaling scaling, bool wide,
                               std::byte* codes, size_t at, auto count) {
  const Floats scale = scalesAt(scaling, at, count);
  const Nearest nearest = rounding.round(hn::Div(value, scale), zeroPointsAt(scaling, at, count));
  if (wide) {
    storeCodes<uint16_t>(nearest.code, codes, at, count);
  } else {
    storeCodes<uint8_t>(nearest.code, codes, at, count);
  }
  return hn::Mul(nearest.value, scale);
}

HWY_FLATTEN void encode(const Coder& coder, std::span<const float> values, Scaling scaling, std::byte* codes,
                        float* restored) {
  const bool wide = coder.codeBytes == 2;
  withRounding(coder, [&](const auto rounding) HWY_ATTR {
    forEachVector(0, values.size(), kWidth, [&](size_t at, auto count) HWY_ATTR {
      const Floats value = load(kFloat, values.data() + at, count);
      store(encodeVector(rounding, value, scaling, wide, codes, at, count), kFloat, restored + at, count);
    });
  });
}

// Compares each vector of the reference with actual(vector, index, count).
template <class Actual>
HWY_INLINE LaneErrors compareWith(std::span<const float> reference, const Actual& actual) {
  Lanes signal;
  Lanes noise;
  Lanes energy;
  Lanes absolute;
  Lanes maximum;
  forEachPart(reference.size(),
              [&](size_t part, size_t at, auto count) __attribute__((always_inline)) HWY_ATTR {
                // Callers go block by block, so memory would otherwise lie idle now.
                if (part == 0) hwy::Prefetch(&reference[at] + reference.size());
                const Floats wanted = load(kFloat, &reference[at], count);
                const Floats got = actual(wanted, at, count);
                const Floats error = hn::AbsDiff(wanted, got);
                add(signal.parts[part], hn::Mul(wanted, wanted));
                add(noise.parts[part], hn::Mul(error, error));
                add(energy.parts[part], hn::Mul(got, got));
                add(absolute.parts[part], error);
                maximum.parts[part] = hn::Max(maximum.parts[part], error);
              });
  return {signal.values(), noise.values(), energy.values(), absolute.values(), maximum.values()};
}

HWY_FLATTEN LaneErrors encodeAndCompare(const Coder& coder, std::span<const float> values, Scaling scaling,
                                        std::byte* codes) {
  const auto run = [&](const auto rounding, Scaling known,
                       bool wide) __attribute__((always_inline)) HWY_ATTR {
    return compareWith(
        values, [&](Floats value, size_t at, auto count) __attribute__((always_inline)) HWY_ATTR {
          const Floats restored = encodeVector(rounding, value, known, wide, codes, at, count);
          return count == kWidth ? restored : hn::IfThenElseZero(hn::FirstN(kFloat, count), restored);
        });
  };
  // The commonest case gets a loop of its own, without branches or zero points.
  if (coder.coding == Coding::Integer && coder.codeBytes == 1 && scaling.scales && !scaling.zeroPoints)
    return run(IntegerRounding{floats(coder.lowest), floats(coder.highest)}, {scaling.scales}, false);
  LaneErrors errors;
  withRounding(coder,
               [&](const auto rounding) HWY_ATTR { errors = run(rounding, scaling, coder.codeBytes == 2); });
  return errors;
}

HWY_FLATTEN void decode(const Coder& coder, const std::byte* codes, Scaling scaling,
                        std::span<float> restored) {
  const bool wide = coder.codeBytes == 2;
  const Ints signBit = ints(coder.lowest < 0 ? 1U << (8 * coder.codeBytes - 1) : 0);
  withRounding(coder, [&](const auto rounding) HWY_ATTR {
    forEachVector(0, restored.size(), kWidth, [&](size_t at, auto count) HWY_ATTR {
      const Ints bits = wide ? loadCodes<uint16_t>(codes, at, count) : loadCodes<uint8_t>(codes, at, count);
      const Floats value =
          rounding.valueOf(hn::Sub(hn::Xor(bits, signBit), signBit), zeroPointsAt(scaling, at, count));
      store(hn::Mul(value, scalesAt(scaling, at, count)), kFloat, restored.data() + at, count);
    });
  });
}

HWY_FLATTEN PerLane<float> roundingNoise(const Coder& coder, std::span<const float> values,
                                         const float* weights, const PerLane<float>& factors,
                                         const PerLane<float>& zeroPoints) {
  const Lanes factor(factors);
  const Lanes zeroPoint(zeroPoints);
  Lanes noise;
  withRounding(coder, [&](const auto& rounding) HWY_ATTR {
    forEachPart(values.size(), [&](size_t part, size_t at, auto count) HWY_ATTR {
      const Floats scaled = hn::Mul(load(kFloat, &values[at], count), factor.parts[part]);
      const Floats error = hn::Sub(scaled, rounding.round(scaled, zeroPoint.parts[part]).value);
      const Floats square = hn::Mul(error, error);
      add(noise.parts[part], weights ? hn::Mul(square, load(kFloat, weights + at, count)) : square);
    });
  });
  return noise.values();
}

HWY_FLATTEN LaneErrors compare(std::span<const float> reference, const float* actual) {
  return compareWith(
      reference, [&](Floats, size_t at, auto count) HWY_ATTR { return load(kFloat, actual + at, count); });
}

HWY_INLINE Floats logarithm(Floats value) {
  const Ints bits = hn::BitCast(kInt, value);
  const Ints exponent = hn::ShiftRight<kMantissaBits>(hn::Sub(bits, ints(kBitsOfRootHalf)));
  const Floats mantissa = hn::BitCast(kFloat, hn::Sub(bits, hn::ShiftLeft<kMantissaBits>(exponent)));
  const Floats ratio = hn::Div(hn::Sub(mantissa, floats(1)), hn::Add(mantissa, floats(1)));
  Floats series = floats(0);
  HWY_UNROLL(5)
  for (const float term : kLogSeries) series = hn::Add(hn::Mul(series, hn::Mul(ratio, ratio)), floats(term));
  return hn::Add(hn::Mul(hn::ConvertTo(kFloat, exponent), floats(std::numbers::ln2_v<float>)),
                 hn::Mul(series, ratio));
}

HWY_FLATTEN LaneDivergence diverge(std::span<const float> p, const float* q) {
  const Floats negligible = floats(kNegligibleProbability);
  const Floats least = hn::Mul(negligible, negligible);
  Lanes logRatios;
  Lanes rootGaps;
  forEachPart(p.size(), [&](size_t part, size_t at, auto count) HWY_ATTR {
    const Floats wanted = hn::Max(load(kFloat, &p[at], count), least);
    const Floats got = hn::Max(load(kFloat, q + at, count), least);
    const Floats gap = hn::Sub(hn::Sqrt(wanted), hn::Sqrt(got));
    add(rootGaps.parts[part],
        hn::IfThenElseZero(hn::Ge(hn::Max(wanted, got), negligible), hn::Mul(gap, gap)));
    add(logRatios.parts[part],
        hn::IfThenElseZero(hn::Ge(wanted, negligible), hn::Mul(wanted, logarithm(hn::Div(wanted, got)))));
  });
  return {logRatios.values(), rootGaps.values()};
}

HWY_FLATTEN void rowRanges(std::span<const float> matrix, int64_t columns, Interval* ranges) {
  if (columns < static_cast<int64_t>(kWidth)) {
    scalarKernels().rowRanges(matrix, columns, ranges);
    return;
  }
  for (const float* row = matrix.data(); row < matrix.data() + matrix.size(); row += columns) {
    // The last vector overlaps the others, which does no harm here.
    Floats low = hn::LoadU(kFloat, row + columns - kWidth);
    Floats high = low;
    for (size_t at = 0; at + kWidth < columns; at += kWidth) {
      const Floats value = hn::LoadU(kFloat, row + at);
      low = hn::Min(low, value);
      high = hn::Max(high, value);
    }
    *ranges++ = {hn::ReduceMin(kFloat, low), hn::ReduceMax(kFloat, high)};
  }
}

HWY_FLATTEN void widenColumns(std::span<const float> matrix, int64_t columns, float* low, float* high) {
  constexpr size_t kRowsAtOnce = 4;
  for (size_t top = 0; top < matrix.size(); top += kRowsAtOnce * columns) {
    const size_t end = std::min(matrix.size(), top + kRowsAtOnce * columns);
    forEachVector(0, columns, kWidth, [&](size_t column, auto count) HWY_ATTR {
      Floats lows = load(kFloat, low + column, count);
      Floats highs = load(kFloat, high + column, count);
      for (size_t at = top + column; at < end; at += columns) {
        const Floats value = load(kFloat, &matrix[at], count);
        lows = hn::Min(lows, value);
        highs = hn::Max(highs, value);
      }
      store(lows, kFloat, low + column, count);
      store(highs, kFloat, high + column, count);
    });
  }
}

HWY_FLATTEN int64_t countWithin(std::span<const float> values, Interval interval) {
  size_t within = 0;
  forEachVector(0, values.size(), kWidth, [&](size_t at, auto count) HWY_ATTR {
    const Floats value = load(kFloat, &values[at], count);
    const auto inside = hn::And(hn::Ge(value, floats(interval.low)), hn::Le(value, floats(interval.high)));
    within += hn::CountTrue(kFloat, hn::And(inside, hn::FirstN(kFloat, count)));
  });
  return static_cast<int64_t>(within);
}

HWY_FLATTEN void findBins(std::span<const float> values, Interval interval, int bins, int32_t* indices) {
  const Floats density = floats(halfUnitDensity(interval, bins));
  forEachVector(0, values.size(), kWidth, [&](size_t at, auto count) HWY_ATTR {
    const Floats value = load(kFloat, &values[at], count);
    const auto inside = hn::And(hn::Ge(value, floats(interval.low)), hn::Le(value, floats(interval.high)));
    const Floats place = hn::Mul(hn::Sub(hn::Mul(value, floats(0.5)), floats(interval.low / 2)), density);
    const Floats bin = hn::IfThenElse(inside, hn::Min(place, floats(bins - 1)), floats(bins));
    store(hn::ConvertInRangeTo(kInt, bin), kInt, indices + at, count);
  });
}

HWY_FLATTEN std::array<PerLane<double>, 4> powerSums(std::span<const float> values, float centre) {
  constexpr hn::CappedTag<double, kLanes> kDouble;
  constexpr hn::Rebind<float, decltype(kDouble)> kHalf;
  constexpr size_t kCount = hn::MaxLanes(kDouble);
  std::array<PerLane<double>, 4> sums;
  for (size_t lane = 0; lane < kLanes; lane += kCount) {
    auto first = hn::Zero(kDouble);
    auto second = first;
    auto third = first;
    auto fourth = first;
    forEachVector<kCount>(lane, values.size(), kLanes, [&](size_t at, size_t count) HWY_ATTR {
      const auto value = count == kCount ? hn::LoadU(kHalf, &values[at])
                                         : hn::LoadNOr(hn::Set(kHalf, centre), kHalf, &values[at], count);
      const auto distance = hn::Sub(hn::PromoteTo(kDouble, value), hn::Set(kDouble, centre));
      const auto square = hn::Mul(distance, distance);
      first = hn::Add(first, distance);
      second = hn::Add(second, square);
      third = hn::Add(third, hn::Mul(square, distance));
      fourth = hn::Add(fourth, hn::Mul(square, square));
    });
    hn::StoreU(first, kDouble, &sums[0][lane]);
    hn::StoreU(second, kDouble, &sums[1][lane]);
    hn::StoreU(third, kDouble, &sums[2][lane]);
    hn::StoreU(fourth, kDouble, &sums[3][lane]);
  }
  return sums;
}

const Kernels& table() {
  static const Kernels kTable{hwy::TargetName(HWY_TARGET),
                              encode,
                              encodeAndCompare,
                              decode,
                              roundingNoise,
                              compare,
                              diverge,
                              rowRanges,
                              widenColumns,
                              countWithin,
                              findBins,
                              powerSums};
  return kTable;
}

}  // namespace
}  // namespace quantscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantscope {

std::vector<const Kernels*> simdKernels() {
  std::map<int64_t, const Kernels*> byTarget;  // better targets have lower numbers
#define QUANTSCOPE_ADD_TARGET(target, space) \
  if (hwy::SupportedTargets() & (target)) byTarget[target] = &space::table();
  HWY_VISIT_TARGETS(QUANTSCOPE_ADD_TARGET)
  std::vector<const Kernels*> tables;
  tables.reserve(byTarget.size());
  for (const auto& [target, table] : byTarget) tables.push_back(table);
  return tables;
}

const Kernels& kernels() {
  static const Kernels& fastest = *simdKernels().front();
  return fastest;
}

}  // namespace quantscope
#endif
