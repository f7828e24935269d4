#pragma once

#include <vector>

#include "core/backend/cost_model.h"
#include "core/plan/scheme.h"

namespace quantscope {

// What a layer really gets, as far as its error, its bytes and its time follow from that.
struct Setting {
  Scheme scheme;
  Kernel kernel = Kernel::Float;
  bool widened = false;  // as in LayerEncoding

  bool roundsInputInBlocks() const {
    return kernel == Kernel::Packed2 || kernel == Kernel::Packed4 || kernel == Kernel::Packed8;
  }
};

using Settings = std::vector<Setting>;  // by Model::layers

}  // namespace quantscope
