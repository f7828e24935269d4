#include "core/study/error_budget.h"

#include <numeric>

#include "core/base/parallel.h"
#include "core/formats/packing.h"
#include "core/plan/edits.h"
#include "core/plan/plan_identity.h"
#include "core/prepare/raise_opset.h"
#include "core/study/measure.h"

namespace quantscope {

using Depth = GainRequest::Depth;

ErrorBudget::ErrorBudget(const Workspace& workspace, const Plan& basis, const BudgetOptions& options,
                         const Progress& progress)
    : model_(workspace.sharedModel()),
      basis_(basis),
      target_(findTarget(basis.target)),
      synthetic_(workspace.data().calibration->synthetic),
      layers_(model_->layers.size()) {
  const Quantizer& quantizer = workspace.quantizer();
  const Samples& samples = *workspace.data().calibration;
  const bool runs = quantizer.preparer().whyNotRunnable(samples, progress).empty();
  prepared_ = quantizer.preparer().prepare(runs ? Preparation::forCalibration() : Preparation(), progress);
  gains_ = std::make_shared<Gains>(Gains{std::vector<LayerGains>(layers_.size())});
  std::shared_ptr<const Gains> sizes = gains_;
  std::shared_ptr<const AppliedPlan> quantized;
  if (runs) {
    const GainMeter& meter = quantizer.gainMeter();
    metric_ = &metricOf(*meter.objectiveOf(basis.judging, progress), options.aim, samples);
    const GainRequest ofWeights{basis.judging, options.aim, *options.depth};
    if (basis.defaults.activations != Activations::Float) {
      // GPTQ's own pass is shared with the fit, and so knows of no plan.
      quantized = quantizer.apply(basis, progress);
      GainRequest request{basis.judging, options.aim,
                          options.depth == Depth::Gptq ? Depth::Quick : *options.depth};
      request.correctsBiases = quantized->encoding.calibrated && !synthetic_;
      std::tie(sites_, request.perturbations) = findActivationSites(quantized->encoding);
      gains_ = meter.measure(request, progress);
      for (size_t i = 0; i < sites_.size(); ++i) sites_[i].loss = gains_->perturbations[i];
    } else if (target_.runtimeOperators) {
      bearRounding_ = *quantizer.layersThatBearRounding(basis.judging, progress);
    }
    const auto withActivations = gains_;
    if (!quantized || options.depth == Depth::Gptq) gains_ = meter.measure(ofWeights, progress);
    sizes = quantized ? withActivations : gains_;
  }
  time_ = TimeModel(*backendOf(target_).costs, *model_, *prepared_, *sizes);
  if (quantized && !quantized->encoding.pairs.empty())
    time_.addConversions(quantized->encoding, *quantizer.calibrator().calibration(progress), samples.count());
  priceWeights(quantized ? &quantized->encoding : nullptr, progress);
  if (runs) measureUnknown(workspace, basis, options.aim, progress);
  assumeUnreached();
  for (size_t site = 0; site < sites_.size(); ++site) {
    for (const size_t layer : sites_[site].layers) layers_[layer].sites.push_back(site);
  }
}

void ErrorBudget::priceWeights(const Encoding* quantized, const Progress& progress) {
  Stage stage(progress, "Pricing the weights", std::ssize(layers_));
  const auto price = [&](int64_t i) {
    stage.advance();
    const PreparedLayer& prepared = prepared_->layers[i];
    if (prepared.users.empty()) return;
    const LayerEncoding* encoded = quantized ? &quantized->layers[i] : nullptr;
    const LayerGains& gains = gains_->layers[i];
    layers_[i] = {.prices = std::make_unique<WeightPrices>(
                      prepared, gains, encoded && encoded->equalized ? &encoded->values : nullptr),
                  .isReached = gains.isReached(),
                  .calibrated = !encoded                      ? Activations::Float
                                : encoded->dynamicWhereNested ? Activations::Dynamic
                                                              : encoded->scheme.activations};
  };
  parallelFor(std::ssize(layers_), price);
}

// A layer that no gradient comes back to is run alone.
void ErrorBudget::measureUnknown(const Workspace& workspace, const Plan& basis, Aim aim,
                                 const Progress& progress) {
  std::vector<size_t> unknown;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (layers_[i].prices && !gains_->layers[i].isKnown) unknown.push_back(i);
  }
  if (unknown.empty()) return;

  const Plan background{.defaults = {.format = Format::Float}, .fallsBack = false, .judging = basis.judging};
  Preparation preparation = Preparation::forCalibration();
  preparation.opset = 13;  // for scales by channel
  const Prober prober(workspace, background, preparation, false,
                      workspace.quantizer().gainMeter().objectiveOf(basis.judging, progress), progress);
  const Subset subset = Subset::of(*workspace.data().calibration, Subset::Role::Test, kSpotCheck);
  const auto measure = [&](const Plan& plan) {
    const Quality quality = prober.measure(plan, subset, progress.silent());
    const double loss = aim == Aim::Outputs
                            ? quality.outputNoise
                            : std::fmax(quality.steady.loss(), aim == Aim::Steady ? 0 : quality.taskNoise);
    return std::isnan(loss) ? 0 : std::min(loss, 100.0);
  };
  const double silence = measure(background);
  const auto lossWith = [&](size_t layer, const Scheme& scheme) {
    Plan alone = background;
    alone.layers[model_->layers[layer].id] = scheme;
    return std::max(0.0, measure(alone) - silence);
  };

  Stage stage(progress, "Running layers that have no gradient", std::ssize(unknown));
  const auto run = [&](int64_t place) {
    const size_t index = unknown[place];
    PricedLayer& layer = layers_[index];
    const Scheme coarse{.format = Format::Int5};  // well above the noise of float arithmetic
    const double price = layer.prices->lossOf({coarse}, false);
    layer.scale = price > 0 ? lossWith(index, coarse) / price : 0;
    layer.isReached = layer.scale > 0;
    const Setting setting = settingOf(index, {.activations = basis.defaults.activations});
    const Scheme& own = setting.scheme;
    ActivationSite site{own.isCalibrated() ? ActivationSite::Kind::Pair : ActivationSite::Kind::Dynamic,
                        {index},
                        own.hasWideActivations() ? 16 : 8};
    if (own.activations != Activations::Float)
      site.loss = std::max(0.0, lossWith(index, own) - weightLoss(index, setting));
    return site;
  };
  mapInOrder(0, std::ssize(unknown), 1, run, [&](int64_t, const ActivationSite& site) {
    sites_.push_back(site);
    sites_.push_back(
        {ActivationSite::Kind::Blocks, site.layers, 8, site.loss});  // of which nothing better is known
    stage.advance();
  });
}

void ErrorBudget::assumeUnreached() {
  std::vector<double> wholes;
  for (const PricedLayer& layer : layers_) {
    if (layer.isReached) wholes.push_back(layer.scale * layer.prices->lossOfAll());
  }
  std::ranges::sort(wholes);
  for (PricedLayer& layer : layers_) {
    const double own = layer.prices && !layer.isReached ? layer.prices->lossOfAll() : 0;
    if (own > 0) layer.scale = (wholes.empty() ? 1 : wholes[wholes.size() / 2]) / own;
  }
}

Setting ErrorBudget::settingOf(size_t layer, const Scheme& asked, std::optional<Fallback> fallback) const {
  Scheme scheme = asked;
  // Only the samples show which inputs have no range.
  const Activations calibrated = layers_[layer].calibrated;
  if (scheme.isCalibrated() && (calibrated == Activations::Float || calibrated == Activations::Dynamic))
    scheme.activations = calibrated;
  const FitContext context{basis_, kNewestOpset, "", [this](size_t i) { return bearRounding_.contains(i); }};
  const LayerEncoding fitted = fitScheme(context, *model_, *prepared_, layer, scheme, fallback);
  return {fitted.scheme, fitted.kernel(), fitted.widened};
}

Settings ErrorBudget::settingsOf(const Plan& plan) const {
  Settings settings;
  settings.reserve(layers_.size());
  for (const Layer& layer : model_->layers) {
    const Safeguard* safeguard = plan.safeguardOf(layer);
    settings.push_back(
        settingOf(settings.size(), plan.schemeOf(layer), safeguard ? safeguard->activations : std::nullopt));
  }
  return settings;
}

double ErrorBudget::weightLoss(size_t layer, const Setting& setting) const {
  const PricedLayer& own = layers_[layer];
  const PreparedLayer& prepared = prepared_->layers[layer];
  if (!own.prices || infoOf(setting.scheme.format).bits >= bitsOf(model_->layers[layer].source.type))
    return 0;
  return own.scale * own.prices->lossOf(setting, backendOf(target_).saturates(setting.scheme, prepared));
}

double ErrorBudget::lossAt(const ActivationSite& site, const Setting& setting) {
  const Scheme& scheme = setting.scheme;
  if (site.kind == ActivationSite::Kind::Blocks) return setting.roundsInputInBlocks() ? site.loss : 0;
  if (site.kind == ActivationSite::Kind::Dynamic)
    return scheme.activations == Activations::Dynamic ? site.loss : 0;
  return scheme.isCalibrated()
             ? site.loss * std::exp2(2 * (site.bits - (scheme.hasWideActivations() ? 16 : 8)))
             : 0;
}

double ErrorBudget::activationLoss(size_t layer, const Setting& setting) const {
  double loss = 0;
  for (const size_t site : layers_[layer].sites) loss += lossAt(sites_[site], setting);
  return loss;
}

double ErrorBudget::activationShare(size_t layer, const Setting& setting) const {
  double loss = 0;
  for (const size_t site : layers_[layer].sites)
    loss += lossAt(sites_[site], setting) / static_cast<double>(sites_[site].layers.size());
  return loss;
}

double ErrorBudget::lossAround(std::span<const size_t> layers, const Settings& settings) const {
  double loss = 0;
  std::set<size_t> sites;
  for (const size_t layer : layers) {
    if (reaches(layer)) loss += weightLoss(layer, settings[layer]);
    sites.insert(layers_[layer].sites.begin(), layers_[layer].sites.end());
  }
  for (const size_t site : sites) {
    double worst = 0;
    for (const size_t layer : sites_[site].layers)
      worst = std::max(worst, lossAt(sites_[site], settings[layer]));
    loss += worst;
  }
  return loss;
}

double ErrorBudget::lossOf(const Settings& settings) const {
  std::vector<size_t> all(layers_.size());
  std::iota(all.begin(), all.end(), 0);
  return lossAround(all, settings);
}

MetricValue ErrorBudget::valueOf(double loss) const {
  if (!metric_) return {};
  const double exact = metric_->valueOf(0);
  return {metric_, metric_->valueAt(loss, exact), exact};
}

double ErrorBudget::bytesOf(size_t layer, const Setting& setting) const {
  const Scheme& scheme = setting.scheme;
  const FormatInfo& format = infoOf(scheme.format);
  const TensorSource& stored = model_->layers[layer].source;
  if (!layers_[layer].prices || format.bits >= bitsOf(stored.type))
    return static_cast<double>(stored.byteSize());
  const Grid grid{.format = scheme.format,
                  .tiling = tile(prepared_->layers[layer].layout, scheme.granularity)};
  const bool inBlocks = scheme.granularity.kind == Granularity::Kind::Block;
  const bool isPacked = setting.roundsInputInBlocks() || setting.kernel == Kernel::PackedInFloat;
  const double zeroPoint = scheme.isSymmetric()                ? 0
                           : setting.kernel == Kernel::Packed2 ? 0.25
                           : format.bits <= 4 && isPacked      ? 0.5
                                                               : 1;
  const double scale = setting.widened ? (inBlocks ? 1 : 4) : gridSettingsOf(scheme).preferHalfScales ? 2 : 4;
  const double perTile = format.hasScale() ? scale + zeroPoint : 0;
  const double shared =
      setting.widened && inBlocks ? 4 * static_cast<double>(prepared_->layers[layer].layout.channels) : 0;
  // Roughly what the nodes that decode it take.
  const size_t planes = format.bits < 8 ? planesOf(scheme.format).size() : 0;
  const double nodes = 120 + 170 * static_cast<double>(planes) + (inBlocks ? 240 : 0);
  return static_cast<double>(storedBytes(grid)) + perTile * static_cast<double>(grid.tiling.tileCount()) +
         shared + nodes;
}

double ErrorBudget::bytesOf(const Settings& settings) const {
  double bytes = 0;
  for (size_t i = 0; i < settings.size(); ++i) bytes += bytesOf(i, settings[i]);
  // Each width has tables for its planes, which all its layers share.
  std::set<Format> formats;
  for (const Setting& setting : settings) formats.insert(setting.scheme.format);
  for (const Format format : formats)
    bytes += infoOf(format).bits < 8 ? 120 + 280 * static_cast<double>(planesOf(format).size()) : 0;
  return bytes;
}

std::shared_ptr<const ErrorBudget> errorBudgetOf(const Workspace& workspace, const Plan& plan,
                                                 const Progress& progress, BudgetOptions options) {
  Scheme defaults = plan.defaults;

  const auto take = [&](const Scheme& scheme) {
    if (!defaults.isCalibrated() && scheme.activations != Activations::Float)
      defaults.activations = scheme.activations;
  };

  take({.activations = options.activations});
  for (const auto& [id, scheme] : plan.layers) take(scheme);
  if (!options.depth)
    options.depth =
        asksForGptq(plan) && !workspace.data().calibration->synthetic ? Depth::Gptq : Depth::Quick;

  // Only the grids of activations depend on more than the target and the judging.
  Plan basis = floatPlan(plan);
  if (defaults.activations != Activations::Float) {
    basis = onlyDefaults(plan);
    basis.defaults = defaults;
    basis.defaults.rounding = Rounding::Nearest;
  }
  const auto make = [&] { return ErrorBudget(workspace, basis, options, progress); };
  const auto weigh = [](const ErrorBudget& budget) {
    return std::min<int64_t>(loadedBytes(budget.model()), std::ssize(budget.model().layers) << 17);
  };
  return workspace.caches().budgets.get(fingerprint(identityOf(basis), options.aim, *options.depth), make,
                                        weigh);
}

}  // namespace quantscope
