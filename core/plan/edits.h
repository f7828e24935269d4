#pragma once

#include <functional>

#include "core/plan/plan.h"
#include "core/plan/target.h"

namespace quantscope {

// The changes to a plan that the window, the command line and advice all make.

using SchemeChange = std::function<void(Scheme&)>;

// A layer that goes to float gives up its quantized activations; one that returns gets the defaults'.
void changeFormat(Scheme& scheme, Format format, const Scheme& defaults);
void changeScaleGroup(Scheme& scheme, const std::string& group, const Scheme& defaults);  // empty for none

// Leaves no entry that says what the defaults say.
void assignScheme(Plan& plan, const Layer& layer, const Scheme& scheme);
void editScheme(Plan& plan, const Layer& layer, const SchemeChange& change);
void pin(Plan& plan, const Layer& layer, bool pinned);

// A layer's own settings stay where they differ from the former defaults, and otherwise follow. Pinned and
// float layers stay whole.
Plan withDefaults(Plan plan, const Scheme& defaults);
Plan withTarget(Plan plan, const Target& target);

// Safeguards hold only for the defaults, the samples and the task that they were allotted for.
Plan withoutStaleSafeguards(Plan changed, const Plan& before);
Plan withData(Plan plan, const DataSettings& data);

// With the defaults and each listed layer's scheme passed through `change`.
Plan withEachScheme(Plan plan, const SchemeChange& change);
Plan onlyDefaults(Plan plan);  // with no goal, and no entry, pin or safeguard for any layer

// With every layer left float, but for the same target.
Plan floatPlan(const Plan& plan);

// Keeps the plan as it is now under a name, in place of an earlier one of that name.
void keepAs(Plan& plan, const std::string& name);
// The kept plan, with this one's samples, judging, goal and kept plans. Throws InputError if there is none of
// that name.
Plan recallKept(const Plan& plan, std::string_view name);

std::string unusedScaleGroup(const Plan& plan);

}  // namespace quantscope
