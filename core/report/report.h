#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/advise/advice.h"
#include "core/advise/blame.h"
#include "core/advise/suggestion.h"
#include "core/export/verdict.h"
#include "core/score/goal_check.h"
#include "core/search/tune.h"
#include "core/study/diagnose/explanation.h"
#include "core/study/diagnose/layer_costs.h"
#include "core/study/layer_detail.h"
#include "core/study/preview.h"
#include "core/study/sensitivity.h"

namespace quantscope {

// Slow findings about this plan that the caller already has. The report shows those that are given.
struct Findings {
  std::optional<Verdict> verdict;
  std::optional<Sensitivity> sensitivity;
  std::vector<FrontierPoint> frontier;
  std::vector<FrontierPoint> uniformPlans;  // and kept ones
  Diagnostics warnings;                     // of a search
  std::vector<MetricValue> figures;         // the user's own evaluation, or the latency without an export
};

// How much a report measures. Each depth includes those before it.
enum class ReportDepth {
  Estimate,     // size, weight error and advice; the model runs only to calibrate
  Reviews,      // statistics and suggestions
  Errors,       // of layer and model outputs
  Activations,  // statistics of each layer's input: all that the CSV holds
  Explanation,  // the error along the model, the worst samples and each layer's time
  Everything,   // the hashes and histograms: all that the PDF holds
};

// What a report knows of one layer. Points into the report; a part that was not measured is null.
struct LayerRow {
  const Layer* layer;
  const LayerEstimate* estimate;
  const LayerReview* review;
  const ErrorMetrics* output;
  const InputActivations* input;
  const LayerSensitivity* sensitivity;

  bool isQuantized() const { return estimate->scheme.format != Format::Float; }
  bool isUnreached() const;  // its weights are rounded, and no sample shows it
  // Whether it is a weight, as opposed to a bias or other tensor that is only listed.
  bool isWeight() const { return layer->quantizable; }
};

// The layer's name, with its nested graph if another layer has that name too.
std::string qualifiedName(const Model& model, size_t layer);

// All that the PDF, the CSV and the command line say of a plan, as one value.
struct Report {
  struct Highlight {
    size_t layer = 0;
    LayerDetail detail;
  };

  std::shared_ptr<const Model> model;
  Plan plan;
  Findings findings;
  Data data;
  Estimate estimate;
  std::vector<Advice> advice;
  Diagnostics warnings;  // about samples, layers and the verdict, each once

  // The vectors of this group have an entry for each of Model::layers, or none below their depth.
  std::vector<LayerReview> reviews;
  std::vector<std::optional<ErrorMetrics>> layerOutputs;
  std::vector<std::optional<InputActivations>> activations;

  LayerCosts costs;  // with no error unless real samples were run

  std::optional<Preview> preview;
  std::optional<ErrorShares> errorShares;
  std::optional<Explanation> explanation;

  // By file name: of the model and its data files, and of the export's.
  std::vector<std::pair<std::string, std::string>> sha256;
  std::vector<std::pair<std::string, std::string>> exportSha256;
  std::vector<Highlight> highlights;  // the layers that do the most harm, worst first
  std::string highlightBasis;         // by what they were ranked; see Blame

  std::vector<LayerRow> rows() const;  // one for each of Model::layers
  const Quality* previewed() const;    // null unless the plan was run
  const Quality* quality() const;      // the file's if it was run, and else that
  Verdict outcome() const;  // the export's verdict, or what the estimate and the preview foretell of it
  std::vector<MetricValue> metrics() const;  // all that is known of the same, the headline first

  GoalCheck goal() const;  // the plan's own, by those
  const Verdict* verdict() const { return findings.verdict ? &*findings.verdict : nullptr; }
};

Report buildReport(const Workspace& workspace, const Plan& plan, Findings findings,
                   const Progress& progress = {}, ReportDepth depth = ReportDepth::Everything);

// One for each of Model::layers, made side by side with few tensors in memory at a time.
std::vector<LayerReview> reviewEveryLayer(const Model& model, const Progress& progress = {});

// A warning for each defect, shared by the layers that have it. `withKept` includes those that stay float.
Diagnostics diagnoses(const Model& model, std::span<const LayerReview> reviews, bool withKept = true);

// What reading the samples converted, skipped or assumed.
Diagnostics sampleNotes(const Data& data);

}  // namespace quantscope
