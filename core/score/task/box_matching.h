#pragma once

#include <bitset>

#include "core/score/task/boxes.h"

// Average precision as COCO defines it (pycocotools, for boxes of any size).
namespace quantscope {

inline constexpr size_t kOverlapLevels = 10;  // an IoU of 0.5, 0.55 and so on to 0.95

// How one detection fares at each level.
struct BoxMatch {
  float score = 0;
  int64_t label = 0;
  std::bitset<kOverlapLevels> hits;
  std::bitset<kOverlapLevels> ignored;  // it lies in a crowd
};

// One for each of `found`, which has the surest first. Each takes the closest free truth of its class.
std::vector<BoxMatch> matchBoxes(std::span<const Detection> truths, std::span<const Detection> found);

// For each hit in turn, the best precision at its recall or beyond. `matches` has the surest first.
std::vector<double> precisionsAtHits(std::span<const BoxMatch> matches, size_t level);

}  // namespace quantscope
