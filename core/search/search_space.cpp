#include "core/search/search_space.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/backend/backend.h"
#include "core/base/parallel.h"
#include "core/plan/edits.h"
#include "core/quantize/emit/stored_digits.h"
#include "core/study/timing.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

constexpr double kFilesForAllWork = 10;
constexpr double kFilesForAllTime = 100;
constexpr std::array<int64_t, 3> kBlockSizes{128, 64, 32};

// A runtime keeps each step of decoding until it has loaded the model. Within these, a model of 2 G weights
// still loads in the usual memory budget.
constexpr double kLeastRoomToDecode = 2e9;
constexpr double kRoomToDecode = 1.0 / 3;  // of the float model's size

// For each weight of a matrix that a packed kernel could read as it is stored.
double decodingBytes(const Setting& setting) {
  const FormatInfo& format = infoOf(setting.scheme.format);
  if (!format.hasScale() || setting.scheme.activations != Activations::Float) return 0;
  if (setting.kernel == Kernel::Float)
    return (format.bits < 8 ? wideningBytes(format.format, 4) : 4) + (setting.scheme.isSymmetric() ? 4 : 8);
  const bool isReadAsStored = format.bits == 4 || format.bits == 8 || setting.kernel == Kernel::Packed2;
  return isReadAsStored ? 0 : wideningBytes(format.format, format.bits < 4 ? 0.5 : 1);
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
  if (target.highPrecisionEmbeddings && bits < 2) return false;
  // Kernels take at most 8 bits; wider weights serve only where the activations are given up.
  if (price == Price::Bytes) return own.activations == Activations::Float || bits <= 8;
  // Codes that are widened at load gain no time.
  return price == Price::FloatWork || bits >= 8 || bits == 4;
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

// What a layer's options have in common.
Scheme startingScheme(const Plan& plan, const Layer& layer, const PreparedLayer& prepared, bool fits) {
  Scheme own = plan.schemeOf(layer);
  if (own.format == Format::Float) own = plan.defaults;
  if (prepared.products.empty()) own.activations = Activations::Float;
  if (fits && own.rounding == Rounding::Nearest) own.rounding = Rounding::Automatic;
  if (!prepared.dense || (!prepared.packable && prepared.products.size() < prepared.users.size()))
    own.rounding = Rounding::Nearest;
  return own;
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
  std::vector<Format> formats{Binary, Ternary, Int2, Int3, Int4, Int5, Int6, Int7, Int8, Fp16, Float};
  std::erase_if(formats,
                [&](Format format) { return constrain({.format = format}, target).format != format; });
  return formats;
}

SearchSpace::SearchSpace(const Workspace& workspace, const ErrorBudget& budget, Plan plan, Price price,
                         bool fits, const Progress& progress)
    : budget_(budget), plan_(std::move(plan)), price_(price) {
  std::vector<size_t> layers = freeLayers(budget.model(), plan_);
  std::erase_if(layers, [&](size_t layer) { return budget.prepared().layers[layer].users.empty(); });
  slots_.resize(layers.size());
  Stage stage(progress, "Pricing every width", std::ssize(layers));
  parallelFor(std::ssize(layers), [&](int64_t i) {
    slots_[i] = makeSlot(layers[i], fits);
    stage.advance();
  });
  if (price == Price::Time) timeWork(workspace, progress);
  weighWork();
  weighLoad();

  for (Slot& slot : slots_) {
    std::ranges::stable_sort(slot.options, {}, [](const Option& option) {
      return std::pair(option.bytes + option.work, option.noise);
    });
    // One that costs more must be quieter, or else the quietest so far that needs no decoding.
    double least = kInfinity;
    double leastUnloaded = kInfinity;
    std::erase_if(slot.options, [&](const Option& option) {
      const bool isOutdone = (option.load > 0 ? least : leastUnloaded) <= option.noise;
      least = std::min(least, option.noise);
      if (option.load == 0) leastUnloaded = std::min(leastUnloaded, option.noise);
      return isOutdone;
    });
    std::vector<Item>& group = knapsack_.emplace_back();
    for (const Option& option : slot.options)
      group.push_back({option.bytes + option.work, option.noise, option.load});
  }
}

// One profile for each kind of kernel, with all layers that can have it.
void SearchSpace::timeWork(const Workspace& workspace, const Progress& progress) {
  const auto kindOf = [](const Option& option) {
    return std::tuple(option.kernel, option.scheme.format, option.scheme.granularity.kind);
  };
  std::map<decltype(kindOf({})), Plan> plans;
  for (const Slot& slot : slots_) {
    for (Option option : slot.options) {
      option.scheme.rounding = Rounding::Nearest;
      Plan& plan = plans.try_emplace(kindOf(option), floatPlan(plan_)).first->second;
      plan.layers.emplace(budget_.model().layers[slot.layer].id, option.scheme);
    }
  }
  Stage stage(progress, "Timing the layers", std::ssize(plans));
  for (const auto& [kind, plan] : plans) {
    const std::vector<LayerTime> times = timeLayers(workspace, plan, progress.silent());
    for (Slot& slot : slots_) {
      for (Option& option : slot.options) {
        if (kindOf(option) == kind) option.work = times[slot.layer].milliseconds;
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
    const Option& usual = *std::ranges::min_element(slot.options, {}, [](const Option& option) {
      return std::pair(std::abs(infoOf(option.scheme.format).bits - 8),
                       option.scheme.activations != Activations::Float);
    });
    work += usual.work;
    bytes += usual.bytes;
  }
  const double files = price_ == Price::Time ? kFilesForAllTime : kFilesForAllWork;
  for (Slot& slot : slots_) {
    for (Option& option : slot.options) option.work *= work > 0 ? files * bytes / work : 0;
  }
}

// From bytes to shares of the room, or to 0 where no choice could fill that.
void SearchSpace::weighLoad() {
  const double room =
      std::max(kLeastRoomToDecode, kRoomToDecode * static_cast<double>(loadedBytes(budget_.model())));
  double most = 0;
  for (const Slot& slot : slots_) most += std::ranges::max(slot.options, {}, &Option::load).load;
  for (Slot& slot : slots_) {
    for (Option& option : slot.options) option.load = most > room ? option.load / room : 0;
  }
}

// Those other than float that a layer is offered.
std::vector<Activations> SearchSpace::activationsFor(const Scheme& own, const PreparedLayer& prepared) const {
  std::vector<Activations> kinds;
  if (own.activations != Activations::Float) kinds.push_back(own.activations);
  if (price_ != Price::Time || prepared.products.empty()) return kinds;
  if (!own.isCalibrated() && !budget_.isSynthetic()) kinds.push_back(Activations::UInt8);
  if (own.activations != Activations::Dynamic && !prepared.products.front().isConvolution())
    kinds.push_back(Activations::Dynamic);
  return kinds;
}

SearchSpace::Slot SearchSpace::makeSlot(size_t layer, bool fits) const {
  const Target& target = findTarget(plan_.target);
  const PreparedLayer& prepared = budget_.prepared().layers[layer];
  const Scheme own = startingScheme(plan_, budget_.model().layers[layer], prepared, fits);

  Slot slot{.layer = layer};
  const auto add = [&](const Scheme& scheme) {
    const Setting setting = budget_.settingOf(layer, scheme);
    const bool countsWork = price_ == Price::FloatWork && scheme.activations == Activations::Float;
    slot.options.push_back({scheme, setting.kernel, budget_.bytesOf(layer, setting),
                            countsWork ? budget_.time().workOf(layer).multiplications() : 0,
                            budget_.weightLoss(layer, setting) + budget_.activationShare(layer, setting)});
    if (prepared.packable && writesRuntimeOperators(plan_))
      slot.options.back().load = decodingBytes(setting) * static_cast<double>(prepared.layout.size());
  };
  const auto offer = [&](const Scheme& scheme) {
    const Scheme allowed = constrain(scheme, target);
    const bool isSame = allowed.format == scheme.format && allowed.activations == scheme.activations;
    if (isSame && std::ranges::count(slot.options, allowed, &Option::scheme) == 0) add(allowed);
  };
  for (const Format format : searchFormats(target)) {
    if (!isWorthOffering(format, own, prepared, target, price_)) continue;
    Scheme scheme = inFormat(own, format);
    if (price_ != Price::Bytes) {
      for (const Activations activations : activationsFor(own, prepared)) {
        scheme.activations = activations;
        const bool widens = price_ == Price::FloatWork && budget_.settingOf(layer, scheme).widened;
        if (widens || infoOf(format).bits == 8)
          std::ranges::for_each(variantsOf(scheme, prepared.layout), offer);
      }
      if (price_ == Price::FloatWork && infoOf(format).bits < 8 && !prepared.products.empty()) continue;
      scheme.activations = Activations::Float;
    }
    std::ranges::for_each(variantsOf(scheme, prepared.layout), offer);
  }
  if (slot.options.empty()) add(own);
  return slot;
}

Plan SearchSpace::planOf(const Choice& choice) const {
  Plan plan = plan_;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const LayerId& id = budget_.model().layers[slots_[i].layer].id;
    plan.layers[id] = slots_[i].options[choice[i]].scheme;
    plan.safeguards.erase(id);
  }
  return plan;
}

}  // namespace quantscope
