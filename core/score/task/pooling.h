#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/tensor/tensor.h"

namespace quantscope {

// How the positions of an output become one vector.
enum class Pooling { First, Max, Mean, MeanByRoot, WeightedMean, Last };

// Where a model gives an embedding.
struct EmbeddingLayout {
  size_t output = 0;
  std::vector<Pooling> poolings{Pooling::Mean};  // their vectors are joined
  bool channelsFirst = false;                    // as in a feature map
};

// As sentence-transformers records it beside the model, in its present form or the older. Empty without such
// a file. Throws InputError.
std::vector<Pooling> readPoolings(const std::filesystem::path& model);

std::string describe(const std::vector<Pooling>& poolings);  // "the mean over the positions"

// One item's embedding, as a linear function of the output's values.
struct PooledVector {
  struct Term {
    int64_t element;  // of the vector
    int64_t place;    // in the output
    float weight;
  };

  std::vector<float> values;
  std::vector<Term> terms;
};

// One for each item of a float32 output. `counts` says of each position of all items that it is no padding.
std::vector<PooledVector> poolEmbeddings(const EmbeddingLayout& layout, const Tensor& output,
                                         const std::vector<bool>& counts);

}  // namespace quantscope
