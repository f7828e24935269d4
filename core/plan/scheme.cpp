#include "core/plan/scheme.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

// Each in the order of its enum.
constexpr std::array kSymmetries{"auto", "symmetric", "asymmetric"};
constexpr std::array kRoundings{"nearest", "gptq", "auto"};
constexpr std::array kActivations{"float", "dynamic", "uint8", "int8", "uint16", "int16"};
constexpr std::array kPrecisions{"fp32", "fp16"};
constexpr std::array kGranularities{"channel", "tensor", "block"};
constexpr std::array kRangeMethods{"minmax", "mse", "percentile", "entropy", "moving-average"};

constexpr double kDefaultPercentile = 99.99;
constexpr double kDefaultMomentum = 0.9;
constexpr int64_t kLargestBlock = int64_t{1} << 30;

[[noreturn]] void refuse(std::string_view text, std::string_view what, std::string_view allowed) {
  throw InputError(fmt::format("\"{}\" is not {}. Choose {}.", text, what, allowed));
}

template <class Enum>
std::optional<Enum> findName(std::span<const char* const> names, std::string_view text) {
  const auto found = std::ranges::find(names, lowercase(trimmed(text)));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

template <class Enum>
Enum parseName(std::span<const char* const> names, std::string_view text, std::string_view what) {
  if (const auto found = findName<Enum>(names, text)) return *found;
  refuse(text, what, fmt::format("one of {}", fmt::join(names, ", ")));
}

// "block:32" as its name and its argument.
std::pair<std::string_view, std::optional<std::string_view>> splitArgument(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

RangeMethod defaultRange(Format format) {
  return {infoOf(format).bits < 8 ? RangeMethod::Kind::Mse : RangeMethod::Kind::MinMax};
}

}  // namespace

bool Scheme::isSymmetric() const {
  const FormatInfo& info = infoOf(format);
  if (info.coding != Coding::Integer) return true;
  return symmetry == Symmetry::Automatic ? !info.isUnsigned() : symmetry == Symmetry::Symmetric;
}

RangeMethod Scheme::weightRange() const {
  return range && range->kind != RangeMethod::Kind::MovingAverage ? *range : defaultRange(format);
}

RangeMethod Scheme::rangeForActivations() const {
  return activationRange.value_or(range.value_or(RangeMethod{}));
}

std::string nameOf(Format format) {
  return std::string(infoOf(format).name);
}

std::string nameOf(Symmetry symmetry) {
  return kSymmetries.at(static_cast<size_t>(symmetry));
}

std::string nameOf(const Granularity& granularity) {
  const char* name = kGranularities.at(static_cast<size_t>(granularity.kind));
  if (granularity.kind != Granularity::Kind::Block) return name;
  return fmt::format("{}:{}", name, granularity.blockSize);
}

std::string nameOf(const RangeMethod& method) {
  using enum RangeMethod::Kind;
  const char* name = kRangeMethods.at(static_cast<size_t>(method.kind));
  if (method.kind != Percentile && method.kind != MovingAverage) return name;
  return fmt::format("{}:{}", name, method.parameter);
}

std::string nameOf(Rounding rounding) {
  return kRoundings.at(static_cast<size_t>(rounding));
}

std::string nameOf(Activations activations) {
  return kActivations.at(static_cast<size_t>(activations));
}

std::string nameOf(Precision precision) {
  return kPrecisions.at(static_cast<size_t>(precision));
}

Format parseFormat(std::string_view text) {
  if (const auto format = findFormat(trimmed(text))) return *format;
  std::vector<std::string_view> names;
  for (const FormatInfo& info : formatTable()) names.push_back(info.name);
  refuse(text, "a weight format", fmt::format("one of {}", fmt::join(names, ", ")));
}

Symmetry parseSymmetry(std::string_view text) {
  return parseName<Symmetry>(kSymmetries, text, "a symmetry");
}

Granularity parseGranularity(std::string_view text) {
  const auto [name, argument] = splitArgument(text);
  const auto kind = findName<Granularity::Kind>(kGranularities, name);
  if (kind == Granularity::Kind::Block) {
    const int64_t size = parseNumber<int64_t>(argument.value_or("")).value_or(0);
    if (size >= 1 && size <= kLargestBlock) return {*kind, size};
  } else if (kind && !argument) {
    return {*kind};
  }
  refuse(text, "a granularity", "channel, tensor, or block:N with a positive size, such as block:32");
}

RangeMethod parseRangeMethod(std::string_view text) {
  const auto [name, argument] = splitArgument(text);
  const auto kind = findName<RangeMethod::Kind>(kRangeMethods, name);
  const double given = parseNumber<double>(argument.value_or("")).value_or(-1);
  if (kind == RangeMethod::Kind::Percentile) {
    if (!argument) return {*kind, kDefaultPercentile};
    if (given > 50 && given <= 100) return {*kind, given};
  } else if (kind == RangeMethod::Kind::MovingAverage) {
    if (!argument) return {*kind, kDefaultMomentum};
    if (given >= 0 && given < 1) return {*kind, given};
  } else if (kind && !argument) {
    return {*kind};
  }
  refuse(text, "a range method",
         "minmax, mse, entropy, percentile:P with P over 50 and up to 100, or moving-average:M with M from 0 "
         "to under 1");
}

Rounding parseRounding(std::string_view text) {
  return parseName<Rounding>(kRoundings, text, "a kind of rounding");
}

Activations parseActivations(std::string_view text) {
  return parseName<Activations>(kActivations, text, "an activation format");
}

Precision parsePrecision(std::string_view text) {
  return parseName<Precision>(kPrecisions, text, "a precision");
}

std::string describe(const Scheme& scheme) {
  const Scheme plain{.format = scheme.format};
  std::string text = nameOf(scheme.format);
  if (infoOf(scheme.format).hasScale()) {
    if (scheme.isSymmetric() != plain.isSymmetric()) text += " " + nameOf(scheme.symmetry);
    if (scheme.granularity != plain.granularity) text += " " + nameOf(scheme.granularity);
    if (scheme.weightRange() != plain.weightRange()) text += " " + nameOf(scheme.weightRange());
    if (scheme.rounding == Rounding::Gptq) text += " " + nameOf(scheme.rounding);
    if (scheme.reducedRange) text += ", reduced range";
    if (!scheme.scaleGroup.empty()) text += ", shared scale";
  }
  if (scheme.activations != Activations::Float) text += ", " + nameOf(scheme.activations) + " activations";
  if (scheme.isCalibrated() && scheme.rangeForActivations() != RangeMethod{}) {
    text += " by " + nameOf(scheme.rangeForActivations());
  }
  return text;
}

}  // namespace quantscope
