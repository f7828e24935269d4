#pragma once

#include "core/project/writers.h"
#include "core/run/drivers/greedy.h"

namespace quantscope {

struct Sequence {
  Feed context;  // what the encoder gave, under the names of the decoder's inputs
  std::vector<int64_t> tokens;
};

size_t statesAmong(const Model& encoder);  // the output that a decoder reads

// What an encoder and its decoders write greedily from each of the encoder's samples. Safe from any thread.
class Sequences {
 public:
  using ForwardOf = std::function<Forward(const SharedModel& writer)>;

  // `mostTokens` may be 0 for the model's own limit. Throws InputError.
  Sequences(SharedSamples samples, Writers writers, int64_t mostTokens);

  // The float models', which are cached. These throw InputError.
  std::shared_ptr<const Sequence> at(int64_t index, const Progress& progress) const;
  void prepare(const Subset& subset, const Progress& progress) const;  // side by side

  // With other files or graphs in the writers' places. Throws Error.
  Sequence write(int64_t index, const ForwardOf& forwardOf, const Progress& progress) const;

  std::span<const int64_t> afterPrompt(std::span<const int64_t> tokens) const {
    return search_.afterPrompt(tokens);
  }

  const SharedSamples& samples() const { return samples_; }
  const Writers& writers() const { return writers_; }
  int64_t mostTokens() const { return mostTokens_; }
  std::vector<std::filesystem::path> files() const;  // all but the samples' that they follow from
  Fingerprint identity() const { return identity_; }

 private:
  SharedSamples samples_;
  Writers writers_;
  int64_t mostTokens_;
  GreedySearch search_;
  Fingerprint identity_;
};

}  // namespace quantscope
