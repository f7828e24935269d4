#include "core/data/samples.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/data_set.h"
#include "core/data/file_samples.h"
#include "core/data/label_fit.h"
#include "core/data/synthetic.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

void checkInputShapes(const std::map<std::string, Shape>& shapes, const std::vector<Port>& inputs) {
  for (const auto& [name, shape] : shapes) {
    const auto input = std::ranges::find(inputs, name, &Port::name);
    if (input == inputs.end()) {
      std::vector<std::string> names;
      std::ranges::transform(inputs, std::back_inserter(names), &Port::name);
      throw InputError(fmt::format("A shape is given for \"{}\", but the model has no such input. It has {}.",
                                   name, names.empty() ? "none" : listed(names, 8)));
    }
    if (input->shape && !fitsShape(shape, *input->shape)) {
      throw InputError(fmt::format(
          "The shape {} is given for \"{}\", but the model wants {}. Only open dimensions can be set.",
          formatShape(shape), name, describe(*input)));
    }
  }
}

// The given shapes close the inputs' open dimensions, apart from the batch, where a file cannot.
std::vector<Port> inputsFor(const FileKind& kind, const DataSettings& settings, std::vector<Port> inputs) {
  if (inputs.empty()) throw InputError("The model has no inputs, so it takes no samples.");
  for (Port& input : inputs) {
    if (!isConvertible(input.type) && input.type != ElementType::String) {
      throw InputError(
          fmt::format("The model wants \"{}\" as {}, and samples can only be numbers, booleans or strings.",
                      input.name, describe(input)));
    }
    const auto given = settings.inputShapes.find(input.name);
    if (given == settings.inputShapes.end() || (input.shape && !kind.needsShape)) continue;
    Shape shape = given->second;
    if (shape.size() > 1) shape.front() = input.shape ? input.shape->front() : -1;
    input.shape = shape;
  }
  return inputs;
}

// The labels come first, so that a damaged file is refused before any sample is prepared.
std::shared_ptr<FileSamples> openFiles(const fs::path& path, const fs::path& labels, const Model& model,
                                       ReadRequest request) {
  return reading("samples", path, [&] {
    Listing listing = listSamples(path, request);
    request.inputs = inputsFor(listing.kind, request.settings, request.inputs);
    LabelFile read;
    if (!labels.empty())
      read = reading("labels", labels, [&] { return readLabels(labels, listing.files, model); });
    const fs::path root = listing.root.empty() ? path : listing.root;
    auto samples = std::make_shared<FileSamples>(root, std::move(listing), request, std::move(read));
    if (root != path) samples->files.push_back(fs::canonical(path));
    return samples;
  });
}

void dropLabels(Samples& samples, std::string why) {
  samples.notes.push_back(std::move(why));
  samples.labels.clear();
  samples.identity = samples.feedIdentity;
}

// Labels that come with the samples are no reason to refuse those.
void fitOrDropLabels(Samples& samples, const Model& model) {
  if (const std::optional<Misfit> misfit = fitLabels(samples.labels, model))
    dropLabels(samples, "The labels were not used: they " + misfit->cause);
}

std::shared_ptr<FileSamples> openEvaluation(const fs::path& path, const Model& model, ReadRequest request) {
  if (const int64_t most = request.settings.maxEvaluationSamples; most > 0)
    request.settings.maxSamples = most;
  request.evaluates = true;
  const bool bringsBoxes = request.settings.labels.empty() && isDataSet(path) && mayDetect(model);
  auto samples = openFiles(path, bringsBoxes ? path : request.settings.labels, model, request);
  if (request.settings.labels.empty() && samples->hasClassFolders()) {
    const int64_t counted = samples->countedClasses();
    if (counted == 0) {
      samples->notes.emplace_back(
          "Subfolders were taken as classes, by the model's names or by their numbers.");
    } else if (mayHaveClasses(model, counted)) {
      samples->notes.emplace_back("Subfolders were taken as classes, in the order of their names.");
    } else {
      dropLabels(*samples,
                 fmt::format("No accuracy is measured: the {} subfolders are not one for each of the model's "
                             "classes. Name them by their class numbers, or give labels.",
                             counted));
    }
  }
  fitOrDropLabels(*samples, model);
  samples->labelKind = kindOfLabels(samples->labels);
  return samples;
}

bool trainsOnItsVal(const fs::path& dataSet, ReadRequest request) {
  return reading("samples", dataSet, [&] {
    const Listing train = listDataSet(dataSet, request);
    request.evaluates = true;
    return train.files == listDataSet(dataSet, request).files;
  });
}

}  // namespace

int64_t Streams::startOf(int64_t index) const {
  return empty() ? index : std::ranges::upper_bound(starts, index)[-1];
}

bool Samples::isHeldOut(int64_t index) const {
  if (count() < 4) return index > 0 && index == count() - 1;
  // Its place among the eight follows the golden ratio, since data often has a period, as positive and
  // negative pairs in turn do.
  constexpr uint32_t kGoldenStep = 0x9E3779B9;
  return index % 8 == (3 + (static_cast<uint32_t>(index / 8) * kGoldenStep >> 29)) % 8;
}

Data openData(const DataSettings& settings, const Model& model, const Progress& progress) {
  checkInputShapes(settings.inputShapes, model.inputs);
  const ReadRequest request{model.inputs, model.path, settings, progress, model.metadata};
  const fs::path& evaluation = settings.evaluation.empty() ? settings.samples : settings.evaluation;
  if (settings.samples.empty()) {
    const auto synthetic = syntheticSamples(model.inputs, settings.inputShapes);
    if (evaluation.empty() && !settings.labels.empty()) {
      synthetic->notes.emplace_back("The labels were not used, since there are no samples.");
      synthetic->files.push_back(settings.labels);
    }
    if (evaluation.empty()) return {synthetic, synthetic};
    return {synthetic, openEvaluation(evaluation, model, request)};
  }
  const bool sharesFiles =
      evaluation == settings.samples && (!isDataSet(evaluation) || trainsOnItsVal(evaluation, request));
  const bool limitsEach =
      settings.maxEvaluationSamples > 0 && settings.maxEvaluationSamples != settings.maxSamples;
  const std::shared_ptr<FileSamples> evaluated = openEvaluation(evaluation, model, request);
  if (sharesFiles && !limitsEach) return {evaluated, evaluated};
  const std::shared_ptr<FileSamples> calibrated = openFiles(settings.samples, {}, model, request);
  if (fitLabels(calibrated->labels, model)) calibrated->labels.clear();
  calibrated->labelKind = evaluated->labelKind;
  if (sharesFiles) evaluated->shareFilesWith(calibrated);
  return {calibrated, evaluated};
}

DataKind kindOfData(const fs::path& path, const DataSettings& settings, const Model& model,
                    const Progress& progress) {
  return reading("samples", path, [&] {
    return listSamples(path, {model.inputs, model.path, settings, progress, model.metadata}).kind.kind;
  });
}

}  // namespace quantscope
