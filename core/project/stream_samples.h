#pragma once

#include "core/project/derived_samples.h"

namespace quantscope {

// Whether an output could go back into an input, by their declarations alone.
bool mayHaveState(const Model& model);

// The samples as steps of streams, or as they are if the model has no state. The float model runs along them.
// - Where the samples hold the states, a step goes on from the one before it if its states are that one's
//   outputs. This also finds states that no name gives away.
// - Where they leave them out, each file is a stream that starts from zeros. Files of one step each, other
//   than recordings, are one stream for each folder.
SharedSamples streamSamples(const SharedSamples& steps, const SharedModel& model, DataKind kind,
                            const Progress& progress);

}  // namespace quantscope
