#pragma once

#include "core/data/samples.h"

// Which labels a model can be held against, as far as its outputs' declared shapes tell.
namespace quantscope {

bool givesNumbers(const Model& model, int64_t count);  // just so many for each item, in one of its outputs
bool mayDetect(const Model& model);
bool mayHaveClasses(const Model& model, int64_t count);  // just so many

// The first label that does not fit.
struct Misfit {
  size_t label;
  std::string cause;       // completes "The labels …"
  bool isCertain = false;  // else the model may have no use for labels at all
};

// Turns one-hot rows into classes, and whole numbers that can only be measured into measurements.
std::optional<Misfit> fitLabels(Labels& labels, const Model& model);

}  // namespace quantscope
