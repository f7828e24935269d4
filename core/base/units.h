#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Figures as people read them, the same in every locale.
namespace quantscope {

std::string formatBytes(int64_t bytes);       // "2.19 MB", in powers of 1000
std::string formatCount(int64_t count);       // "36.9 k"
std::string formatDecibels(double decibels);  // "18.0 dB", or "exact" for infinity
std::string formatPercent(double share);      // 0.891 gives "89.1%"
std::string formatNumber(double value);       // four significant digits

// Bytes, or a number with kB, MB, GB, KiB, MiB or GiB. Throws InputError.
int64_t parseBytes(std::string_view text);

}  // namespace quantscope
