#include "core/project/sequences.h"

#include <fmt/format.h>

#include "core/base/cache.h"
#include "core/base/descriptor.h"
#include "core/base/parallel.h"
#include "core/data/input_roles.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

Feed contextFrom(const Model& encoder, const Forward& forward, const Feed& feed, const Progress& progress) {
  const Tensor states = forward(feed, 0, progress)[statesAmong(encoder)];
  if (states.shape().size() != 3 || states.shape().front() != 1) {
    throw InputError(fmt::format("{} gives {}, and a decoder is fed one sequence of states at a time.",
                                 encoder.path.filename().string(), formatShape(states.shape())));
  }
  const Shape positions{1, states.shape()[1]};
  const Port* mask = findRole(encoder.inputs, Role::Mask);
  return {{std::string(kEncoderStates), states},
          {"encoder_attention_mask",
           mask && feed.at(mask->name).shape() == positions
               ? feed.at(mask->name)
               : Tensor::of(ElementType::Int64, positions, std::vector<int64_t>(positions[1], 1))}};
}

}  // namespace

size_t statesAmong(const Model& encoder) {
  const auto named = std::ranges::find(encoder.outputs, "last_hidden_state", &Port::name);
  return named == encoder.outputs.end() ? 0 : named - encoder.outputs.begin();
}

Sequences::Sequences(SharedSamples samples, Writers writers, int64_t mostTokens)
    : samples_(std::move(samples)),
      writers_(std::move(writers)),
      mostTokens_(mostTokens),
      search_(*writers_.starter, writers_.stepper.get(), mostTokens),
      identity_(fingerprint(samples_->feedIdentity, mostTokens)) {
  for (const std::filesystem::path& file : files()) identity_ = mix(identity_, versionOf(file));
}

std::vector<std::filesystem::path> Sequences::files() const {
  std::vector all{companionFile(writers_.starter->path, "config.json"),
                  companionFile(writers_.starter->path, "generation_config.json")};
  std::ranges::transform(writers_.all(), std::back_inserter(all), &Model::path);
  return all;
}

Sequence Sequences::write(int64_t index, const ForwardOf& forwardOf, const Progress& progress) const {
  const auto& [encoder, starter, stepper] = writers_;
  Sequence sequence{contextFrom(*encoder, forwardOf(encoder), samples_->read(index), progress)};
  sequence.tokens = search_.generate(forwardOf(starter), stepper ? forwardOf(stepper) : Forward(),
                                     sequence.context, progress);
  return sequence;
}

std::shared_ptr<const Sequence> Sequences::at(int64_t index, const Progress& progress) const {
  static Cache<Sequence> cache(Priority::High);
  int64_t bytes = 0;
  const auto make = [&] {
    try {
      Sequence sequence = write(index, forwardThrough, progress);
      bytes = spillIfPossible({&sequence.context.at(std::string(kEncoderStates)), 1});
      return sequence;
    } catch (const FileError&) {
      throw;
    } catch (const Error& error) {
      throw InputError(
          fmt::format("The float model cannot generate from {}. {}", samples_->nameOf(index), error.what()));
    }
  };
  return cache.get(mix(identity_, index), make, [&](const Sequence&) { return bytes; });
}

void Sequences::prepare(const Subset& subset, const Progress& progress) const {
  Stage stage(progress, "Generating with the float models", subset.count());
  parallelFor(subset.count(), [&](int64_t place) {
    at(subset.picks[place], progress);
    stage.advance();
  });
}

}  // namespace quantscope
