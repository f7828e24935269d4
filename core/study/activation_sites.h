#pragma once

#include "core/calibrate/gain_meter.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// One place where an activation is rounded.
struct ActivationSite {
  enum class Kind {
    Pair,     // on a calibrated grid
    Dynamic,  // on one scale that follows each sample
    Blocks,   // on such a scale for each block of a row
  };

  Kind kind = Kind::Pair;
  std::vector<size_t> layers;  // it is rounded for as long as one of these has such activations
  int bits = 8;
  double loss = 0;
};

// Each Q/DQ pair of the encoding, and both other kinds for each matrix product, with what each does to its
// activation.
std::pair<std::vector<ActivationSite>, std::vector<Perturbation>> findActivationSites(
    const Encoding& encoding);

}  // namespace quantscope
