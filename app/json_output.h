#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/outcome.h"
#include "core/study/diagnose/quantized_layers.h"

// What --json prints, as docs/command-line.md lists it. Fields are only ever added.
namespace quantscope::cli {

struct Inspection {
  std::shared_ptr<const Model> model;
  std::vector<LayerReview> reviews;
  std::vector<std::optional<InputActivations>> activations;  // none without samples
  std::vector<QuantizedLayer> quantized;
  Diagnostics warnings;
  std::string preprocessing;
};
std::string inspectionJson(const Inspection& inspection);

std::string outcomeJson(const Outcome& outcome);

std::string batchJson(std::span<const BatchEntry> entries, const Written* written = nullptr);

std::string sensitivityJson(const Report& report);

struct FileComparison {
  const Workspace& original;
  const Model& changed;
  Verdict verdict;
  std::vector<MetricValue> figures;
  std::vector<QuantizedLayer> layers;
  std::optional<Explanation> explanation;
  Diagnostics warnings;
  Diagnostics failures;
};
std::string comparisonJson(const FileComparison& comparison);

}  // namespace quantscope::cli
