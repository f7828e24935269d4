#include "core/project/decoder_samples.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "core/base/cache.h"
#include "core/base/descriptor.h"
#include "core/base/parallel.h"
#include "core/data/input_roles.h"
#include "core/data/source.h"
#include "core/formats/convert.h"
#include "core/model/model_folder.h"
#include "core/run/drivers/greedy.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

struct Sequence {
  Feed context;
  std::vector<int64_t> tokens;
};

class DecoderSamples : public Samples {
 public:
  using Sequences = std::function<Sequence(int64_t index)>;

  // `madeOf` holds all files but the source's that the sequences follow from.
  DecoderSamples(SharedSamples source, Sequences sequences, SharedModel starter, SharedModel decoder,
                 const std::vector<std::filesystem::path>& madeOf)
      : source_(std::move(source)),
        sequences_(std::move(sequences)),
        starter_(std::move(starter)),
        decoder_(std::move(decoder)),
        ways_(hasBothBranches(*decoder_) ? 2 : 1) {
    origin = source_->origin;
    preprocessing = source_->preprocessing;
    notes = source_->notes;
    files = source_->files;
    identity = mix(source_->feedIdentity, versionOf(decoder_->path));
    for (const std::filesystem::path& file : madeOf) {
      identity = mix(identity, versionOf(file));
      std::error_code missing;
      if (!file.empty()) files.push_back(std::filesystem::weakly_canonical(file, missing));
    }
    feedIdentity = identity;
  }

  int64_t count() const override { return ways_ * source_->count(); }

  Feed read(int64_t index) const override {
    const Sequence sequence = sequences_(index / ways_);
    const std::span tokens(sequence.tokens);
    Decoding decoding(sequence.context);
    if (!isStep(index)) return decoding.feedFor(*decoder_, tokens);
    // The steps' places spread evenly over the sequences' length.
    const int64_t number = index / ways_ + 1;
    const double share = std::fmod(static_cast<double>(number) * std::numbers::phi, 1);
    const size_t cached = 1 + static_cast<size_t>(share * static_cast<double>(tokens.size() - 1));
    decoding.advance(*starter_, forwardThrough(starter_), tokens.first(cached));
    return decoding.feedFor(*decoder_, tokens.subspan(std::min(cached, tokens.size() - 1), 1));
  }

  std::string nameOf(int64_t index) const override {
    return source_->nameOf(index / ways_) + (isStep(index) ? ", with a cache" : "");
  }

  Thumbnail thumbnail(int64_t index) const override { return source_->thumbnail(index / ways_); }
  bool isHeldOut(int64_t index) const override { return source_->isHeldOut(index / ways_); }
  const Samples& source() const override { return source_->source(); }

 private:
  // In the order of Thue and Morse, so that every second or fourth sample still reaches both branches.
  bool isStep(int64_t index) const {
    return ways_ == 2 ? std::popcount(static_cast<uint64_t>(index)) % 2 == 1 : needsCache(*decoder_);
  }

  SharedSamples source_;
  Sequences sequences_;
  SharedModel starter_;
  SharedModel decoder_;
  int64_t ways_;
};

struct Generated {
  std::vector<Sequence> sequences;
  int64_t bytes = 0;  // that they count for
};

Feed contextFrom(const Model& encoder, const Forward& forward, const Feed& feed, const Progress& progress) {
  const auto named = std::ranges::find(encoder.outputs, "last_hidden_state", &Port::name);
  const Tensor states =
      forward(feed, 0, progress)[named == encoder.outputs.end() ? 0 : named - encoder.outputs.begin()];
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

Generated generate(const Samples& samples, const SharedModel& encoder, const SharedModel& starter,
                   int64_t mostTokens, const Progress& progress) {
  const GreedySearch search(*starter, mostTokens);
  Generated generated;
  Stage stage(progress, "Generating the decoder's samples", samples.count());
  const auto produce = [&](int64_t index) {
    const Feed feed = samples.read(index);
    try {
      Sequence sequence{contextFrom(*encoder, forwardThrough(encoder), feed, progress)};
      sequence.tokens = search.generate(forwardThrough(starter), sequence.context, progress);
      return sequence;
    } catch (const Error& error) {
      throw InputError(
          fmt::format("The float model cannot generate from {}. {}", samples.nameOf(index), error.what()));
    }
  };
  mapInOrder(0, samples.count(), 1, produce, [&](int64_t, Sequence sequence) {
    generated.bytes += spillIfPossible({&sequence.context.at(std::string(kEncoderStates)), 1});
    generated.sequences.push_back(std::move(sequence));
    stage.advance();
  });
  return generated;
}

}  // namespace

SharedSamples generatedSamples(const SharedSamples& encoderSamples, const SharedModel& encoder,
                               const SharedModel& starter, const SharedModel& decoder, int64_t mostTokens,
                               const Progress& progress) {
  static Cache<Generated> cache(Priority::High, 4);
  const std::vector madeOf{encoder->path, starter->path, companionFile(starter->path, "config.json"),
                           companionFile(starter->path, "generation_config.json")};
  Fingerprint key = fingerprint(encoderSamples->feedIdentity, mostTokens);
  for (const std::filesystem::path& file : madeOf) key = mix(key, versionOf(file));
  const auto generated = cache.get(
      key, [&] { return generate(*encoderSamples, encoder, starter, mostTokens, progress); },
      std::mem_fn(&Generated::bytes));
  auto samples = std::make_shared<DecoderSamples>(
      encoderSamples, [generated](int64_t index) { return generated->sequences.at(index); }, starter, decoder,
      madeOf);
  samples->preprocessing +=
      fmt::format("{}{} and the float decoder's greedy tokens",
                  samples->preprocessing.empty() ? "" : "; then ", encoder->path.filename().string());
  return samples;
}

SharedSamples steppedSamples(const SharedSamples& passages, const SharedModel& starter,
                             const SharedModel& decoder) {
  const auto sequenceAt = [passages, ids = tokenInputOf(*starter).name](int64_t index) {
    const Tensor tokens = convert(passages->read(index).at(ids), ElementType::Int64);
    return Sequence{{}, {tokens.values<int64_t>().begin(), tokens.values<int64_t>().end()}};
  };
  return std::make_shared<DecoderSamples>(passages, sequenceAt, starter, decoder, std::vector{starter->path});
}

}  // namespace quantscope
