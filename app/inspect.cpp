#include <fmt/format.h>

#include "app/commands.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/base/text.h"
#include "core/base/units.h"

namespace quantscope::cli {
namespace {

Inspection inspect(const Arguments& arguments, const Progress& progress) {
  Inspection inspection{readModel(arguments.models.front(), progress)};
  const DataSettings settings = overlayData({}, arguments.data);
  if (!settings.samples.empty()) {
    const Workspace workspace(inspection.model, openData(settings, inspection.model->inputs, progress));
    inspection.warnings = sampleNotes(workspace.data());
    if (const std::string obstacle = whyNotRunnable(workspace, progress); obstacle.empty()) {
      inspection.activations = describeActivations(workspace, progress);
    } else {
      inspection.warnings.push_back(
          {Diagnostic::Kind::NotRun,
           "There are no activation statistics, because the model was not run. " + obstacle});
    }
  }
  inspection.reviews = reviewEveryLayer(*inspection.model, progress);
  append(inspection.warnings, diagnoses(*inspection.model, inspection.reviews));
  return inspection;
}

std::string reasonsBlock(const Inspection& inspection) {
  std::string text;
  for (size_t i = 0; i < inspection.reviews.size(); ++i) {
    const LayerReview& review = inspection.reviews[i];
    if (!review.quantizable) continue;
    text += paragraph(qualifiedName(*inspection.model, i) + ": " + describe(review.suggestion));
    text += paragraph(review.suggestion.reason, "  ");
  }
  return text;
}

std::string totalsBlock(const Inspection& inspection, const Arguments& arguments) {
  int64_t layers = 0;
  int64_t weights = 0;
  int64_t bytes = 0;
  for (size_t i = 0; i < inspection.reviews.size(); ++i) {
    if (!inspection.reviews[i].quantizable) continue;
    ++layers;
    weights += inspection.model->layers[i].source.size();
    bytes += inspection.model->layers[i].source.byteSize();
  }
  std::string text = fmt::format("{} can be quantized, with {} weights in {}.", counted(layers, "layer"),
                                 formatCount(weights), formatBytes(bytes));
  if (!arguments.reasons && layers > 0) text += " --reasons explains the suggestions.";
  if (!arguments.all && layers < std::ssize(inspection.reviews)) text += " --all lists the other tensors.";
  return paragraph(text);
}

}  // namespace

Status runInspect(const Arguments& arguments, const Progress& progress) {
  const Inspection inspection = inspect(arguments, progress);
  if (arguments.json) {
    print(inspectionJson(inspection));
    return Status::Done;
  }
  const Model& model = *inspection.model;
  const std::string inputs = layOut(activationTable(model, inspection.activations));
  printBlocks({layOut(modelFacts(model)), layOut(statisticsTable(model, inspection.reviews)),
               arguments.reasons ? reasonsBlock(inspection) : "",
               inputs.empty() ? "" : "What each layer's input held over the samples\n" + inputs,
               layOut((arguments.all ? keptTensorTable : keptReasonTable)(model, inspection.reviews)),
               totalsBlock(inspection, arguments)});
  tellEach("warning", inspection.warnings);
  return Status::Done;
}

}  // namespace quantscope::cli
