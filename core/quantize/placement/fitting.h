#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/quantize/encoding.h"

// Brings what a plan asks for to what the target, the layer and the opset allow. A layer that cannot
// take its scheme gets the nearest one that it can, and a note that says why.
namespace quantscope {

// What a plan needs of the graph. The opset is enough for any form that its layers may get.
Preparation preparationFor(const Plan& plan, const Model& model);
bool calibrates(const Plan& plan, const Model& model);  // some layer's activations

bool mayFuse(const Plan& plan);  // attention and GELU, into the runtime's own operators

// Whether narrow codes may be widened at load. A converter or a trainer wants to see their true type.
bool mayWiden(const Plan& plan);

struct FitContext {
  const Plan& plan;
  int opset;
  std::string notRun;  // why there are no activations to calibrate on, if there are none
  // Whether a packed kernel may round the input of a layer that has no normalization before it. Only asked
  // where that matters, since the answer may take a pass over the samples.
  std::function<bool(size_t layer)> bearsRounding;
};

// Fills in each layer's scheme, notes, form, kernel and offIntegerPath.
void fitSchemes(Encoding& encoding, const FitContext& context);
// The same for one layer, had the plan asked this of it.
LayerEncoding fitScheme(const FitContext& context, const Model& model, const PreparedModel& prepared,
                        size_t layer, const Scheme& asked, std::optional<Fallback> fallback);

// The lowest that holds the nodes of these fitted schemes.
int opsetFor(const Encoding& encoding, const Plan& plan);

void addNote(LayerEncoding& layer, const std::string& note);
void keepActivationsFloat(LayerEncoding& layer, const std::string& note);

// Answers a problem that only the weights' values show.
void fallBack(LayerEncoding& layer, EncodedWeight::Problem problem, int opset);

}  // namespace quantscope
