#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace quantscope {

// Valid UTF-8 with control and text-direction characters spelled out, so that a name from a model
// cannot steer a terminal or break a line.
std::string printable(std::string_view text);

// `*` matches any run of characters and `?` any one; everything else matches itself.
bool matchesGlob(std::string_view glob, std::string_view text);

std::string lowercase(std::string_view text);  // ASCII only
std::string_view trimmed(std::string_view text);

// "1 layer", "3 layers".
std::string counted(int64_t count, std::string_view noun);

// "a, b, c and 4 more".
std::string listed(std::span<const std::string> names, size_t most = 3);

}  // namespace quantscope
