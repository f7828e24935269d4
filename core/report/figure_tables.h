#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/report/report.h"

// Figures as people read them, for the terminal and the PDF to lay out in their own ways.
namespace quantscope {

// Cells are printable(). A column in which every cell would be empty is left out.
struct FigureTable {
  enum class Content {
    Name,    // may be shortened in the middle
    Text,    // may be wrapped
    Number,  // aligned to the right, and never cut
  };

  struct Column {
    std::string title;
    Content content = Content::Text;
    std::vector<std::string> cells;
  };

  std::vector<Column> columns;

  size_t rowCount() const { return columns.empty() ? 0 : columns.front().cells.size(); }
};

using Facts = std::vector<std::pair<std::string, std::string>>;  // labels and printable() values

Facts modelFacts(const Model& model);
bool usesDefaultScheme(const Report& report);  // for any layer
// The target, the default scheme, how many layers got which scheme, and the samples.
Facts planFacts(const Report& report);

// For a reader who reads nothing else: the goal, the loss with its interval, what the layers got, and where
// the file was and was not run.
Facts outcomeFacts(const Report& report);

// These have a row for each layer that can be quantized, or for each of the others.
FigureTable statisticsTable(const Model& model, std::span<const LayerReview> reviews);
FigureTable keptTensorTable(const Model& model, std::span<const LayerReview> reviews);
FigureTable activationTable(const Model& model, std::span<const std::optional<InputActivations>> activations);
FigureTable planTable(const Report& report);

// The other tensors, counted by the reason why they stay float.
FigureTable keptReasonTable(const Model& model, std::span<const LayerReview> reviews);

std::string valueCell(const MetricValue& figure);  // a latency says its direction: "0.48× (2.1× faster)"

// A row for each figure, with the float model's value and the interval.
FigureTable metricsTable(std::span<const MetricValue> figures);

// A row for each output of the model. Either argument may be null.
FigureTable outputTable(const Quality* previewed, const Verdict* verdict);

// What the figures mean, and what they were measured on.
std::string explainSensitivity(const Sensitivity& sensitivity);

// The most sensitive layer first. Given reviews, it shows their suggestions too.
FigureTable sensitivityTable(const Model& model, const Sensitivity& sensitivity,
                             std::span<const LayerReview> reviews = {});

FigureTable frontierTable(const Model& model, std::span<const FrontierPoint> points);

}  // namespace quantscope
