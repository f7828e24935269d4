#pragma once

#include "core/project/derived_samples.h"

// Samples for decoders. A sequence is fed whole with no cache, or as one step with the cache that the float
// model made of the tokens before it, or both ways if the decoder has a branch for each. `starter` is a
// decoder that can start without a cache, and may be `decoder` itself. These throw InputError.
namespace quantscope {

// The sequences are what the float models generate greedily from the encoder's samples.
SharedSamples generatedSamples(const SharedSamples& encoderSamples, const SharedModel& encoder,
                               const SharedModel& starter, const SharedModel& decoder, int64_t mostTokens,
                               const Progress& progress);

// The sequences are the starter's own samples.
SharedSamples steppedSamples(const SharedSamples& passages, const SharedModel& starter,
                             const SharedModel& decoder);

}  // namespace quantscope
