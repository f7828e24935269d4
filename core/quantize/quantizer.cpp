#include "core/quantize/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/base/text.h"
#include "core/calibrate/held_back.h"
#include "core/plan/edits.h"
#include "core/plan/plan_identity.h"
#include "core/prepare/fix_shapes.h"
#include "core/quantize/audition.h"
#include "core/quantize/biases.h"
#include "core/quantize/placement/qdq_placement.h"
#include "core/quantize/relaxation.h"

namespace quantscope {
namespace {

// Beyond this many weights, codes are made again when they are needed, so that memory stays flat.
constexpr int64_t kMostKeptCodes = 140'000'000;
// One edit leads to questions about its plan and, beside activations, about that plan's two halves.
constexpr int kPlansKept = 4;
constexpr int64_t kMostJudges = 32;  // held-back samples
constexpr double kClearlyWorse = 1.1;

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

Encoding Quantizer::resolve(const Plan& asked, const Progress& progress, const Preparation& atLeast) const {
  const bool synthetic = calibrator_.samples().synthetic;
  const Plan plan = withEachScheme(asked, [&](Scheme& scheme) {
    if (synthetic && scheme.rounding == Rounding::Automatic) scheme.rounding = Rounding::Nearest;
  });
  const Relaxations harmed = synthetic ? Relaxations() : harmedLayers(plan, progress);
  Encoding encoding = encode(plan, harmed, progress, atLeast);
  if (!synthetic && !atLeast.quick)
    append(encoding.warnings, judgeGptq(plan, harmed, encoding, progress, atLeast));
  return encoding;
}

// They are judged with every layer on the type in question, so that edits to single layers change nothing.
Relaxations Quantizer::harmedLayers(const Plan& plan, const Progress& progress) const {
  std::set<Activations> types;
  for (const Layer& layer : model_->layers) {
    const Scheme scheme = plan.schemeOf(layer);
    if (layer.quantizable && mayRelax(plan, layer, scheme)) types.insert(scheme.activations);
  }
  Relaxations harmed;
  if (types.empty() || !preparer_.whyNotRunnable(calibrator_.samples(), progress).empty()) return harmed;
  for (const Activations type : types) {
    Plan uniform{.target = plan.target,
                 .defaults = {.activations = type},
                 .protects = plan.protects,
                 .data = plan.data};
    if (uniform.defaults.isCalibrated())
      uniform.defaults.activationRange = plan.defaults.rangeForActivations();
    const auto encodeRelaxed = [&](const Relaxations& relaxed) {
      return encode(uniform, relaxed, progress, {});
    };
    const auto found = harmed_.get(identityOf(uniform), [&] {
      return findHarmedLayers(encodeRelaxed, preparer_, calibrator_.samples(), progress);
    });
    std::ranges::copy_if(*found, std::inserter(harmed, harmed.end()), [&](const auto& entry) {
      return plan.schemeOf(model_->layers[entry.first]).activations == type;
    });
  }
  return harmed;
}

Diagnostics Quantizer::judgeGptq(const Plan& plan, const Relaxations& harmed, const Encoding& encoding,
                                 const Progress& progress, const Preparation& atLeast) const {
  std::vector<int64_t> picks = spreadSamples(calibrator_.samples().count(), 8 * kMostJudges);
  std::erase_if(picks, std::not_fn(isHeldBack));
  const auto byGptq = [](const LayerEncoding& layer) {
    return layer.weight && layer.scheme.rounding == Rounding::Gptq;
  };
  if (picks.empty() || std::ranges::none_of(encoding.layers, byGptq)) return {};

  progress.report("Judging GPTQ on held-back samples");
  const Audition audition(*model_, preparer_, calibrator_.samples(), picks, progress);
  const Plan plain = withEachScheme(plan, [](Scheme& scheme) { scheme.rounding = Rounding::Nearest; });
  Preparation folded = atLeast;
  folded.fold = true;
  const std::vector<double> ours = audition.errorsOf(encoding);
  const std::vector<double> theirs = audition.errorsOf(encode(plain, harmed, progress, folded));
  const double ratio = std::reduce(ours.begin(), ours.end()) / std::reduce(theirs.begin(), theirs.end());
  if (!(ratio > kClearlyWorse)) return {};
  return {
      {Diagnostic::Kind::Calibration,
       fmt::format(
           "On the {} that gptq did not see, its error is {:.1f} times that of nearest rounding. Give more "
           "samples, or round to nearest.",
           picks.size() == 1 ? "sample" : fmt::format("{} samples", picks.size()), ratio)}};
}

Encoding Quantizer::encode(const Plan& plan, const Relaxations& harmed, const Progress& progress,
                           const Preparation& atLeast) const {
  const Preparation needed = preparationFor(plan, *model_);
  Encoding encoding{.model = model_, .target = &findTarget(plan.target)};
  const bool fold = needed.fold || atLeast.fold;
  // A plan that names nodes needs them as they are.
  const bool fuse = fold && encoding.target->runtimeOperators && !plan.plainDequantize && plan.nodes.empty();
  encoding.prepared =
      preparer_.prepare({.fold = fold,
                         .opset = std::max(needed.opset, atLeast.opset),
                         .quick = atLeast.quick,
                         .widen = needed.widen || atLeast.widen || atLeast.calibrate,
                         .fuse = fuse,
                         .fixedShapes = atLeast.fixedShapes ? atLeast.fixedShapes : needed.fixedShapes},
                        progress);
  const Samples& samples = calibrator_.samples();
  fitSchemes(encoding, plan, needed.fold ? preparer_.whyNotRunnable(samples, progress) : "", harmed);

  const AlgorithmContext context{
      preparer_, calibrator_, encoder_, progress, needed.calibrate || atLeast.calibrate, atLeast.quick};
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
                                                    const Preparation& atLeast) const {
  return applied_.get(
      fingerprint(identityOf(plan), atLeast.graphIdentity(), atLeast.calibrate),
      [&] { return AppliedPlan(resolve(plan, progress, atLeast)); },
      [](const AppliedPlan& applied) { return heldBytes(*applied.encoding.prepared->network); });
}

}  // namespace quantscope
