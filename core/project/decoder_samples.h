#pragma once

#include "core/project/sequences.h"

// Samples for decoders. A sequence is fed whole with no cache, or as one step with the cache that the float
// model made of the tokens before it, or both ways if the decoder has a branch for each. `starter` is a
// decoder that can start without a cache, and may be `decoder` itself. These throw InputError.
namespace quantscope {

// The sequences are what the float models write from the encoder's samples. Where they `areWhole`, a decoder
// with both branches gets no steps, and so one sample for each.
SharedSamples generatedSamples(const Sequences& sequences, const SharedModel& decoder, bool areWhole = false);

// The sequences are the starter's own samples.
SharedSamples steppedSamples(const SharedSamples& passages, const SharedModel& starter,
                             const SharedModel& decoder);

}  // namespace quantscope
