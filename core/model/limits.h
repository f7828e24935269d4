#pragma once

#include <cstdint>

// What readModel() accepts. docs/models.md lists the same figures.
namespace quantscope::limits {

inline constexpr int kGraphDepth = 30;  // protobuf's own parser stops just above this
inline constexpr int kCallDepth = 64;
inline constexpr int kRank = 32;
inline constexpr int64_t kElements = int64_t{1} << 40;        // in one tensor
inline constexpr int64_t kSparseElements = int64_t{1} << 29;  // in one sparse tensor, once it is dense
inline constexpr int64_t kNodes = 1'000'000;                  // with functions inlined
inline constexpr int64_t kEntries = 20'000'000;               // names, attributes, dimensions and the like
inline constexpr int64_t kStructureBytes = 2'000'000'000;     // all that does not stay on disk

}  // namespace quantscope::limits
