#include "core/precision/island.h"

#include <array>

namespace quantscope {

std::string nameOf(Float32Cause cause) {
  return std::array{"chosen",     "overflow",  "constant",  "error",
                    "precaution", "unbounded", "no-kernel", "fewer-casts"}
      .at(static_cast<size_t>(cause));
}

const Island::Node& Island::leader() const {
  return *std::ranges::min_element(nodes, {}, [](const Node& node) { return node.reason.cause; });
}

}  // namespace quantscope
