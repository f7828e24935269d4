#include "core/score/task/pooling.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/data/model_config.h"

namespace quantscope {
namespace {

struct PoolingWords {
  std::string_view mode;
  std::string_view flag;  // of the older form
  std::string_view meaning;
};

// In the order of the enum.
constexpr auto kPoolingWords = std::to_array<PoolingWords>({
    {"cls", "pooling_mode_cls_token", "the first position"},
    {"max", "pooling_mode_max_tokens", "the maximum over the positions"},
    {"mean", "pooling_mode_mean_tokens", "the mean over the positions"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", "the sum over the root of the length"},
    {"weightedmean", "pooling_mode_weightedmean_tokens", "the mean weighted by position"},
    {"lasttoken", "pooling_mode_lasttoken", "the last position"},
});

std::string poolingFileOf(const std::filesystem::path& model) {
  const JsonValue modules = readCompanion(model, "modules.json");
  for (const JsonValue& module : modules.children) {
    if (module["type"].text.ends_with(".Pooling")) return module["path"].text + "/config.json";
  }
  return "1_Pooling/config.json";
}

// Of each of the positions that are no padding. A maximum has none, since it depends on the values.
std::vector<float> weightsOf(Pooling pooling, const std::vector<int64_t>& positions) {
  const auto count = static_cast<float>(positions.size());
  std::vector<float> weights(positions.size());
  if (pooling == Pooling::First) weights.front() = 1;
  if (pooling == Pooling::Last) weights.back() = 1;
  if (pooling == Pooling::Mean) std::ranges::fill(weights, 1 / count);
  if (pooling == Pooling::MeanByRoot) std::ranges::fill(weights, 1 / std::sqrt(count));
  if (pooling == Pooling::WeightedMean) {
    float sum = 0;
    for (size_t i = 0; i < weights.size(); ++i) sum += weights[i] = static_cast<float>(positions[i] + 1);
    for (float& weight : weights) weight /= sum;
  }
  return weights;
}

// `placeOf(position, i)` finds one of the item's values.
void appendPooled(PooledVector& vector, Pooling pooling, const std::vector<int64_t>& positions, int64_t width,
                  std::span<const float> values, const auto& placeOf) {
  const std::vector<float> weights = weightsOf(pooling, positions);
  for (int64_t i = 0; i < width; ++i) {
    const int64_t element = std::ssize(vector.values);
    vector.values.push_back(0);
    const auto add = [&](int64_t position, float weight) {
      vector.terms.push_back({element, placeOf(position, i), weight});
      vector.values.back() += weight * values[placeOf(position, i)];
    };
    if (pooling == Pooling::Max)
      add(std::ranges::max(positions, {}, [&](int64_t at) { return values[placeOf(at, i)]; }), 1);
    for (size_t at = 0; at < positions.size(); ++at) {
      if (weights[at] != 0) add(positions[at], weights[at]);
    }
  }
}

}  // namespace

std::vector<Pooling> readPoolings(const std::filesystem::path& model) {
  const std::string file = poolingFileOf(model);
  const JsonValue settings = readCompanion(model, file);
  const JsonValue& modes = settings["pooling_mode"];
  std::vector<Pooling> poolings;
  for (const JsonValue& mode : modes.kind == JsonValue::Kind::Text ? std::vector{modes} : modes.children) {
    const auto* const known = std::ranges::find(kPoolingWords, mode.text, &PoolingWords::mode);
    if (known == kPoolingWords.end()) {
      throw InputError(fmt::format("Line {} of {} names the pooling \"{}\", which is unknown.", mode.line,
                                   file, mode.text));
    }
    poolings.push_back(static_cast<Pooling>(known - kPoolingWords.begin()));
  }
  for (size_t i = 0; i < kPoolingWords.size() && !modes; ++i) {
    if (settings[kPoolingWords.at(i).flag].flag(false)) poolings.push_back(static_cast<Pooling>(i));
  }
  return poolings;
}

std::string describe(const std::vector<Pooling>& poolings) {
  std::string words;
  for (const Pooling pooling : poolings)
    words +=
        (words.empty() ? "" : " and ") + std::string(kPoolingWords.at(static_cast<size_t>(pooling)).meaning);
  return words;
}

std::vector<PooledVector> poolEmbeddings(const EmbeddingLayout& layout, const Tensor& output,
                                         const std::vector<bool>& counts) {
  const int64_t width = layout.channelsFirst ? output.shape()[1] : output.shape().back();
  std::vector<PooledVector> vectors(output.shape().front());
  const int64_t length = output.size() / width / std::ssize(vectors);
  for (int64_t item = 0; item < std::ssize(vectors); ++item) {
    std::vector<int64_t> positions;
    for (int64_t position = 0; position < length; ++position) {
      if (counts[item * length + position]) positions.push_back(position);
    }
    if (positions.empty()) continue;
    const auto placeOf = [&](int64_t position, int64_t i) {
      return item * length * width + (layout.channelsFirst ? i * length + position : position * width + i);
    };
    for (const Pooling pooling : layout.poolings)
      appendPooled(vectors[item], pooling, positions, width, output.floats(), placeOf);
  }
  return vectors;
}

}  // namespace quantscope
