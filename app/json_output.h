#pragma once

#include <span>
#include <string>
#include <vector>

#include "app/job.h"

// What --json prints, as docs/command-line.md lists it. Fields are only ever added.
namespace quantscope::cli {

struct Inspection {
  std::shared_ptr<const Model> model;
  std::vector<LayerReview> reviews;
  std::vector<std::optional<InputActivations>> activations;  // none without samples
  Diagnostics warnings;
};
std::string inspectionJson(const Inspection& inspection);

std::string outcomeJson(const Outcome& outcome);

// One of several models.
struct BatchEntry {
  std::filesystem::path model;
  Status status = Status::Done;
  std::string json;   // from outcomeJson(), if it came that far
  std::string error;  // if not
};
std::string batchJson(std::span<const BatchEntry> entries);

std::string sensitivityJson(const Report& report);

std::string comparisonJson(const Model& original, const Model& changed, const Samples& samples,
                           const Verdict& verdict, std::span<const Figure> figures,
                           const Diagnostics& warnings, const Diagnostics& failures);

}  // namespace quantscope::cli
