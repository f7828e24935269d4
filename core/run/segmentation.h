#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/model/slicer.h"
#include "core/run/cuts.h"

namespace quantscope {

struct Segment {
  Slice slice;  // its outputs are those that cross, and then the other taps
  std::set<std::string> taps;
  std::set<std::string> crossing;    // needed after it
  std::vector<std::string> defined;  // its initializers and its nodes' first outputs, nested ones too
  Fingerprint content = 0;           // of what it computes; taps play no part
  Fingerprint crossingIdentity = 0;
  Fingerprint tapsIdentity = 0;
};

// A network's main graph, cut into a chain of segments. `taps` are values that they must yield as well.
struct Segmentation {
  Segmentation(std::shared_ptr<const Network> whole, const Cuts& cuts,
               const std::vector<std::string>& taps = {});

  std::shared_ptr<const Network> network;
  Slicer slicer;
  std::vector<Segment> segments;
  std::vector<std::string> inputTaps;
};

}  // namespace quantscope
