#include "core/project/decoder_samples.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "core/base/descriptor.h"
#include "core/data/source.h"
#include "core/formats/convert.h"
#include "core/run/drivers/decoding.h"

namespace quantscope {
namespace {

constexpr size_t kUsualFedTokens = 64;  // a long spoken sentence

class DecoderSamples : public Samples {
 public:
  using SequenceAt = std::function<Sequence(int64_t index)>;

  // `madeOf` holds all files but the source's that the sequences follow from.
  DecoderSamples(SharedSamples source, SequenceAt sequences, SharedModel starter, SharedModel decoder,
                 const std::vector<std::filesystem::path>& madeOf, bool areWhole = false)
      : source_(std::move(source)),
        sequences_(std::move(sequences)),
        starter_(std::move(starter)),
        decoder_(std::move(decoder)),
        ways_(hasBothBranches(*decoder_) && !areWhole ? 2 : 1) {
    origin = source_->origin;
    preprocessing = source_->preprocessing;
    notes = source_->notes;
    files = source_->files;
    identity = fingerprint(source_->feedIdentity, versionOf(decoder_->path), ways_);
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
  SequenceAt sequences_;
  SharedModel starter_;
  SharedModel decoder_;
  int64_t ways_;
};

}  // namespace

SharedSamples generatedSamples(const Sequences& sequences, const SharedModel& decoder, bool areWhole) {
  const auto fedAt = [sequences](int64_t index) {
    Sequence sequence = *sequences.at(index, {});
    if (sequences.mostTokens() == 0)
      sequence.tokens.resize(std::min(sequence.tokens.size(), kUsualFedTokens));
    return sequence;
  };
  const Writers& writers = sequences.writers();
  auto samples = std::make_shared<DecoderSamples>(sequences.samples(), fedAt, writers.starter, decoder,
                                                  sequences.files(), areWhole);
  samples->preprocessing += fmt::format("; then {} and the float decoder's greedy tokens",
                                        writers.encoder->path.filename().string());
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
