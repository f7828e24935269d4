#include "core/data/input_roles.h"

#include <algorithm>

#include "core/base/parse.h"
#include "core/base/text.h"
#include "core/data/byte_source.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

bool matchesAny(const std::string& name, std::string_view globs) {
  return std::ranges::any_of(split(globs, " "),
                             [&](std::string_view glob) { return matchesGlob(glob, name); });
}

// The axis of a cache that counts tokens: the last open one, unless that is the batch.
std::optional<size_t> tokenAxisOf(const Port& cache) {
  if (!cache.shape || cache.shape->size() < 3) return std::nullopt;
  for (size_t axis = cache.shape->size() - 1; axis > 0; --axis) {
    const bool isBatch = axis < cache.dimensionNames.size() && mentions(cache.dimensionNames[axis], "batch");
    if ((*cache.shape)[axis] < 0 && !isBatch) return axis;
  }
  return std::nullopt;
}

// "decoder_attention_mask" goes with "decoder_input_ids", and "pixel_mask" with "pixel_values".
const Tensor& dataBehind(const Port& input, const Feed& feed, const std::vector<Port>& data) {
  const auto kinship = [&](const Port& other) {
    const auto agrees = [&](const char* word) {
      return mentions(input.name, word) == mentions(other.name, word);
    };
    return std::tuple(agrees("encoder"), agrees("pixel"), agrees("decoder"),
                      feed.at(other.name).shape().size() > 1, !isFloat(other.type));
  };
  return feed.at(std::ranges::max_element(data, {}, kinship)->name);
}

int64_t cachedTokens(const Feed& feed, const std::vector<Port>& inputs) {
  for (const Port& input : inputs) {
    if (roleOf(input) == Role::Cache && !isOfEncoder(input) && feed.contains(input.name))
      return feed.at(input.name).shape().at(*tokenAxisOf(input));
  }
  return 0;
}

// What the input's open dimensions would be, for data of this shape.
Shape naturalShape(const Port& input, const Tensor& data, int64_t cached) {
  Shape given = data.shape();
  while (given.size() < 2) given.insert(given.begin(), 1);
  const int64_t batch = given.front();
  const Role role = roleOf(input);
  if (role == Role::BranchFlag || role == Role::KeptLogits) return {1};
  if (role == Role::State) return {batch};
  if (role == Role::Cache) {
    Shape shape(input.shape->size(), batch);
    shape[*tokenAxisOf(input)] = 0;
    return shape;
  }
  if (given.size() == 4) return {batch, given[2], given[3]};
  const int64_t length = given[1] + (role == Role::Mask && !mentions(input.name, "encoder") ? cached : 0);
  return input.shape && input.shape->size() == 1 ? Shape{length} : Shape{batch, length};
}

Shape shapeFor(const Port& input, const Shape& natural) {
  Shape shape = input.shape.value_or(natural);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // Beyond the batch, the axes are matched from the last.
    const int64_t match =
        axis == 0 ? 0 : std::ssize(natural) - std::ssize(shape) + static_cast<int64_t>(axis);
    if (shape[axis] < 0) shape[axis] = natural[std::max<int64_t>(match, 0)];
  }
  return shape;
}

Tensor filled(const Port& input, const Shape& shape, int64_t cached) {
  double bytes = sizeof(int64_t);
  for (const int64_t size : shape) bytes *= static_cast<double>(size);
  checkSampleFits(bytes);
  const Role role = roleOf(input);
  Tensor tensor(ElementType::Int64, shape);
  const std::span<int64_t> values = tensor.fill<int64_t>();
  std::ranges::fill(values, role == Role::Mask || (role == Role::BranchFlag && cached > 0) ? 1 : 0);
  if (role == Role::Positions && !shape.empty()) {
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = cached + i % shape.back();
  }
  return convert(tensor, input.type);
}

}  // namespace

Role roleOf(const Port& input) {
  if (!isConvertible(input.type)) return Role::Data;
  if (input.fedBy) return Role::State;
  const std::string name = lowercase(input.name.substr(0, input.name.find(':')));
  const size_t rank = input.shape ? input.shape->size() : 0;
  // A mask of more axes says which token sees which.
  if (matchesAny(name, "*attention_mask *input_mask") && rank <= 2) return Role::Mask;
  if (name == "pixel_mask") return Role::Mask;
  if (matchesAny(name, "*position_ids cache_position") && !isFloat(input.type)) return Role::Positions;
  if (matchesAny(name, "*token_type_ids *segment_ids *input_type_ids")) return Role::TypeIds;
  if (name == "use_cache_branch") return Role::BranchFlag;
  if (matchesAny(name, "num_logits_to_keep logits_to_keep") && rank <= 1) return Role::KeptLogits;
  if (matchesAny(name, "past*conv* past*recurrent* past*ssm*") && rank >= 3) return Role::State;
  // Not "past_values" or "past_observed_mask", which are a forecaster's data.
  if (matchesAny(name, "past past_? past_?? past.* past_key* past_value_* past_value.*") &&
      tokenAxisOf(input))
    return Role::Cache;
  return Role::Data;
}

const Port* findRole(const std::vector<Port>& inputs, Role role) {
  const auto found = std::ranges::find(inputs, role, roleOf);
  return found == inputs.end() ? nullptr : &*found;
}

std::vector<Port> dataInputs(const std::vector<Port>& inputs) {
  std::vector<Port> data;
  std::ranges::copy_if(inputs, std::back_inserter(data),
                       [](const Port& input) { return roleOf(input) == Role::Data; });
  return data.empty() ? inputs : data;
}

std::string describeInputs(const std::vector<Port>& inputs) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> phrases;
  std::ranges::transform(inputs, std::back_inserter(phrases),
                         [](const Port& input) { return "\"" + input.name + "\" as " + describe(input); });
  return listed(phrases, kMostShown);
}

void fillInputs(Feed& feed, const std::vector<Port>& inputs) {
  if (std::ranges::all_of(inputs, [&](const Port& input) { return feed.contains(input.name); })) return;
  const std::vector<Port> data = dataInputs(inputs);
  const int64_t cached = cachedTokens(feed, inputs);
  for (const Port& input : inputs) {
    if (feed.contains(input.name)) continue;
    const Shape natural = naturalShape(input, dataBehind(input, feed, data), cached);
    feed[input.name] = filled(input, shapeFor(input, natural), cached);
  }
}

bool isOfEncoder(const Port& input) {
  return mentions(input.name, "encoder cross");
}

bool isSampleRate(const Port& input) {
  return isNamed(input.name, "sr fs") || mentions(input.name, "sample_rate sampling_rate samplerate");
}

bool mentions(std::string_view name, std::string_view words) {
  const std::string lower = lowercase(name);
  return std::ranges::any_of(split(words, " "),
                             [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

bool isNamed(std::string_view name, std::string_view words) {
  return std::ranges::count(split(words, " "), lowercase(name)) > 0;
}

}  // namespace quantscope
