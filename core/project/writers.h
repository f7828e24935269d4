#pragma once

#include "core/project/derived_samples.h"

// Which of a folder's models work together, by the names that optimum gives them. These throw InputError.
namespace quantscope {

// An encoder, and the decoders that write from its output.
struct Writers {
  std::vector<SharedModel> all() const;

  SharedModel encoder;
  SharedModel starter;  // which needs no cache
  SharedModel
      stepper;  // which goes on from the starter's cache; null if that one does so itself, or none can
};

// Those that the model belongs to, if any. An encoder's decoder is the merged one where there is a choice.
std::optional<Writers> writersOf(const SharedModel& model, const Progress& progress = {});

// The model that users' files go into: a decoder's encoder if one lies beside it, and otherwise itself.
SharedModel entranceOf(const SharedModel& model, const Progress& progress = {});

// The decoder that makes the first cache for this one, which may be itself.
SharedModel starterOf(const SharedModel& decoder, const Progress& progress = {});

}  // namespace quantscope
