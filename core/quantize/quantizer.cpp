#include "core/quantize/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/plan/plan_identity.h"
#include "core/prepare/fix_shapes.h"
#include "core/quantize/biases.h"
#include "core/quantize/emit/rewrite.h"
#include "core/quantize/placement/fitting.h"
#include "core/quantize/placement/qdq_placement.h"

namespace quantscope {
namespace {

// Beyond this many weights, codes are made again when they are needed, so that memory stays flat.
constexpr int64_t kMostKeptCodes = 140'000'000;
// One edit leads to questions about its plan and, beside activations, about that plan's two halves.
constexpr int kPlansKept = 4;

bool codesFit(const Model& model) {
  int64_t count = 0;
  for (const Layer& layer : model.layers) count += layer.quantizable ? layer.source.size() : 0;
  return count <= kMostKeptCodes;
}

bool hasQdqPairs(const Encoding& encoding, const Plan& plan) {
  return std::ranges::any_of(encoding.layers,
                             [](const LayerEncoding& layer) { return layer.scheme.isCalibrated(); }) ||
         std::ranges::any_of(plan.nodes,
                             [](const auto& entry) { return entry.second != Activations::Float; });
}

bool answerProblems(Encoding& encoding) {
  bool any = false;
  for (LayerEncoding& layer : encoding.layers) {
    if (!layer.weight || layer.weight->problem == EncodedWeight::Problem::None) continue;
    fallBack(layer, layer.weight->problem, encoding.prepared->network->opset());
    any = true;
  }
  return any;
}

// Layers with the same note share one warning.
void warnOfNotes(Encoding& encoding) {
  std::map<std::pair<Diagnostic::Kind, std::string>, std::vector<std::string>> byNote;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    for (const auto& [kind, message] : encoding.layers[i].notes)
      byNote[{kind, message}].push_back(encoding.model->layers[i].title);
  }
  for (const auto& [note, names] : byNote)
    encoding.warnings.push_back({note.first, fmt::format("{}: {}", listed(names), note.second)});
}

}  // namespace

Quantizer::Quantizer(std::shared_ptr<const Model> model, const std::shared_ptr<const Samples>& samples,
                     bool trialRuns)
    : model_(std::move(model)),
      preparer_(model_, samples, trialRuns),
      calibrator_(preparer_, samples),
      encoder_(codesFit(*model_)),
      applied_(Remaking::Cheap, kPlansKept) {}

Encoding Quantizer::resolve(const Plan& plan, const Progress& progress, Preparation atLeast) const {
  const Preparation needed = preparationFor(plan, *model_);
  Encoding encoding{.model = model_, .target = &findTarget(plan.target)};
  encoding.prepared =
      preparer_.prepare({.fold = needed.fold || atLeast.fold,
                         .opset = std::max(needed.opset, atLeast.opset),
                         .quick = atLeast.quick,
                         .fixedShapes = atLeast.fixedShapes ? atLeast.fixedShapes : needed.fixedShapes},
                        progress);
  const Samples& samples = calibrator_.samples();
  fitSchemes(encoding, plan, needed.fold ? preparer_.whyNotRunnable(samples, progress) : "");

  const AlgorithmContext context{preparer_, calibrator_, encoder_, progress,
                                 needed.calibrate || atLeast.calibrate};
  // Only encoding the weights shows some problems, and a layer that falls back changes its neighbours' pairs.
  do {
    encoding = {encoding.model, encoding.target, encoding.prepared, std::move(encoding.layers)};
    encoding.warnings = encoding.prepared->warnings;
    for (LayerEncoding& layer : encoding.layers) layer.weight = nullptr;
    if (hasQdqPairs(encoding, plan)) placeQdqPairs(encoding, plan, calibrator_, progress);
    for (const auto& algorithm : algorithms_) algorithm->apply(encoding, context);
  } while (answerProblems(encoding));
  encodeBiases(encoding, encoder_);
  encoding.indexChanges();
  warnOfNotes(encoding);
  if (needed.fixedShapes) {
    if (std::string request = askForShapes(*model_, *needed.fixedShapes, samples); !request.empty())
      encoding.warnings.push_back({Diagnostic::Kind::Runtime, std::move(request)});
  }
  if (samples.synthetic && encoding.usesSamples()) {
    encoding.warnings.push_back(
        {Diagnostic::Kind::Calibration,
         "Calibrated on synthetic inputs, which real data will not resemble. Give samples."});
  }
  return encoding;
}

std::shared_ptr<const AppliedPlan> Quantizer::apply(const Plan& plan, const Progress& progress,
                                                    Preparation atLeast) const {
  return applied_.get(
      fingerprint(identityOf(plan), atLeast.graphIdentity(), atLeast.calibrate),
      [&] {
        Encoding encoding = resolve(plan, progress, atLeast);
        Network network = rewrite(*encoding.prepared->network, encoding);
        return AppliedPlan{std::move(encoding), std::move(network)};
      },
      [](const AppliedPlan& applied) { return heldBytes(applied.network); });
}

}  // namespace quantscope
