#include "core/search/search_space.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/backend/backend.h"
#include "core/plan/edits.h"
#include "core/quantize/quantizer.h"
#include "core/search/apportion.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

constexpr int64_t kProbeSamples = 32;
constexpr size_t kMostRunAlone = 64;    // layers; beyond, runs of many layers at once stand in
constexpr size_t kMostCloseCalls = 24;  // a round
constexpr double kAnchorBits = 4;
constexpr double kFaintest = 1e-30;
// An offer that is thought to add less than this share of a plan's noise is not worth a run.
constexpr double kSlightShare = 0.002;
constexpr double kFilesForAllWork = 10;
constexpr double kFilesForAllTime = 100;
constexpr std::array<int64_t, 2> kBlockSizes{128, 32};

double guessBytes(const Scheme& scheme, const PreparedLayer& layer) {
  const FormatInfo& format = infoOf(scheme.format);
  if (format.coding == Coding::Kept) return static_cast<double>(layer.values.byteSize());
  Grid grid{.format = scheme.format, .tiling = tile(layer.layout, scheme.granularity)};
  const double perTile =
      format.hasScale() ? (gridSettingsOf(scheme).preferHalfScales ? 2 : 4) + !scheme.isSymmetric() : 0;
  // Roughly what the nodes that decode it take.
  const double nodes =
      (format.bits == 4 || format.bits >= 8 ? 120 : 400) + (scheme.granularity.kind == Kind::Block ? 120 : 0);
  return static_cast<double>(storedBytes(grid)) + perTile * static_cast<double>(grid.tiling.tileCount()) +
         nodes;
}

// Noise relative to other schemes', on the hopeful side, so that a promising one gets its chance.
double guessNoise(const Scheme& scheme) {
  const FormatInfo& format = infoOf(scheme.format);
  if (format.coding == Coding::Kept) return 0;
  const double precision = format.coding == Coding::Cast ? 13 : format.bits;
  const double finer =
      scheme.granularity.kind == Kind::Block ? (scheme.granularity.blockSize < 64 ? 0.5 : 0.7) : 1;
  return std::exp2(-2 * precision) * finer * (scheme.isSymmetric() ? 1 : 0.75);
}

std::vector<Scheme> variantsOf(Scheme scheme, const ChannelLayout& layout) {
  if (infoOf(scheme.format).bits >= 8) return {scheme};
  std::vector<Granularity> granularities{{Kind::Channel}};
  for (const int64_t size : kBlockSizes) {
    if (std::max(layout.outer, layout.inner) >= 2 * size) granularities.push_back({Kind::Block, size});
  }
  std::vector<Scheme> variants;
  for (const Granularity& granularity : granularities) {
    scheme.granularity = granularity;
    for (const Symmetry symmetry : {Symmetry::Automatic, Symmetry::Asymmetric}) {
      scheme.symmetry = symmetry;
      if (symmetry == Symmetry::Automatic || infoOf(scheme.format).bits >= 2) variants.push_back(scheme);
    }
  }
  return variants;
}

bool isWorthOffering(Format format, const Scheme& own, const PreparedLayer& layer, const Target& target,
                     SearchSpace::Price price) {
  using Price = SearchSpace::Price;
  const double bits = infoOf(format).bits;
  if (format != Format::Float && bits >= bitsOf(layer.values.type)) return false;
  // Any other width would leave the packed kernels that this target is for.
  if (target.highPrecisionEmbeddings && layer.packable && bits != 4 && bits != 8) return false;
  // Kernels exist for 8-bit weights, and some for 4; wider ones serve only where the activations are given
  // up.
  if (price == Price::Bytes) return own.activations == Activations::Float || bits <= 8;
  return bits >= 8 || (price == Price::Time && bits == 4);
}

Scheme inFormat(const Scheme& own, Format format) {
  const double bits = infoOf(format).bits;
  Scheme scheme = own;
  if (bits != infoOf(own.format).bits || infoOf(own.format).coding != Coding::Integer) {
    scheme = {.format = format,
              .rounding = own.rounding,
              .reducedRange = own.reducedRange,
              .activations = own.activations,
              .activationRange = own.activationRange};
  }
  if (bits > 8) scheme.rounding = Rounding::Nearest;
  return scheme;
}

// Multiplications for one sample, up to a factor.
double workOf(const PreparedLayer& layer, const Calibration& calibration) {
  double work = 0;
  for (const Product& product : layer.products) {
    const bool convolves = product.isConvolution();
    const auto seen = calibration.values.find(convolves ? product.result() : product.input());
    if (seen == calibration.values.end()) continue;
    const int64_t each =
        convolves ? layer.layout.outer * layer.layout.inner : layer.layout.channels * product.taps;
    work += static_cast<double>(seen->second.distribution.finiteCount()) * static_cast<double>(each);
  }
  return work;
}

}  // namespace

std::vector<size_t> freeLayers(const Model& model, const Plan& plan) {
  std::vector<size_t> layers;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    const bool large = layer.source.size() >= plan.minElements || plan.layers.contains(layer.id);
    if (layer.quantizable && large && !plan.pinned.contains(layer.id) &&
        plan.schemeOf(layer).scaleGroup.empty())
      layers.push_back(i);
  }
  return layers;
}

std::vector<Format> searchFormats(const Target& target) {
  using enum Format;
  std::vector<Format> formats{Binary, Ternary, Int2, Int3, Int4, Int5, Int6, Int8, Fp16, Float};
  std::erase_if(formats,
                [&](Format format) { return constrain({.format = format}, target).format != format; });
  return formats;
}

SearchSpace::SearchSpace(const Workspace& workspace, Plan plan, Price price,
                         const CrossValidation& validation, Noise steering, const Progress& progress)
    : model_(workspace.model()),
      plan_(std::move(plan)),
      price_(price),
      hasRealSamples_(!workspace.data().calibration->synthetic),
      validation_(validation),
      steering_(std::move(steering)) {
  const auto prepared = validation.resolve(floatPlan(plan_), progress).prepared;
  const bool gptq = steering_ && hasRealSamples_;
  Choice anchors;
  for (const size_t layer : freeLayers(model_, plan_)) {
    if (prepared->layers[layer].users.empty()) continue;
    anchors.push_back(slots_.emplace_back(makeSlot(layer, prepared->layers[layer], gptq)).anchor);
  }
  if (price == Price::FloatWork) countWork(workspace, *prepared, progress);
  if (price == Price::Time) timeWork(workspace, progress);
  weighWork();
  encode(anchors, progress);
  if (!steering_) return;
  measureAnchors(progress);
  if (gptq && !isDeep()) chooseRounding(progress);
  guessUnreached(progress);
}

bool SearchSpace::isDeep() const {
  return slots_.size() > kMostRunAlone;
}

// Quantized activations have no guess, so they are measured too.
void SearchSpace::measureAnchors(const Progress& progress) {
  std::map<std::optional<Activations>, std::vector<Pick>> alike;
  for (Slot& slot : slots_) {
    for (Option& option : slot.options) {
      if (&option == &slot.options[slot.anchor]) {
        alike[std::nullopt].emplace_back(&slot, &option);
      } else if (price_ != Price::Bytes && option.scheme.activations != Activations::Float) {
        alike[option.scheme.activations].emplace_back(&slot, &option);
      }
    }
  }
  for (const auto& [activations, picks] : alike) {
    if (isDeep()) {
      apportion(picks, progress);
      continue;
    }
    Stage stage(progress, "Measuring each layer alone", std::ssize(picks));
    for (const auto& [slot, option] : picks) {
      option->outputNoise = measureAlone(*slot, option->scheme, progress);
      stage.advance();
    }
  }
}

void SearchSpace::apportion(std::span<const Pick> picks, const Progress& progress) {
  std::vector<std::string> titles;
  titles.reserve(picks.size());
  for (const auto& [slot, option] : picks) titles.push_back(model_.layers[slot->layer].title);
  const std::vector<double> noises = apportionNoise(titles, [&](std::span<const size_t> members) {
    progress.report("Measuring groups of layers");
    std::vector<std::pair<size_t, Scheme>> layers;
    layers.reserve(members.size());
    for (const size_t i : members) layers.emplace_back(picks[i].first->layer, picks[i].second->scheme);
    return measureTogether(layers, progress);
  });
  for (size_t i = 0; i < picks.size(); ++i) {
    picks[i].second->outputNoise = std::max(kFaintest, noises[i]);
    picks[i].second->apportioned = true;
  }
}

void SearchSpace::countWork(const Workspace& workspace, const PreparedModel& prepared,
                            const Progress& progress) {
  const auto calibration = workspace.quantizer().calibrator().calibration(progress);
  for (Slot& slot : slots_) {
    for (Option& option : slot.options) {
      if (option.scheme.activations == Activations::Float)
        option.work = workOf(prepared.layers[slot.layer], *calibration);
    }
  }
}

// One profile for each kind of kernel, with all layers that can have it.
void SearchSpace::timeWork(const Workspace& workspace, const Progress& progress) {
  const auto kindOf = [](const Scheme& scheme) {
    return std::tuple(scheme.format, scheme.activations, scheme.granularity.kind);
  };
  std::map<decltype(kindOf({})), Plan> plans;
  for (const Slot& slot : slots_) {
    for (Option option : slot.options) {
      option.scheme.rounding = Rounding::Nearest;
      Plan& plan = plans.try_emplace(kindOf(option.scheme), floatPlan(plan_)).first->second;
      plan.layers.emplace(model_.layers[slot.layer].id, option.scheme);
    }
  }
  Stage stage(progress, "Timing the layers", std::ssize(plans));
  for (const auto& [kind, plan] : plans) {
    const std::vector<LayerTime> times = timeLayers(workspace, plan, progress.silent());
    for (Slot& slot : slots_) {
      for (Option& option : slot.options) {
        if (kindOf(option.scheme) == kind) option.work = times[slot.layer].milliseconds;
      }
    }
    stage.advance();
  }
}

// Puts work in bytes, so that speed comes first but a slight gain does not double the file.
void SearchSpace::weighWork() {
  double work = 0;
  double bytes = 0;
  for (const Slot& slot : slots_) {
    work += slot.options[slot.anchor].work;
    bytes += slot.options[slot.anchor].bytes;
  }
  const double files = price_ == Price::Time ? kFilesForAllTime : kFilesForAllWork;
  for (Slot& slot : slots_) {
    for (Option& option : slot.options) option.work *= work > 0 ? files * bytes / work : 0;
  }
}

// Those other than float that a layer is offered.
std::vector<Activations> SearchSpace::activationsFor(const Scheme& own, const PreparedLayer& prepared) const {
  std::vector<Activations> kinds;
  if (own.activations != Activations::Float) kinds.push_back(own.activations);
  if (price_ != Price::Time || prepared.products.empty()) return kinds;
  if (!own.isCalibrated() && hasRealSamples_) kinds.push_back(Activations::UInt8);
  if (own.activations != Activations::Dynamic && !prepared.products.front().isConvolution())
    kinds.push_back(Activations::Dynamic);
  return kinds;
}

SearchSpace::Slot SearchSpace::makeSlot(size_t layer, const PreparedLayer& prepared, bool gptq) const {
  const Target& target = findTarget(plan_.target);
  Scheme own = plan_.schemeOf(model_.layers[layer]);
  if (own.format == Format::Float) own = plan_.defaults;
  if (prepared.products.empty()) own.activations = Activations::Float;
  const bool onlyProducts = prepared.packable || prepared.products.size() == prepared.users.size();
  own.rounding = gptq && prepared.dense && onlyProducts ? Rounding::Gptq : Rounding::Nearest;

  Slot slot{.layer = layer};
  const auto offer = [&](const Scheme& scheme) {
    const Scheme allowed = constrain(scheme, target);
    const bool isSame = allowed.format == scheme.format && allowed.activations == scheme.activations;
    if (isSame && std::ranges::count(slot.options, allowed, &Option::scheme) == 0)
      slot.options.push_back({allowed, guessBytes(allowed, prepared)});
  };
  for (const Format format : searchFormats(target)) {
    if (!isWorthOffering(format, own, prepared, target, price_)) continue;
    Scheme scheme = inFormat(own, format);
    if (price_ != Price::Bytes) {
      for (const Activations activations : activationsFor(own, prepared)) {
        scheme.activations = activations;
        if (infoOf(format).bits == 8) offer(scheme);
      }
      scheme.activations = Activations::Float;
    }
    std::ranges::for_each(variantsOf(scheme, prepared.layout), offer);
  }
  if (slot.options.empty()) slot.options.push_back({own, guessBytes(own, prepared)});

  const auto distance = [&](const Option& option) {
    return std::pair(std::abs(infoOf(option.scheme.format).bits - (price_ == Price::Bytes ? kAnchorBits : 8)),
                     option.scheme.activations != Activations::Float);
  };
  slot.anchor = std::ranges::min_element(slot.options, {}, distance) - slot.options.begin();
  return slot;
}

// A branch that the samples never take would seem to need no bits at all, so it counts as an ordinary layer.
void SearchSpace::guessUnreached(const Progress& progress) {
  const double silence = steering_(validation_.probe(floatPlan(plan_), kProbeSamples, progress.silent()));
  std::vector<double> noises;
  for (Slot& slot : slots_) {
    const double noise = *slot.options[slot.anchor].outputNoise;
    slot.reached = noise > std::max(kFaintest, 1.001 * silence);
    if (slot.reached) noises.push_back(noise);
  }
  if (noises.empty()) return;
  std::ranges::sort(noises);
  for (Slot& slot : slots_) {
    if (!slot.reached) slot.options[slot.anchor].outputNoise = noises[noises.size() / 2];
  }
}

// With few samples for its width, GPTQ can fit them and do worse on others.
void SearchSpace::chooseRounding(const Progress& progress) {
  Stage stage(progress, "Comparing roundings", std::ssize(slots_));
  Choice anchors;
  for (Slot& slot : slots_) {
    anchors.push_back(slot.anchor);
    Option& anchor = slot.options[slot.anchor];
    Scheme nearest = anchor.scheme;
    nearest.rounding = Rounding::Nearest;
    const double noise =
        nearest == anchor.scheme ? *anchor.outputNoise : measureAlone(slot, nearest, progress);
    if (noise < 0.7 * *anchor.outputNoise) {
      for (Option& option : slot.options) option.scheme.rounding = Rounding::Nearest;
      anchor.outputNoise = noise;
      anchor.ownNoise.reset();
    }
    stage.advance();
  }
  encode(anchors, progress);
}

double SearchSpace::measureTogether(std::span<const std::pair<size_t, Scheme>> layers,
                                    const Progress& progress) const {
  Plan alone = floatPlan(plan_);
  for (const auto& [layer, scheme] : layers) {
    Scheme& own = alone.layers[model_.layers[layer].id] = scheme;
    if (price_ == Price::Bytes) dropActivations(own);  // no offer changes them
  }
  return std::max(kFaintest, steering_(validation_.probe(alone, kProbeSamples, progress.silent())));
}

double SearchSpace::measureAlone(const Slot& slot, const Scheme& scheme, const Progress& progress) const {
  return measureTogether(std::array{std::pair(slot.layer, scheme)}, progress);
}

bool SearchSpace::encode(const Choice& choice, const Progress& progress) {
  Plan unknown = floatPlan(plan_);
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Option& option = slots_[i].options[choice[i]];
    if (option.ownNoise || !infoOf(option.scheme.format).hasScale()) continue;
    dropActivations(unknown.layers[model_.layers[slots_[i].layer].id] = option.scheme);
  }
  if (unknown.layers.empty()) return false;

  const Encoding encoding = validation_.resolve(unknown, progress);
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (!unknown.layers.contains(model_.layers[slot.layer].id)) continue;
    const LayerEncoding& layer = encoding.layers[slot.layer];
    double noise = 0;
    if (layer.weight) {
      noise = layer.scheme.rounding == Rounding::Gptq ? layer.weight->outputNoise : layer.weight->error.noise;
      slot.signal = std::max(kFaintest, layer.weight->error.signal);
    }
    slot.options[choice[i]].ownNoise = std::max(kFaintest, noise);
  }
  return true;
}

double SearchSpace::ownNoiseOf(const Slot& slot, const Option& option) {
  const Option& anchor = slot.options[slot.anchor];
  if (option.ownNoise) return *option.ownNoise;
  return anchor.ownNoise.value_or(kFaintest) * guessNoise(option.scheme) /
         std::max(kFaintest, guessNoise(anchor.scheme));
}

// Gains drift with the size of the error, so those measured at a like width count most.
double SearchSpace::noiseOf(const Slot& slot, const Option& option) {
  const auto isLike = [&](const Option& other) {
    return other.scheme.activations == option.scheme.activations;
  };
  double logGains = 0;
  double weights = 0;
  for (const Option& other : slot.options) {
    if (!other.outputNoise || !isLike(other)) continue;
    const double apart = infoOf(other.scheme.format).bits - infoOf(option.scheme.format).bits;
    const double weight = (other.apportioned ? 0.01 : 1) / (1 + apart * apart);
    logGains += weight * std::log(*other.outputNoise / std::max(kFaintest, ownNoiseOf(slot, other)));
    weights += weight;
  }
  return ownNoiseOf(slot, option) * (weights > 0 ? std::exp(logGains / weights) : 1 / slot.signal);
}

Knapsack SearchSpace::knapsack() const {
  Knapsack knapsack;
  for (const Slot& slot : slots_) {
    std::vector<Item>& group = knapsack.emplace_back();
    for (const Option& option : slot.options) {
      group.push_back({option.bytes + option.work, noiseOf(slot, option)});
    }
  }
  return knapsack;
}

Plan SearchSpace::planOf(const Choice& choice) const {
  Plan plan = plan_;
  for (size_t i = 0; i < slots_.size(); ++i)
    plan.layers[model_.layers[slots_[i].layer].id] = slots_[i].options[choice[i]].scheme;
  return plan;
}

int64_t SearchSpace::bytesOf(const Choice& choice) const {
  double bytes = 0;
  for (size_t i = 0; i < slots_.size(); ++i) bytes += slots_[i].options[choice[i]].bytes;
  return std::llround(bytes);
}

Choice SearchSpace::settle(const std::function<Choice(const Knapsack&)>& choose, const Progress& progress) {
  while (true) {
    progress.report("Choosing widths");
    Choice choice = choose(knapsack());
    if (!encode(choice, progress.silent())) return choice;
  }
}

void SearchSpace::probe(const Choice& choice, const Progress& progress) {
  if (!steering_) return;
  const double total = totalOf(knapsack(), choice).noise;
  std::vector<Pick> unsure;
  for (size_t i = 0; i < slots_.size(); ++i) {
    Option& option = slots_[i].options[choice[i]];
    if (slots_[i].reached && (!option.outputNoise || option.apportioned) &&
        noiseOf(slots_[i], option) > kSlightShare * total)
      unsure.emplace_back(&slots_[i], &option);
  }
  if (isDeep()) {
    std::ranges::stable_sort(unsure, std::greater(),
                             [](const Pick& pick) { return noiseOf(*pick.first, *pick.second); });
    unsure.resize(std::min(unsure.size(), kMostCloseCalls));
  }
  Stage stage(progress, "Measuring the chosen widths", std::ssize(unsure));
  for (const auto& [slot, option] : unsure) {
    option->outputNoise = measureAlone(*slot, option->scheme, progress);
    option->apportioned = false;
    stage.advance();
  }
}

}  // namespace quantscope
