#include "core/calibrate/calibrator.h"

#include <map>
#include <ranges>

#include "core/base/parallel.h"
#include "core/calibrate/followers.h"
#include "core/calibrate/tapper.h"
#include "core/calibrate/unfold.h"
#include "core/model/value_types.h"
#include "core/runtime/remembered.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

int64_t widthOf(const PreparedLayer& layer) {
  return layer.layout.outer * layer.layout.inner;
}

std::unordered_map<std::string, Observed> valuesToObserve(const PreparedModel& model, bool onRequestToo) {
  std::unordered_map<std::string, Observed> values;
  for (const PreparedLayer& layer : model.layers) {
    for (const Product& product : layer.products)
      values.try_emplace(product.input(), Observed{{}, product.trailingAxes});
  }
  for (const PreparedLayer& layer : model.layers) {
    for (const Product& product : layer.products) {
      if (product.isConvolution()) values[product.result()].trailingAxes = product.trailingAxes;
    }
  }
  for (const auto& node : model.network->proto.graph().node()) {
    const GridFlow kind = gridFlowOf(node, model.index);
    if (kind == GridFlow::Stops || (kind == GridFlow::OnRequest && !onRequestToo)) continue;
    for (int i = 0; i < activationCount(node, kind); ++i) values.try_emplace(node.input(i));
    values.try_emplace(model.afterClamp(node.output(0)));
  }
  return values;
}

// Pointwise layers are mostly rounded without these Hessians, so the others are gathered apart from them.
bool isGatheredWith(const PreparedLayer& layer, const PreparedLayer& other) {
  return layer.dense && layer.isPointwise() == other.isPointwise();
}

// Those layers in graph order, cut into runs that fit the budget; the run that holds `layer`.
std::vector<size_t> passOf(const PreparedModel& model, size_t layer, Hessian::Blocks blocks) {
  std::vector<size_t> pass;
  int64_t bytes = 0;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!isGatheredWith(model.layers[i], model.layers[layer])) continue;
    const int64_t own =
        Hessian::bytesFor(model.layers[i].products.front().groups, widthOf(model.layers[i]), blocks);
    if (!pass.empty() && bytes + own > MemoryBudget::shared().workingBytes()) {
      if (pass.back() >= layer) break;
      pass.clear();
      bytes = 0;
    }
    pass.push_back(i);
    bytes += own;
  }
  return pass;
}

int64_t heapBytesOf(const Calibration& calibration) {
  constexpr int64_t kHistogramBytes = 32 << 10;
  int64_t bytes = 0;
  for (const auto& [name, seen] : calibration.values)
    bytes += kHistogramBytes + 40 * std::ssize(seen.distribution.channelRanges());
  return bytes;
}

}  // namespace

bool Observed::isSignal() const {
  constexpr float kLargestSignal = 1e8F;
  const auto [low, high] = distribution.extremes();
  return distribution.finiteCount() > 0 && distribution.nonFiniteCount() == 0 &&
         std::max(-low, high) < kLargestSignal;
}

Calibrator::Calibrator(const Preparer& preparer, std::shared_ptr<const Samples> samples)
    : preparer_(preparer), samples_(std::move(samples)) {}

std::shared_ptr<const Calibration> Calibrator::calibration(const Progress& progress) const {
  return calibration_.get(samples_->identity, [&] { return observe(nullptr, progress); }, heapBytesOf);
}

std::shared_ptr<const Calibration> Calibrator::wholeCalibration(const PreparedModel& model,
                                                                const Progress& progress) const {
  return calibration_.get(
      fingerprint(samples_->identity, model.preparation.identity()),
      [&] { return observe(&model, progress); }, heapBytesOf);
}

Calibration Calibrator::observe(const PreparedModel* whole, const Progress& progress) const {
  Calibration result{.notRun = preparer_.whyNotRunnable(*samples_, progress)};
  if (!result.notRun.empty()) return result;

  const auto folded = preparer_.prepare(Preparation::forCalibration(), progress);
  const PreparedModel* model = whole ? whole : folded.get();
  result.values = valuesToObserve(*model, whole != nullptr);
  for (const auto& [name, port] : whole ? inferValueTypes(*whole->network) : ValueTypes()) {
    if (port.type == ElementType::Float32 && !whole->index.constant(name)) result.values.try_emplace(name);
  }
  const auto key =
      fingerprint("calibration", model->variant().identity(), samples_->identity, whole != nullptr);
  if (auto known = recall<Calibration>(key)) return std::move(*known);
  observeSamples(result, *model, !whole, progress);
  remember(key, result);
  return result;
}

void Calibrator::observeSamples(Calibration& result, const PreparedModel& model, bool keepsOutputs,
                                const Progress& progress) const {
  std::vector<std::string> taps;
  taps.reserve(result.values.size());
  for (auto& [name, observed] : result.values)
    observed.identity =
        fingerprint(samples_->identity, taps.emplace_back(name), model.preparation.identity());
  std::vector<std::vector<std::tuple<Observed*, Distribution, Shape>>> seen(samples_->count());
  Observer observer;
  observer.onTap = [&](int64_t sample, const std::string& name, const Tensor& tensor) {
    if (tensor.type() != ElementType::Float32 || tensor.size() == 0) return;
    Observed& observed = result.values.at(name);
    seen[sample].emplace_back(&observed,
                              Distribution(tensor.floats(), layoutOf(tensor.shape(), observed.trailingAxes)),
                              tensor.shape());
  };
  observer.merge = [&](int64_t sample) {
    for (const auto& [observed, distribution, shape] : std::exchange(seen[sample], {})) {
      observed->distribution += distribution;
      observed->shape = shape;
    }
  };
  const Runner& runner = preparer_.runner();
  if (keepsOutputs) {
    observer.onOutputs = [&, reference = model.variant()](int64_t sample, Tensors outputs) {
      runner.keepReference(reference, *samples_, sample, std::move(outputs));
    };
  }
  tapFloatModel(runner, model, taps, Subset::of(*samples_), observer, {"Calibrating"}, progress);
}

Interval Calibrator::range(const Observed& observed, const RangeMethod& method, int levels,
                           bool symmetric) const {
  const auto key = fingerprint(observed.identity, method.kind, method.parameter, levels, symmetric);
  return *ranges_.get(key, [&] { return observed.distribution.chooseRange(method, levels, symmetric); });
}

std::shared_ptr<const Hessian> Calibrator::hessian(const PreparedModel& model, size_t layer,
                                                   Hessian::Blocks blocks, const Guidance& guidance,
                                                   const Progress& progress) const {
  const std::vector<size_t> pass = passOf(model, layer, blocks);
  const auto weigh = [&](const HessiansByLayer& hessians) {
    int64_t bytes = 0;
    for (const auto& [owner, each] : hessians)
      bytes += Hessian::bytesFor(each->groups(), each->width(), blocks);
    return bytes;
  };
  return hessians_
      .get(
          fingerprint(pass.front(), pass.size(), model.preparation.identity(), blocks, guidance.identity),
          [&] { return recallOrGather(model, pass, blocks, guidance, progress); }, weigh)
      ->at(layer);
}

void Calibrator::keepHessian(Fingerprint key, const Hessian& hessian) const {
  remember(mix(key, samples_->identity), hessian);
  if (DiskCache::shared().isOn() || keptHessians_.find(key)) return;
  const std::string bytes = serialized(hessian);
  Tensor kept(ElementType::UInt8, {std::ssize(bytes)});
  std::ranges::copy(bytes, kept.fill<char>().begin());
  const int64_t counted = spillIfPossible({&kept, 1});
  keptHessians_.insert(key, kept, counted);
}

std::optional<Hessian> Calibrator::keptHessian(Fingerprint key) const {
  const auto kept = keptHessians_.find(key);
  return kept ? deserialized<Hessian>(std::string(kept->bytes()))
              : recall<Hessian>(mix(key, samples_->identity));
}

Calibrator::HessiansByLayer Calibrator::recallOrGather(const PreparedModel& model,
                                                       const std::vector<size_t>& layers,
                                                       Hessian::Blocks blocks, const Guidance& guidance,
                                                       const Progress& progress) const {
  const auto all =
      fingerprint("hessian", model.variant().identity(), samples_->identity, blocks, guidance.identity);
  HessiansByLayer hessians;
  for (const size_t layer : layers) {
    auto known = recall<Hessian>(mix(all, layer));
    if (!known) break;
    hessians[layer] = std::make_shared<Hessian>(std::move(*known));
  }
  if (hessians.size() == layers.size()) return hessians;
  hessians = gatherHessians(model, layers, blocks, *guidance.gains(), progress);
  for (const auto& [layer, hessian] : hessians) remember(mix(all, layer), *hessian);
  return hessians;
}

Calibrator::HessiansByLayer Calibrator::gatherHessians(const PreparedModel& model,
                                                       const std::vector<size_t>& layers,
                                                       Hessian::Blocks blocks, const Gains& gains,
                                                       const Progress& progress) const {
  HessiansByLayer hessian;
  std::multimap<std::string, std::pair<size_t, const Product*>> readers;
  RunOptions options{"Gathering Hessians"};
  for (size_t i = 0; i < layers.size(); ++i) {
    const PreparedLayer& layer = model.layers[layers[i]];
    hessian[layers[i]] = std::make_shared<Hessian>(layer.products.front().groups, widthOf(layer), blocks);
    for (const Product& product : layer.products)
      readers.insert({*options.taps.insert(product.input()).first, {i, &product}});
  }
  // A tap prevents fusions, so every pass has the same ones: the sums must not depend on the budget.
  std::vector<std::string> taps;
  for (const PreparedLayer& layer : model.layers) {
    if (isGatheredWith(layer, model.layers[layers.front()]))
      std::ranges::transform(layer.products, std::back_inserter(taps), &Product::input);
  }
  const Subset subset = Subset::of(*samples_, Subset::Role::Fit).sorted();
  // By sample and layer, from each of its products: the rows, and their shares.
  std::vector<std::vector<std::vector<std::pair<Tensor, std::vector<float>>>>> windows(subset.count());
  Observer observer;
  observer.onTap = [&](int64_t place, const std::string& name, const Tensor& tensor) {
    windows[place].resize(layers.size());
    for (auto [at, end] = readers.equal_range(name); at != end; ++at) {
      const auto& [i, product] = at->second;
      const PreparedLayer& layer = model.layers[layers[i]];
      const int64_t most = rowsWanted(widthOf(layer)) / samples_->count() + 1;
      const Tensor rows = unfold(tensor, *product, layer.values.shape, most, subset.picks[place]);
      const std::vector<float> shares =
          rowShares(gains, {&layers[i], 1}, subset.picks[place], most, rows.shape()[1]);
      windows[place][i].emplace_back(scaledRows(rows, shares), shares);
    }
  };
  observer.merge = [&](int64_t place) {
    const auto own = std::exchange(windows[place], {});
    parallelFor(std::ssize(own), [&](int64_t i) {
      for (const auto& [rows, shares] : own[i]) {
        const int64_t groups = rows.shape()[0];
        const int64_t each = rows.size() / groups;
        for (int64_t g = 0; g < groups && each > 0; ++g)
          hessian.at(layers[i])->add(g, rows.floats().subspan(g * each, each), shares);
      }
    });
  };
  tapFloatModel(preparer_.runner(), model, taps, subset, observer, options, progress);
  return hessian;
}

}  // namespace quantscope
