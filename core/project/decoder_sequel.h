#pragma once

#include "core/project/sequences.h"

namespace quantscope {

// The float decoder as its encoder's sequel. It is fed the float models' tokens whole, so that one changed
// token does not change all that follow. Throws InputError if it cannot generate from the first sample.
std::shared_ptr<const Sequel> decoderSequel(const Sequences& sequences, const Progress& progress);

}  // namespace quantscope
