#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/formats/format.h"
#include "core/tensor/layout.h"
#include "core/tensor/range_method.h"

namespace quantscope {

enum class Symmetry { Automatic, Symmetric, Asymmetric };
enum class Rounding { Nearest, Gptq, Automatic };  // Automatic: GPTQ where there are real samples
enum class Activations { Float, Dynamic, UInt8, Int8, UInt16, Int16 };
enum class Precision { Float32, Float16 };  // of float arithmetic

// What one layer gets.
struct Scheme {
  Format format = Format::Int8;
  Symmetry symmetry = Symmetry::Automatic;
  Granularity granularity;
  std::optional<RangeMethod> range;  // none: the format's default
  Rounding rounding = Rounding::Nearest;
  bool reducedRange = false;
  std::string scaleGroup;  // layers that name the same group share one scale
  Activations activations = Activations::Float;
  std::optional<RangeMethod> activationRange;  // none: as `range`, else min-max

  bool isSymmetric() const;         // Automatic: all but unsigned formats. Only integers can be asymmetric.
  RangeMethod weightRange() const;  // by default min-max, and MSE below 8 bits; never a moving average
  RangeMethod rangeForActivations() const;
  bool isCalibrated() const {
    return activations != Activations::Float && activations != Activations::Dynamic;
  }

  bool hasWideActivations() const {
    return activations == Activations::UInt16 || activations == Activations::Int16;
  }
  // The kind that integer kernels read: 8-bit integers, and not in blocks.
  bool hasKernelWeights() const {
    return (format == Format::Int8 || format == Format::UInt8) &&
           granularity.kind != Granularity::Kind::Block;
  }
  bool operator==(const Scheme&) const = default;
};

// The spellings of the command line and the plan file.
std::string nameOf(Format format);
std::string nameOf(Symmetry symmetry);
std::string nameOf(const Granularity& granularity);  // "block:32"
std::string nameOf(const RangeMethod& method);       // "percentile:99.9", "moving-average:0.9"
std::string nameOf(Rounding rounding);
std::string nameOf(Activations activations);
std::string nameOf(Precision precision);

// In any letter case. These throw InputError with the values that are allowed.
Format parseFormat(std::string_view text);
Symmetry parseSymmetry(std::string_view text);
Granularity parseGranularity(std::string_view text);
RangeMethod parseRangeMethod(std::string_view text);
Rounding parseRounding(std::string_view text);
Activations parseActivations(std::string_view text);
Precision parsePrecision(std::string_view text);

// The format and whatever differs from its defaults: "int4 block:32 gptq, uint8 activations".
std::string describe(const Scheme& scheme);

}  // namespace quantscope
