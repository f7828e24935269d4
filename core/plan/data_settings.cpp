#include "core/plan/data_settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

constexpr size_t kHighestRank = 32;

// "1x3x224", "1,3,224" or "1×3×224"; none unless each size lies within the limits.
std::optional<Shape> parseSizes(std::string_view text, int64_t lowest, int64_t highest) {
  constexpr std::string_view kTimes = "×";
  std::string plain(text);
  for (size_t at = 0; (at = plain.find(kTimes, at)) != std::string::npos;)
    plain.replace(at, kTimes.size(), "x");
  Shape sizes;
  for (const std::string_view piece : split(plain, "xX,")) {
    const auto size = parseNumber<int64_t>(piece);
    if (!size || *size < lowest || *size > highest) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

int64_t parseAmount(std::string_view text, std::string_view what, int64_t lowest, int64_t highest) {
  const auto amount = parseNumber<int64_t>(text);
  if (amount && *amount >= lowest && *amount <= highest) return *amount;
  throw InputError(
      fmt::format("\"{}\" is not {}. Write a whole number from {} to {}.", text, what, lowest, highest));
}

}  // namespace

ImageSettings imagePreset(std::string_view name) {
  if (lowercase(trimmed(name)) != "imagenet") {
    throw InputError(fmt::format("\"{}\" is not an image preset. Choose imagenet.", name));
  }
  return {.resize = ImageSize{256, 0},
          .crop = ImageSize{224, 224},
          .mean = {0.485f, 0.456f, 0.406f},
          .deviation = {0.229f, 0.224f, 0.225f}};
}

ImageSize parseImageSize(std::string_view text) {
  const auto sizes = parseSizes(text, 1, kLongestImageSide);
  if (!sizes || sizes->size() > 2) {
    throw InputError(fmt::format(
        "\"{}\" is not an image size. Write one side or WIDTHxHEIGHT, such as 256 or 320x48, from 1 to {}.",
        text, kLongestImageSide));
  }
  return {static_cast<int>(sizes->front()), sizes->size() == 2 ? static_cast<int>(sizes->back()) : 0};
}

std::vector<float> parseChannelValues(std::string_view text) {
  std::vector<float> values;
  for (const std::string_view piece : split(text, ",")) {
    const auto value = parseNumber<float>(piece);
    if (!value || !std::isfinite(*value)) {
      throw InputError(fmt::format(
          "\"{}\" is not a list of numbers. Write one, or one for each channel, such as 0.485,0.456,0.406.",
          text));
    }
    values.push_back(*value);
  }
  return values;
}

Shape parseShape(std::string_view text) {
  if (lowercase(trimmed(text)) == "scalar") return {};
  const auto sizes = parseSizes(text, 0, INT32_MAX);
  if (!sizes || sizes->size() > kHighestRank) {
    throw InputError(fmt::format("\"{}\" is not a shape. Write its sizes, such as 1x3x224x224.", text));
  }
  return *sizes;
}

std::pair<std::string, Shape> parseInputShape(std::string_view text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw InputError(
        fmt::format("\"{}\" is not an input's shape. Write NAME=SIZES, such as pixels=1x3x224x224.", text));
  }
  return {std::string(text.substr(0, equals)), parseShape(text.substr(equals + 1))};
}

Interpolation parseInterpolation(std::string_view text) {
  for (const Interpolation interpolation : {Interpolation::Bilinear, Interpolation::Bicubic}) {
    if (lowercase(trimmed(text)) == spelled(interpolation)) return interpolation;
  }
  throw InputError(fmt::format("\"{}\" is not an interpolation. Choose bilinear or bicubic.", text));
}

std::vector<std::string> parseTextColumns(std::string_view text) {
  std::vector<std::string> columns;
  for (const std::string_view name : split(text, ",")) columns.emplace_back(trimmed(name));
  if (columns.size() > 2 || std::ranges::count(columns, "") > 0) {
    throw InputError(fmt::format(
        "\"{}\" does not name the text. Write one column, or two for pairs, such as premise,hypothesis.",
        text));
  }
  return columns;
}

int64_t parseSequenceLength(std::string_view text) {
  return parseAmount(text, "a number of tokens", 2, 1 << 20);
}

int64_t parseSampleRate(std::string_view text) {
  return parseAmount(text, "a sample rate in Hz", 1000, 384'000);
}

int64_t parseSampleLimit(std::string_view text) {
  return parseAmount(text, "a number of samples", 1, INT32_MAX);
}

std::string spelled(const ImageSize& size) {
  return size.height == 0 ? fmt::format("{}", size.width) : fmt::format("{}x{}", size.width, size.height);
}

std::string spelled(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

std::string spelled(Interpolation interpolation) {
  return interpolation == Interpolation::Bicubic ? "bicubic" : "bilinear";
}

std::string spelledColumns(const std::vector<std::string>& columns) {
  return fmt::format("{}", fmt::join(columns, ","));
}

}  // namespace quantscope
