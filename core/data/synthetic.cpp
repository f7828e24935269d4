#include "core/data/synthetic.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "core/base/error.h"
#include "core/base/fingerprint.h"
#include "core/base/text.h"
#include "core/data/byte_source.h"
#include "core/data/input_roles.h"
#include "core/formats/convert.h"
#include "core/plan/data_settings.h"

namespace quantscope {
namespace {

constexpr int64_t kSampleCount = 8;
constexpr int64_t kImageSide = 224;
constexpr int64_t kSequenceLength = 32;
constexpr int64_t kSampleRate = 16000;
constexpr int64_t kAudioChunk = 512;
constexpr int64_t kTokenCount = 10;  // within the smallest vocabulary

bool isState(const Port& input) {
  return isNamed(
      input.name,
      "h c h0 c0 hx cx h_0 c_0 h_in c_in hidden cell state states initial_h initial_c initial_state");
}

std::optional<int64_t> sizeByName(const std::string& dimension) {
  if (mentions(dimension, "batch") || isNamed(dimension, "n b")) return 1;
  // With an empty cache, the total length equals the new tokens' whatever the model calls it.
  if (mentions(dimension, "past") && !mentions(dimension, "+")) return 0;
  if (mentions(dimension, "height width") || isNamed(dimension, "h w")) return kImageSide;
  if (mentions(dimension, "channel")) return 3;
  return std::nullopt;
}

int64_t guessSize(const Port& input, size_t axis, const std::string& dimension, bool hasSampleRate) {
  if (const auto size = sizeByName(dimension)) return *size;
  const Shape& shape = *input.shape;
  const bool isLast = axis + 1 == shape.size();
  if (isLast && axis > 0 && isFloat(input.type)) {
    if (mentions(input.name, "audio wav input_values")) return kSampleRate;
    if (hasSampleRate) return kAudioChunk;
  }
  if (mentions(dimension, "seq len time token frame")) return kSequenceLength;
  if (axis == 0 || isState(input)) return 1;
  if (shape.size() != 4) return kSequenceLength;
  const bool channelsLast = shape[3] == 1 || shape[3] == 3;
  return axis == 1 && !channelsLast ? 3 : kImageSide;
}

std::string dimensionName(const Port& input, size_t axis) {
  const bool named = axis < input.dimensionNames.size() && !isNamed(input.dimensionNames[axis], "? none -1");
  return named ? input.dimensionNames[axis] : "";
}

// Dimensions of one name get one size, in all inputs.
std::vector<Shape> chooseShapes(const std::vector<Port>& inputs, const std::map<std::string, Shape>& given) {
  std::map<std::string, int64_t> sizes;
  for (const Port& input : inputs) {
    const auto shape = given.find(input.name);
    if (shape == given.end()) continue;
    for (size_t axis = 0; axis < shape->second.size(); ++axis)
      sizes.emplace(dimensionName(input, axis), shape->second[axis]);
  }
  const bool hasSampleRate = std::ranges::any_of(inputs, isSampleRate);
  std::vector<Shape> shapes;
  for (const Port& input : inputs) {
    Shape shape = given.contains(input.name) ? given.at(input.name) : input.shape.value_or(Shape{1});
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      const std::string name = dimensionName(input, axis);
      const int64_t guess = guessSize(input, axis, name, hasSampleRate);
      shape[axis] = name.empty() ? guess : sizes.emplace(name, guess).first->second;
    }
    shapes.push_back(shape);
  }
  return shapes;
}

// The same on every platform, which the standard library's distributions are not.
double uniform(Fingerprint seed) {
  return (static_cast<double>(mix(seed, 0) >> 11) + 0.5) * 0x1p-53;
}

double normal(Fingerprint seed) {
  return std::sqrt(-2 * std::log(uniform(seed))) * std::cos(2 * std::numbers::pi * uniform(~seed));
}

// The value at a flat index.
using Filler = std::function<double(int64_t)>;

std::optional<double> constantFor(const Port& input, int64_t size, int64_t sequenceLength) {
  if (isSampleRate(input)) return kSampleRate;
  if (roleOf(input) == Role::KeptLogits) return 0;
  if (mentions(input.name, "token_type use_cache padding_mask training")) return 0;
  // Not "audio_segment" or "grayscale", which are data.
  if (mentions(input.name, "segment") && (!isFloat(input.type) || mentions(input.name, "_ids"))) return 0;
  if (mentions(input.name, "mask") || (mentions(input.name, "scale") && size <= 4)) return 1;
  if (mentions(input.name, "shape size") && size <= 4) return kImageSide;
  if (input.type == ElementType::Bool) return std::nullopt;
  if (mentions(input.name, "len") && !isFloat(input.type)) return sequenceLength;
  if (input.shape && input.shape->empty()) return 1;
  return std::nullopt;
}

Filler fillerFor(const Port& input, const Shape& shape, Fingerprint seed, int64_t sequenceLength) {
  if (const auto constant = constantFor(input, elementCount(shape), sequenceLength)) {
    return [=](int64_t) { return *constant; };
  }
  if (isFloat(input.type)) {
    const double deviation = isState(input) ? 0.1 : 1;
    return [=](int64_t i) { return deviation * normal(mix(seed, i)); };
  }
  if (mentions(input.name, "position") && !shape.empty()) {
    return [length = shape.back()](int64_t i) { return static_cast<double>(i % length); };
  }
  const double choices = input.type == ElementType::Bool    ? 2
                         : input.type == ElementType::UInt8 ? 256
                                                            : kTokenCount;
  return [=](int64_t i) { return std::floor(choices * uniform(mix(seed, i))); };
}

class SyntheticSamples : public Samples {
 public:
  SyntheticSamples(const std::vector<Port>& inputs, const std::map<std::string, Shape>& given)
      : inputs_(inputs), shapes_(chooseShapes(inputs, given)) {
    origin = "synthetic inputs";
    synthetic = true;
    for (const auto& [name, shape] : given) identity = fingerprint(identity, name, formatShape(shape));
    feedIdentity = identity = mix(identity, inputs.size());
    std::vector<std::string> guessed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = shapes_[i];
      if (shape.size() > 1 && sequenceLength_ == 0) sequenceLength_ = shape[1];
      const Shape declared = inputs[i].shape.value_or(Shape{-1, -1});
      if (!given.contains(inputs[i].name) && declared.size() > 1 &&
          std::count(declared.begin() + 1, declared.end(), -1) > 0) {
        guessed.push_back(fmt::format("{}={}", inputs[i].name, spelled(shape)));
      }
    }
    if (!guessed.empty()) notes.push_back(fmt::format("Open dimensions were guessed: {}.", listed(guessed)));
  }

  int64_t count() const override { return kSampleCount; }

  Feed read(int64_t index) const override {
    Feed feed;
    for (size_t i = 0; i < inputs_.size(); ++i)
      feed[inputs_[i].name] = make(inputs_[i], shapes_[i], mix(index, i));
    return feed;
  }

 private:
  Tensor make(const Port& input, const Shape& shape, Fingerprint seed) const {
    if (!isConvertible(input.type)) {
      throw InputError(fmt::format("No synthetic values can be made for the input \"{}\", which is {}.",
                                   input.name, describe(input)));
    }
    double bytes = sizeof(float);
    for (const int64_t size : shape) bytes *= static_cast<double>(size);
    checkSampleFits(bytes);
    Tensor tensor(ElementType::Float32, shape);
    const Filler filler = fillerFor(input, shape, seed, std::max<int64_t>(sequenceLength_, 1));
    int64_t index = 0;
    for (float& value : tensor.fill<float>()) value = static_cast<float>(filler(index++));
    return convert(tensor, input.type);
  }

  std::vector<Port> inputs_;
  std::vector<Shape> shapes_;
  int64_t sequenceLength_ = 0;  // for inputs that give a length
};

}  // namespace

std::shared_ptr<Samples> syntheticSamples(const std::vector<Port>& inputs,
                                          const std::map<std::string, Shape>& shapes) {
  return std::make_shared<SyntheticSamples>(inputs, shapes);
}

}  // namespace quantscope
