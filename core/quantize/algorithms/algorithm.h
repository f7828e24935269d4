#pragma once

#include <array>
#include <vector>

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

struct Equalization {
  std::vector<float> factors;  // at most 1; none where too little is gained
  Interval span;               // of the divided values, with room to spare
};

// What an algorithm may draw on.
struct AlgorithmContext {
  const Preparer& preparer;
  const Calibrator& calibrator;
  Guidance guidance;
  const WeightEncoder& encoder;
  Cache<Equalization>& equalizations;
  const Progress& progress;
  Fit fit = Fit::Sequential;
  const Encoding* earlier = nullptr;  // for a draft, which keeps its codes where it can
};

// Each is one step from placed schemes to numbers, and is safe from any thread.
void equalizeChannels(Encoding& encoding, const AlgorithmContext& context);
void roundToNearest(Encoding& encoding, const AlgorithmContext& context);
void correctBiases(Encoding& encoding, const AlgorithmContext& context);
void roundWithGptq(Encoding& encoding, const AlgorithmContext& context);

inline constexpr std::array kAlgorithms{equalizeChannels, roundToNearest, correctBiases,
                                        roundWithGptq};  // in order

}  // namespace quantscope
