#pragma once

#include "core/advise/advice.h"
#include "core/study/sensitivity.h"

namespace quantscope {

// What is known of each layer's part in a plan's error. The last two may be empty or null.
struct LayerEvidence {
  const Estimate& estimate;
  std::span<const std::optional<ErrorMetrics>> outputs;
  const Sensitivity* sensitivity = nullptr;
};

struct Blame {
  std::vector<size_t> layers;  // the quantized ones, worst first
  std::string basis;           // completes "the layers …"
};

// Figures of different kinds do not compare, so the best kind that every layer has decides.
Blame rankByHarm(const LayerEvidence& evidence);

// None unless the figures show beyond doubt that the model no longer does its task.
std::optional<Advice> lostTask(const Model& model, const Quality& quality, const LayerEvidence& evidence);

}  // namespace quantscope
