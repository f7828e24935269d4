#include "core/study/sensitivity.h"

#include "core/base/parallel.h"
#include "core/plan/edits.h"
#include "core/plan/plan_identity.h"
#include "core/runtime/remembered.h"
#include "core/study/error_budget.h"
#include "core/study/measure.h"
#include "core/study/preview.h"

namespace quantscope {

// For the disk cache. A layer's scheme follows from the plan.
template <class Archive>
void transfer(Archive& archive, Effect& effect) {
  MetricValue& figure = effect.steady;
  std::string metric(figure.metric->name);
  archive(effect.sqnrDb, metric, figure.value, figure.floatValue, figure.low, figure.high);
  figure.metric = &findMetric(metric);
}

template <class Archive>
void serialize(Archive& archive, LayerSensitivity& layer) {
  bool isSplit = layer.weights.has_value();
  archive(layer.layer, layer.reached, isSplit);
  transfer(archive, layer.whole);
  for (std::optional<Effect>* part : {&layer.weights, &layer.activations}) {
    if (isSplit) transfer(archive, *part ? **part : part->emplace());
  }
}

Sensitivity predictSensitivity(const std::shared_ptr<const ErrorBudget>& by, const Plan& plan,
                               SensitivityMode mode, double scale) {
  const ErrorBudget& budget = *by;
  const auto effectOf = [&](double loss) {
    const MetricValue figure = budget.valueOf(scale * std::max(loss, 0.0));
    return Effect{figure.metric == &kSqnr ? figure.value : MetricValue::kUnknown, figure};
  };
  const Settings settings = budget.settingsOf(plan);
  const double whole = budget.lossOf(settings);
  Sensitivity result{mode,
                     {},
                     effectOf(whole),
                     budget.gains().sampleCount,
                     budget.isSynthetic(),
                     by,
                     budget.gains().obstacles};
  const auto with = [&](double loss) {
    return effectOf(mode == SensitivityMode::Alone ? loss : whole - loss);
  };
  for (size_t i = 0; i < settings.size(); ++i) {
    const Scheme& scheme = settings[i].scheme;
    if (scheme.format == Format::Float && scheme.activations == Activations::Float) continue;
    const double weights = budget.reaches(i) ? budget.weightLoss(i, settings[i]) : 0;
    const double activations = mode == SensitivityMode::Alone ? budget.activationLoss(i, settings[i])
                                                              : budget.activationShare(i, settings[i]);
    LayerSensitivity& layer =
        result.layers.emplace_back(LayerSensitivity{i, scheme, with(weights + activations)});
    layer.reached = budget.reaches(i);
    if (scheme.activations == Activations::Float) continue;
    layer.weights = with(weights);
    layer.activations = with(activations);
  }
  return result;
}

Sensitivity predictSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress) {
  if (const std::string obstacle =
          workspace.quantizer().preparer().whyNotRunnable(*workspace.data().calibration, progress);
      !obstacle.empty())
    throw InputError("Sensitivity is predicted from a run of the model. " + obstacle);
  BudgetOptions options{Aim::Steady};
  if (!asksForGptq(plan)) options.depth = GainRequest::Depth::Thorough;
  return predictSensitivity(errorBudgetOf(workspace, plan, progress, options), plan, mode);
}

Sensitivity measureSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress,
                               const std::function<void(const LayerSensitivity&)>& onLayer) {
  if (const std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty()) {
    throw InputError("Sensitivity is measured by running the model. " + obstacle);
  }
  const Subset samples = testSamples(workspace, plan, {}, progress);
  const auto whole = workspace.quantizer().apply(plan, progress);
  Sensitivity result{.mode = mode,
                     .plan = Effect::of(measurePlan(workspace, plan, samples, progress)),
                     .sampleCount = samples.count(),
                     .synthetic = samples.samples->synthetic};

  const std::vector<LayerEncoding>& layers = whole->encoding.layers;
  const auto key = fingerprint("sensitivity", variantOf(whole, workspace.quantizer().references()).identity(),
                               identityOf(plan), samples.samples->identity,
                               objectiveOf(workspace, plan.judging, progress)->identity(), mode,
                               workspace.data().calibration->identity);
  if (auto known = recall<std::vector<LayerSensitivity>>(key)) {
    result.layers = std::move(*known);
    for (LayerSensitivity& layer : result.layers) layer.scheme = layers[layer.layer].scheme;
    if (onLayer) std::ranges::for_each(result.layers, onLayer);
    return result;
  }

  const bool alone = mode == SensitivityMode::Alone;
  const Plan background = alone ? floatPlan(plan) : plan;
  const Prober prober(workspace, background, plan, progress);
  const double undisturbedDb = prober.measure(background, samples, progress).leastSqnrDb();
  std::vector<size_t> changed;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].changesModel()) changed.push_back(i);
  }
  const auto measure = [&](int64_t place) {
    const size_t index = changed[place];
    const Scheme& scheme = layers[index].scheme;
    const auto measureWith = [&](Scheme own, void (*change)(Scheme&)) {
      if (change) change(own);
      Plan variant = background;
      variant.layers[workspace.model().layers[index].id] = own;
      return prober.measure(variant, samples, progress.silent());
    };
    const Quality quality = measureWith(alone ? scheme : Scheme{.format = Format::Float}, nullptr);
    LayerSensitivity layer{index, scheme, Effect::of(quality)};
    const bool rounds = layers[index].weight && layers[index].weight->error.noise > 0;
    layer.reached = !rounds || quality.leastSqnrDb() != undisturbedDb;
    if (scheme.activations != Activations::Float) {
      layer.weights = Effect::of(measureWith(scheme, alone ? dropActivations : dropWeights));
      layer.activations = Effect::of(measureWith(scheme, alone ? dropWeights : dropActivations));
    }
    return layer;
  };
  // Layers go side by side too, so that no core idles while one's graph is made and loaded.
  Stage stage(progress, "Measuring layers", std::ssize(changed));
  mapInOrder(0, std::ssize(changed), 1, measure, [&](int64_t, const LayerSensitivity& layer) {
    result.layers.push_back(layer);
    if (onLayer) onLayer(layer);
    stage.advance();
  });
  remember(key, result.layers);
  return result;
}

}  // namespace quantscope
