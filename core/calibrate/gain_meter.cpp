#include "core/calibrate/gain_meter.h"

#include <fmt/format.h>

#include <numeric>

#include "core/calibrate/gain_observer.h"
#include "core/gradient/branches.h"
#include "core/gradient/spelling/spelling.h"
#include "core/runtime/remembered.h"

namespace quantscope {
namespace {

// The headline and the user's command change no gradient.
Judging whatIsJudged(const Judging& judging) {
  return {.task = judging.task, .outputs = judging.outputs};
}

Subset subsetFor(GainRequest::Depth depth, const Model& model, const Samples& samples) {
  constexpr int64_t kQuickWork = 80'000'000'000;  // tokens × bytes of weights
  constexpr Budget kThorough{.samples = 256, .tokens = 32'768};
  if (depth == GainRequest::Depth::Gptq) return Subset::of(samples, Subset::Role::Fit, kThorough).sorted();
  const Budget quick{16, std::min(kThorough.tokens, kQuickWork / std::max<int64_t>(loadedBytes(model), 1))};
  return Subset::of(samples, Subset::Role::Test, depth == GainRequest::Depth::Quick ? quick : kThorough);
}

void finish(WeightGains& gains, int64_t width, double samples) {
  for (double& gain : gains.channels) gain /= samples;
  for (auto group = gains.inputs.begin(); group != gains.inputs.end(); group += width) {
    const double sum = std::reduce(group, group + width);
    std::for_each(group, group + width, [&](double& gain) { gain = sum > 0 ? gain / sum : 0; });
  }
}

// From sums to means.
void finish(Gains& gains, const PreparedModel& model) {
  const auto samples = static_cast<double>(gains.sampleCount);
  for (size_t i = 0; i < gains.layers.size(); ++i) {
    LayerGains& layer = gains.layers[i];
    for (WeightGains* part : {&layer.products, &layer.others}) {
      layer.isKnown =
          layer.isKnown && std::isfinite(std::reduce(part->channels.begin(), part->channels.end()));
      finish(*part, model.layers[i].layout.outer * model.layers[i].layout.inner, samples);
    }
    if (!layer.isKnown) layer = {.isKnown = false};
    layer.multiplications /= samples;
    layer.inputs /= samples;
    // The map's order is its own, and the sum must not depend on it.
    double rows = 0;
    for (const auto& [sample, own] : std::map(layer.rowGains.begin(), layer.rowGains.end())) {
      layer.meanRowGain += std::reduce(own.begin(), own.end(), 0.0);
      rows += static_cast<double>(own.size());
    }
    layer.meanRowGain /= std::max(rows, 1.0);
  }
  for (double& loss : gains.perturbations) loss = std::isfinite(loss) ? loss / samples : 0;
  gains.otherMultiplications /= samples;
}

int64_t bytesOfGains(const Gains& gains) {
  int64_t bytes = 0;
  for (const LayerGains& layer : gains.layers) {
    bytes += 8 * std::ssize(layer.products.channels) + 16 * std::ssize(layer.products.inputs) +
             8 * std::ssize(layer.others.channels);
    for (const auto& [sample, rows] : layer.rowGains) bytes += 4 * std::ssize(rows);
  }
  return bytes;
}

}  // namespace

std::shared_ptr<const Objective> GainMeter::objectiveOf(const Judging& judging,
                                                        const Progress& progress) const {
  return references_.objective(whatIsJudged(judging), calibrator_.samples(), progress);
}

std::shared_ptr<const Gains> GainMeter::measure(const GainRequest& request, const Progress& progress) const {
  Fingerprint key = fingerprint(
      "gains", preparer_.prepare({}, progress)->variant().identity(), calibrator_.samples().identity,
      objectiveOf(request.judging, progress)->identity(), request.aim, request.depth, request.correctsBiases);
  for (const Perturbation& each : request.perturbations)
    key = fingerprint(key, each.tap.name(), each.identity);
  if (auto known = gains_.find(key)) return known;

  // A pass may take minutes, and who waits for it must still be able to stop.
  const auto lock = awaitLock(passing_, progress);
  const auto recallOrGather = [&] {
    if (auto known = recall<Gains>(key)) return std::move(*known);
    Gains gains = gather(request, progress);
    remember(key, gains);
    return gains;
  };
  return gains_.get(key, recallOrGather, bytesOfGains);
}

Guidance GainMeter::guidance(const Judging& judging, const Progress& progress) const {
  return {identityOf(whatIsJudged(judging)), [this, judging, &progress] {
            return measure({.judging = judging, .depth = GainRequest::Depth::Gptq}, progress);
          }};
}

// A spelling knows no ranks, so a rare form of a fused operator shows only when it runs.
Gains GainMeter::gather(const GainRequest& request, const Progress& progress) const {
  try {
    return gather(request, true, progress);
  } catch (const Error&) {
    return gather(request, false, progress);
  }
}

Gains GainMeter::gather(const GainRequest& request, bool spellsOut, const Progress& progress) const {
  Preparation preparation = Preparation::forCalibration();
  preparation.opset = kGradientOpset;
  const auto folded = preparer_.prepare(preparation, progress);
  const Subset subset = subsetFor(request.depth, model_, calibrator_.samples());
  Gains gains{.layers = std::vector<LayerGains>(model_.layers.size()),
              .perturbations = std::vector<double>(request.perturbations.size()),
              .sampleCount = subset.count()};
  if (folded->network->opset() < kGradientOpset) {
    std::ranges::fill(gains.layers, LayerGains{.isKnown = false});
    gains.obstacles = {fmt::format("any operator of opset {}", folded->network->opset())};
    return gains;
  }

  const Runner& runner = preparer_.runner();
  const auto objective = objectiveOf(request.judging, progress);
  const auto calibration = request.correctsBiases ? calibrator_.calibration(progress) : nullptr;
  std::set<std::string> obstacles;
  for (auto [network, own] :
       pathsTaken(runner, {references_.exposed(folded->network), subset}, folded->cuts, progress)) {
    if (auto spelled = spellsOut ? spellOutFusedOperators(*network) : std::nullopt)
      network = std::make_shared<Network>(std::move(*spelled));
    const auto path = network == folded->network ? folded : std::make_shared<PreparedModel>(model_, network);
    const Variant reference = path->variant();
    // Noise counts against the signal of all samples, whichever branch they take.
    const Variant ofAll = own.count() == subset.count() ? reference : folded->variant();
    const Samples& samples = *own.samples;
    const std::vector<int64_t>& picks = own.picks;

    GainObserver observer(model_, *path, *folded, request, calibration.get(), own, gains);
    Backpropagation pass = observer.pass();
    pass.onOutputs = [&](int64_t place, Tensors outputs) {
      runner.keepReference(reference, samples, picks[place], std::move(outputs));
    };
    std::optional<Directions> directions;
    pass.directionsOf = [&](int64_t place) {
      if (!directions)
        directions.emplace(
            *objective, request.aim, subset,
            [&](int64_t sample) { return runner.referenceOutputs(ofAll, samples, sample, progress); },
            progress);
      return directions->of(picks[place]);
    };
    BackwardFront front = backpropagate(runner, network, path->cuts, own, pass, progress);
    observer.markLost(front.lost);
    obstacles.merge(front.obstacles);
  }
  gains.obstacles.assign(obstacles.begin(), obstacles.end());
  finish(gains, *folded);
  return gains;
}

}  // namespace quantscope
