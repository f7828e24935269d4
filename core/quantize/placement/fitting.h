#pragma once

#include <map>
#include <string>

#include "core/quantize/encoding.h"

// Brings what a plan asks for to what the target, the layer and the opset allow. A layer that cannot
// take its scheme gets the nearest one that it can, and a note that says why.
namespace quantscope {

// What a plan needs of the graph. The opset is enough for any form that its layers may get.
Preparation preparationFor(const Plan& plan, const Model& model);
bool calibrates(const Plan& plan, const Model& model);  // some layer's activations

// Fills in each layer's scheme, note, form and offIntegerPath. `notRun` says why there are no
// activations to calibrate on, if there are none.
void fitSchemes(Encoding& encoding, const Plan& plan, int opset, const std::string& notRun);

// The lowest that holds the nodes of these fitted schemes.
int opsetFor(const Encoding& encoding, const Plan& plan);

void addNote(LayerEncoding& layer, const std::string& note);
void keepActivationsFloat(LayerEncoding& layer, const std::string& note);

// Answers a problem that only the weights' values show.
void fallBack(LayerEncoding& layer, EncodedWeight::Problem problem, int opset);

}  // namespace quantscope
