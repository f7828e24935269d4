#pragma once

#include <set>

#include "core/calibrate/gain_meter.h"

// A packed kernel is quick only if it rounds its input to int8, block by block. That wipes out the small
// values of an input of wide range.
namespace quantscope {

// That rounding, for the gradients to price.
Perturbation inputRounding(const Product& product);

// A normalization bounds that range. Of the layers without one before them, these are as many as together
// come to no harm on real samples.
std::set<size_t> layersThatBearRounding(const GainMeter& meter, const Preparer& preparer,
                                        const Samples& samples, const Judging& judging,
                                        const Progress& progress);

}  // namespace quantscope
