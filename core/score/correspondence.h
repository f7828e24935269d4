#pragma once

#include "core/data/samples.h"

namespace quantscope {

// Lets a changed model be fed and read as if it were the original. Both must outlive it.
class Correspondence {
 public:
  // Throws InputError if their inputs or outputs cannot be paired.
  Correspondence(const Model& original, const Model& changed);

  Feed feedFor(const Feed& feed) const;
  std::vector<Tensor> inOriginalOrder(const std::vector<Tensor>& outputs) const;
  std::shared_ptr<const Samples> samplesFor(
      std::shared_ptr<const Samples> samples) const;  // it must outlive them

 private:
  const Model& original_;
  const Model& changed_;
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;  // the scores behind choices too
};

}  // namespace quantscope
