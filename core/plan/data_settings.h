#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace quantscope {

inline constexpr int kLongestImageSide = 16384;

struct ImageSize {
  int width = 0;
  int height = 0;  // 0: a resize takes `width` as the shorter side and keeps the aspect; a crop is square

  bool operator==(const ImageSize&) const = default;
};

enum class Interpolation { Bilinear, Bicubic };

// How an image becomes a sample: resize, crop the centre, scale to 0..1, subtract, divide. What is not given
// is as the model's own files have it.
struct ImageSettings {
  std::optional<ImageSize> resize;  // none: to the model's size
  std::optional<ImageSize> crop;
  std::vector<float> mean;  // none, one, or one a channel
  std::vector<float> deviation;
  bool bgr = false;
  std::optional<Interpolation> interpolation;  // none: bilinear
  bool ignoresPreprocessor = false;

  bool operator==(const ImageSettings&) const = default;
};

// Where samples come from. An empty path means none.
struct DataSettings {
  std::filesystem::path samples;     // to calibrate and search
  std::filesystem::path evaluation;  // only to measure; by default the samples
  std::filesystem::path labels;      // of the evaluation samples
  std::map<std::string, Shape> inputShapes;
  ImageSettings images;
  std::vector<std::string> textColumns;  // one, or two for pairs; none: found by their headings
  int64_t sequenceLength = 0;            // in tokens; 0: by the model
  int64_t sampleRate = 0;                // that recordings are brought to; 0: by the model
  int64_t maxSamples = 0;                // of each path, spread evenly; 0: all
  int64_t maxEvaluationSamples = 0;      // in its place, for evaluation

  bool operator==(const DataSettings&) const = default;
};

// These throw InputError.
ImageSettings imagePreset(std::string_view name);                      // "imagenet"
ImageSize parseImageSize(std::string_view text);                       // "256" or "320x48", width first
std::vector<float> parseChannelValues(std::string_view text);          // "0.485,0.456,0.406"
std::pair<std::string, Shape> parseInputShape(std::string_view text);  // "x=1x3x224x224"
Shape parseShape(std::string_view text);                               // "1x3x224x224" or "scalar"
Interpolation parseInterpolation(std::string_view text);
std::vector<std::string> parseTextColumns(std::string_view text);  // "review" or "premise,hypothesis"
int64_t parseSequenceLength(std::string_view text);
int64_t parseSampleRate(std::string_view text);
int64_t parseSampleLimit(std::string_view text);

// As the functions above read them.
std::string spelled(const ImageSize& size);
std::string spelled(const Shape& shape);
std::string spelled(Interpolation interpolation);
std::string spelledColumns(const std::vector<std::string>& columns);

}  // namespace quantscope
