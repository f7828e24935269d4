#include "core/run/drivers/decoding.h"

#include <fmt/format.h>

#include "core/data/input_roles.h"
#include "core/data/source.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

// "past_key_values.0.key" is what came out as "present.0.key". Empty for what is no cache.
std::string cacheKeyOf(std::string_view name) {
  for (const std::string_view start : {"past_key_values", "present_key_values", "present", "past"}) {
    if (name.starts_with(start)) return "cache" + std::string(name.substr(start.size()));
  }
  return {};
}

}  // namespace

bool readsEncoder(const Model& model) {
  return std::ranges::any_of(model.inputs, [](const Port& input) {
    return input.name == kEncoderStates || (roleOf(input) == Role::Cache && isOfEncoder(input));
  });
}

bool hasBothBranches(const Model& model) {
  return findRole(model.inputs, Role::BranchFlag) != nullptr;
}

bool needsCache(const Model& model) {
  return findRole(model.inputs, Role::Cache) && !hasBothBranches(model) &&
         (readsEncoder(model) || mentions(model.path.filename().string(), "with_past"));
}

Port tokenInputOf(const Model& decoder) {
  std::vector<Port> data = dataInputs(decoder.inputs);
  std::erase_if(data, [](const Port& input) { return input.name == kEncoderStates; });
  if (data.size() == 1 && !isFloat(data.front().type)) return data.front();
  throw InputError(
      fmt::format("{} takes more than tokens and an encoder's output. Keep the feeds of your own program "
                  "with `quantscope record`.",
                  decoder.path.filename().string()));
}

Feed Decoding::feedFor(const Model& decoder, std::span<const int64_t> tokens) const {
  const Port ids = tokenInputOf(decoder);
  Feed feed{{ids.name, convert(Tensor::of(ElementType::Int64, {1, std::ssize(tokens)},
                                          std::vector(tokens.begin(), tokens.end())),
                               ids.type)}};
  for (const Port& input : decoder.inputs) {
    if (const auto given = context_.find(input.name); given != context_.end())
      feed[input.name] = convert(given->second, input.type);
    if (cache_.empty() || (roleOf(input) != Role::Cache && roleOf(input) != Role::State)) continue;
    const auto cached = cache_.find(cacheKeyOf(input.name));
    if (cached == cache_.end())
      throw InputError(fmt::format("The decoder has no output that fills its cache \"{}\".", input.name));
    feed[input.name] = convert(cached->second, input.type);
  }
  fillInputs(feed, decoder.inputs);
  return feed;
}

std::vector<float> Decoding::advance(const Model& decoder, const Forward& forward,
                                     std::span<const int64_t> tokens, const Progress& progress) {
  const Tensors outputs = forward(feedFor(decoder, tokens), 0, progress);
  size_t logits = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& output = decoder.outputs[i];
    if (output.name == "logits") logits = i;
    const std::string key = cacheKeyOf(output.name);
    // A step with a cache leaves the encoder's part of it empty.
    if (!key.empty() && !(isOfEncoder(output) && cache_.contains(key))) cache_[key] = outputs[i];
  }
  if (outputs[logits].size() == 0 || outputs[logits].shape().empty())
    throw InputError(fmt::format("{} gives no scores for the next token.", decoder.path.filename().string()));
  const Tensor scores = toFloat32(outputs[logits]);
  const std::span<const float> last = scores.floats().last(scores.shape().back());
  return {last.begin(), last.end()};
}

}  // namespace quantscope
