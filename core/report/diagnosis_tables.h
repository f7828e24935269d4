#pragma once

#include "core/report/figure_tables.h"
#include "core/study/diagnose/quantized_layers.h"

namespace quantscope {

// With the float model and a path, each row also has the error that has built up after its layer.
FigureTable quantizedLayerTable(std::span<const QuantizedLayer> layers, const Model* original = nullptr,
                                const ErrorPath* path = nullptr);
std::vector<double> sqnrAfterEach(std::span<const QuantizedLayer> layers, const Model& original,
                                  const ErrorPath& path);  // NaN if unknown

// A row for each layer that has a point on the path or a time.
FigureTable explanationTable(const Model& model, const Explanation& explanation);
FigureTable brokenSampleTable(std::span<const Answers> samples);

// The layers that two plans treat differently.
std::vector<size_t> differingLayers(const Estimate& first, const Estimate& second);
FigureTable planDifferenceTable(const Model& model, const Estimate& first, const Estimate& second);

}  // namespace quantscope
