#pragma once

#include <variant>

#include "core/study/diagnose/answers.h"

namespace quantscope {

// A prompt, a sentence or a pair of them; a file of one picture or recording; or an evaluation sample.
using TryInput = std::variant<std::vector<std::string>, std::filesystem::path, int64_t>;

// Both models' answers to it. A language model goes on from the prompt, and an encoder and its decoder write
// together, with the one that is not the workspace's in float. All writing is greedy, and `onPartial` gets it
// as it grows. Throws InputError if the input does not suit the model.
Answers tryOut(const Workspace& workspace, const Subject& subject, const TryInput& input,
               const Progress& progress = {}, const std::function<void(const Answers&)>& onPartial = {});

// Throws what tryOut() would for the input, and quantizes nothing.
void checkTryInput(const Workspace& workspace, const Plan& plan, const TryInput& input,
                   const Progress& progress);

std::string describeDifference(const Answers& answers);  // in one sentence

}  // namespace quantscope
