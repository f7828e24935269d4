#pragma once

#include "core/advise/review.h"
#include "core/study/workspace.h"

namespace quantscope {

class ErrorBudget;

// By Model::layers; none for a layer that the search does not choose for.
using Suggestions = std::vector<std::optional<Suggestion>>;

// The least error in the bytes of the plan's defaults, as `tune` would allot them; beside quantized
// activations, the defaults with their safeguards. Edits to single layers play no part, so following a
// suggestion changes none. Empty without real samples that the model runs on. `budget` may be one at hand.
Suggestions allotSuggestions(const Workspace& workspace, const Plan& plan, const Progress& progress,
                             std::shared_ptr<const ErrorBudget> budget = {});

// What one layer should get under this plan: a whole scheme, against which advice has nothing. It is the
// allotted one, or else what the weights' statistics speak for. Reads nothing.
Suggestion suggestScheme(const Layer& layer, const LayerReview& review, const Plan& plan,
                         const std::optional<Suggestion>& allotted = {});

// The suggestion's weight settings in words.
std::string describe(const Suggestion& suggestion);

}  // namespace quantscope
