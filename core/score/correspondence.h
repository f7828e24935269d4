#pragma once

#include "core/data/samples.h"
#include "core/run/observer.h"

namespace quantscope {

// Lets a changed model be fed and read as if it were the original. Both must outlive it.
class Correspondence {
 public:
  // Throws InputError if their inputs or outputs cannot be paired.
  Correspondence(const Model& original, const Model& changed);

  Feed feedFor(const Feed& feed) const;
  std::unique_ptr<Samples> samplesFor(const Samples& samples) const;  // both must outlive the result
  // From an execution of the changed model, one that takes and gives what the original does.
  Execution adapt(Execution changed) const;

 private:
  const Model& original_;
  const Model& changed_;
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;  // the scores behind choices too
};

}  // namespace quantscope
