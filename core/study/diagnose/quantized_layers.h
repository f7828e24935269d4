#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/tensor/range_method.h"

namespace quantscope {

// A weight that a file holds in few bits already, whichever tool made it.
struct QuantizedLayer {
  std::string name;  // as stored
  std::string node;  // that computes with it
  std::string op;
  std::string format;
  double bits = 0;
  Shape shape;  // as stored, which may be packed
  int64_t bytes = 0;
  std::string granularity;  // "tensor", "channel", "block:32" or "block"; empty without scales
  int64_t scaleCount = 0;
  Interval scales;
  bool hasZeroPoints = false;  // other than 0
  std::string activations = "float";
};

// In graph order. Reads the scales and zero points, but no codes.
std::vector<QuantizedLayer> findQuantizedLayers(const Model& model);

// For each of them, the layer of the float model that it was made from, by its name or its node's.
std::vector<std::optional<size_t>> matchFloatLayers(std::span<const QuantizedLayer> layers,
                                                    const Model& original);

}  // namespace quantscope
