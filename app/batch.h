#pragma once

#include "app/json_output.h"

// The outcomes of several models, in one answer.
namespace quantscope::cli {

// Prints the text under the model's name, or keeps the JSON for showBatch().
BatchEntry showAmongOthers(const Outcome& outcome, const Arguments& arguments,
                           Detail detail = Detail::Tables);

// Returns the worst status.
Status showBatch(std::span<const BatchEntry> entries, const Arguments& arguments);

}  // namespace quantscope::cli
