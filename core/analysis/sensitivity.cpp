#include "core/analysis/sensitivity.h"

#include "core/analysis/preview.h"
#include "core/analysis/trial.h"
#include "core/quantize/fitting.h"

namespace quantscope {

Sensitivity measureSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress,
                               const std::function<void(const LayerSensitivity&)>& onLayer) {
  if (const std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty()) {
    throw InputError("Sensitivity is measured by running the model. " + obstacle);
  }
  const SampleRange samples = SampleRange::all(*workspace.data().evaluation);
  const Preparation preparation = preparationFor(plan, workspace.model());
  const Trial whole(workspace, plan, progress);
  Sensitivity result{.mode = mode,
                     .planSqnrDb = whole.measure(samples, progress).sqnrDb(),
                     .sampleCount = samples.count,
                     .synthetic = samples.samples->synthetic};

  const bool alone = mode == SensitivityMode::Alone;
  const Plan background = alone ? floatPlan(plan) : plan;
  const Trial base(workspace, background, progress, preparation);
  const std::vector<LayerEncoding>& layers = whole.encoding().layers;
  Stage stage(progress, "Measuring layers", std::ranges::count_if(layers, &LayerEncoding::changesModel));
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!layers[i].changesModel()) continue;
    const Scheme& scheme = layers[i].scheme;
    const auto sqnrWith = [&](Scheme own, void (*change)(Scheme&)) {
      if (change) change(own);
      Plan variant = background;
      variant.layers[workspace.model().layers[i].id] = own;
      return Trial(workspace, variant, progress.silent(), preparation)
          .measureBeside(base, samples, progress.silent())
          .sqnrDb();
    };
    LayerSensitivity layer{i, scheme, sqnrWith(alone ? scheme : Scheme{.format = Format::Float}, nullptr)};
    if (scheme.activations != Activations::Float) {
      layer.weightsSqnrDb = sqnrWith(scheme, alone ? dropActivations : dropWeights);
      layer.activationsSqnrDb = sqnrWith(scheme, alone ? dropWeights : dropActivations);
    }
    result.layers.push_back(layer);
    if (onLayer) onLayer(layer);
    stage.advance();
  }
  return result;
}

}  // namespace quantscope
