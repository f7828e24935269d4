#include <fmt/format.h>

#include "app/commands.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/advise/suggestion.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/project/project.h"
#include "core/report/diagnosis_tables.h"

namespace quantscope::cli {
namespace {

Inspection inspect(const Project::Member& member, bool hasSamples, const Progress& progress) {
  Inspection inspection{member.model};
  inspection.reviews = reviewEveryLayer(*inspection.model, progress);
  inspection.preprocessing = member.data.calibration->preprocessing;
  if (hasSamples) inspection.warnings = sampleNotes(member.data);
  if (!member.data.calibration->synthetic) {
    const Workspace workspace(member.model, member.data);
    if (const std::string obstacle = whyNotRunnable(workspace, progress); obstacle.empty()) {
      inspection.activations = describeActivations(workspace, progress);
      const Suggestions allotted = allotSuggestions(workspace, member.plan, progress);
      for (size_t i = 0; i < allotted.size(); ++i)
        inspection.reviews[i].suggestion =
            suggestScheme(member.model->layers[i], inspection.reviews[i], member.plan, allotted[i]);
    } else {
      inspection.warnings.push_back(
          {Diagnostic::Kind::NotRun,
           "There are no activation statistics, because the model was not run. " + obstacle});
    }
  }
  inspection.quantized = findQuantizedLayers(*member.model);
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

void showText(const Inspection& inspection, const Arguments& arguments) {
  const Model& model = *inspection.model;
  const std::string inputs = layOut(activationTable(model, inspection.activations));
  Facts facts = modelFacts(model);
  if (!inspection.preprocessing.empty())
    facts.emplace_back("Preprocessing", printable(inspection.preprocessing));
  printBlocks({layOut(facts), layOut(quantizedLayerTable(inspection.quantized)),
               layOut(statisticsTable(model, inspection.reviews)),
               arguments.reasons ? reasonsBlock(inspection) : "",
               inputs.empty() ? "" : "What each layer's input held over the samples\n" + inputs,
               layOut((arguments.all ? keptTensorTable : keptReasonTable)(model, inspection.reviews)),
               totalsBlock(inspection, arguments)});
  tellEach("warning", inspection.warnings);
}

}  // namespace

Status runInspect(const Arguments& arguments, const Progress& progress) {
  const std::filesystem::path& path = arguments.models.front();
  std::error_code ignored;
  const ModelFolder folder =
      is_directory(path, ignored) ? listModelFolder(path) : ModelFolder{.models = {path}};
  const DataSettings settings = overlayData({}, arguments.data);
  const Project project = Project::open(folder, {{.data = settings}}, progress);
  std::vector<BatchEntry> entries;
  for (const Project::Member& member : project.members) {
    Inspection inspection = inspect(member, !settings.samples.empty(), progress);
    if (entries.empty()) append(inspection.warnings, Diagnostic::Kind::Substitute, folder.notes);
    entries.push_back(
        {.model = member.model->path, .json = arguments.json ? inspectionJson(inspection) : ""});
    if (arguments.json) continue;
    if (folder.models.size() > 1)
      print(fmt::format("{}== {}\n", entries.size() > 1 ? "\n" : "", printable(member.model->path.string())));
    showText(inspection, arguments);
  }
  if (arguments.json) print(entries.size() == 1 ? entries.front().json : batchJson(entries));
  return Status::Done;
}

}  // namespace quantscope::cli
