#include "core/run/drivers/decoding.h"

#include <fmt/format.h>

#include <utility>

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

// What has no axis of positions stays the last step's.
Tensor withNextPosition(const Tensor& earlier, const Tensor& next) {
  Shape shape = earlier.shape();
  if (shape.size() < 2 || shape[0] != 1 || !isConvertible(next.type())) return next;
  const int64_t positions = std::exchange(shape[1], 1);
  if (shape != next.shape()) return next;
  shape[1] = positions + 1;
  Tensor joined(next.type(), shape);
  std::ranges::copy(next.bytes(), std::ranges::copy(earlier.bytes(), joined.fill<char>().begin()).out);
  return joined;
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

Tensors Decoding::advance(const Model& decoder, const Forward& forward, std::span<const int64_t> tokens,
                          const Progress& progress) {
  Tensors outputs = forward(feedFor(decoder, tokens), 0, progress);
  for (size_t i = 0; i < decoder.outputs.size(); ++i) {
    const Port& output = decoder.outputs[i];
    const std::string key = cacheKeyOf(output.name);
    // A step with a cache leaves the encoder's part of it empty.
    if (!key.empty() && !(isOfEncoder(output) && cache_.contains(key))) cache_[key] = outputs[i];
  }
  return outputs;
}

std::vector<float> nextScoresIn(const Tensors& outputs, const Model& decoder) {
  const auto named = std::ranges::find(decoder.outputs, "logits", &Port::name);
  const Tensor& logits = outputs[named == decoder.outputs.end() ? 0 : named - decoder.outputs.begin()];
  if (logits.size() == 0 || logits.shape().empty())
    throw InputError(fmt::format("{} gives no scores for the next token.", decoder.path.filename().string()));
  const Tensor scores = toFloat32(logits);
  const std::span<const float> last = scores.floats().last(scores.shape().back());
  return {last.begin(), last.end()};
}

Forward throughCache(const Model& model, Forward forward, int64_t prompt) {
  return
      [&model, forward = std::move(forward), prompt](const Feed& passage, int64_t, const Progress& progress) {
        const Tensor ids = convert(passage.at(tokenInputOf(model).name), ElementType::Int64);
        const std::span<const int64_t> tokens = ids.values<int64_t>();
        Decoding decoding({});
        Tensors all = decoding.advance(model, forward, tokens.first(prompt), progress);
        for (size_t at = prompt; at < tokens.size(); ++at) {
          const Tensors step = decoding.advance(model, forward, tokens.subspan(at, 1), progress);
          for (size_t i = 0; i < all.size(); ++i) {
            const bool isCache = i < model.outputs.size() && !cacheKeyOf(model.outputs[i].name).empty();
            all[i] = isCache ? step[i] : withNextPosition(all[i], step[i]);
          }
        }
        return all;
      };
}

}  // namespace quantscope
