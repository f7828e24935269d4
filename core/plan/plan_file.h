#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/plan/plan.h"

namespace quantscope {

inline constexpr int kPlanVersion = 3;

// Readable JSON. Paths to samples are written relative to `folder` where they lie below it.
std::string planToJson(const Plan& plan, const std::filesystem::path& folder = {});

// Takes a byte-order mark, CRLF, any letter case, comments and trailing commas. Throws InputError that
// names an unknown key, a wrong value or a newer version with its place.
Plan planFromJson(std::string_view text, const std::filesystem::path& folder = {});

}  // namespace quantscope
