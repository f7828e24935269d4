#include "core/calibrate/calibrator.h"

#include <map>
#include <ranges>

#include "core/base/in_order.h"
#include "core/calibrate/followers.h"
#include "core/calibrate/tapper.h"
#include "core/calibrate/unfold.h"
#include "core/formats/convert.h"
#include "core/model/value_types.h"
#include "core/runtime/remembered.h"

namespace quantscope {
namespace {

constexpr int64_t kHessianBytesAPass = 600'000'000;
constexpr int64_t kMostOutputBytes = 64'000'000;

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

// Dense layers in graph order, cut into runs that fit the budget; the run that holds `layer`. Solitary layers
// are mostly rounded without these Hessians, so the others do not share a run with them.
std::vector<size_t> passOf(const PreparedModel& model, size_t layer, Hessian::Blocks blocks) {
  std::vector<size_t> pass;
  int64_t bytes = 0;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!model.layers[i].dense || model.layers[i].isSolitary() != model.layers[layer].isSolitary()) continue;
    const int64_t own =
        Hessian::bytesFor(model.layers[i].products.front().groups, widthOf(model.layers[i]), blocks);
    if (!pass.empty() && bytes + own > kHessianBytesAPass) {
      if (pass.back() >= layer) break;
      pass.clear();
      bytes = 0;
    }
    pass.push_back(i);
    bytes += own;
  }
  return pass;
}

int64_t bytesOf(const Calibration& calibration) {
  constexpr int64_t kHistogramBytes = 32 << 10;
  int64_t bytes = 0;
  for (const auto& [name, seen] : calibration.values)
    bytes += kHistogramBytes + 40 * std::ssize(seen.distribution.channelRanges());
  for (const std::vector<Tensor>& outputs : calibration.outputs) {
    for (const Tensor& output : outputs) bytes += output.byteSize();
  }
  return bytes;
}

bool isNumeric(const Tensor& tensor) {
  return isConvertible(tensor.type());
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
  return calibration_.get(samples_->identity, [&] { return observe(nullptr, progress); }, bytesOf);
}

std::shared_ptr<const Calibration> Calibrator::wholeCalibration(const PreparedModel& model,
                                                                const Progress& progress) const {
  return calibration_.get(
      fingerprint(samples_->identity, model.fixedIdentity), [&] { return observe(&model, progress); },
      bytesOf);
}

Calibration Calibrator::observe(const PreparedModel* whole, const Progress& progress) const {
  Calibration result{.notRun = preparer_.whyNotRunnable(*samples_, progress)};
  if (!result.notRun.empty()) return result;

  const auto folded = preparer_.prepare({.fold = true, .widen = true}, progress);
  const PreparedModel* model = whole ? whole : folded.get();
  result.values = valuesToObserve(*model, whole != nullptr);
  for (const auto& [name, port] : whole ? inferValueTypes(*whole->network) : ValueTypes()) {
    if (port.type == ElementType::Float32 && !whole->index.constant(name)) result.values.try_emplace(name);
  }
  const auto key =
      fingerprint("calibration", preparer_.pipeline(*model).identity(), samples_->identity, whole != nullptr);
  if (auto known = recall<Calibration>(key)) return std::move(*known);
  observeSamples(result, *model, progress);
  remember(key, result);
  return result;
}

void Calibrator::observeSamples(Calibration& result, const PreparedModel& model,
                                const Progress& progress) const {
  std::vector<std::string> taps;
  taps.reserve(result.values.size());
  for (auto& [name, observed] : result.values)
    observed.identity = fingerprint(samples_->identity, taps.emplace_back(name));
  std::multimap<std::string, size_t> outputs;
  for (const auto& output : model.network->proto.graph().output())
    outputs.emplace(taps.emplace_back(output.name()), outputs.size());
  result.outputs.assign(samples_->count(), std::vector<Tensor>(outputs.size()));
  const int64_t mostBytes = kMostOutputBytes / samples_->count() / std::max<int64_t>(std::ssize(outputs), 1);

  using Seen = std::vector<std::tuple<Observed*, Distribution, Shape>>;
  const auto observeSample = [&](const Pipeline::Tap& tap, int64_t sample) {
    Seen seen;
    tap(sample, [&](const std::string& name, const Tensor& tensor) {
      for (auto [at, end] = outputs.equal_range(name); at != end && tensor.byteSize() <= mostBytes; ++at)
        result.outputs[sample][at->second] = tensor;
      const auto found = result.values.find(name);
      if (found == result.values.end() || tensor.type() != ElementType::Float32 || tensor.size() == 0) return;
      Observed& observed = found->second;
      seen.emplace_back(&observed,
                        Distribution(tensor.floats(), layoutOf(tensor.shape(), observed.trailingAxes)),
                        tensor.shape());
    });
    return seen;
  };
  const auto pass = [&](const Pipeline::Tap& tap) {
    Stage stage(progress, "Calibrating", samples_->count());
    const auto add = [&](int64_t, const Seen& seen) {
      for (const auto& [observed, distribution, shape] : seen) {
        observed->distribution += distribution;
        observed->shape = shape;
      }
      stage.advance();
    };
    mapInOrder(0, samples_->count(), 1, [&](int64_t sample) { return observeSample(tap, sample); }, add);
  };
  Tapper(preparer_, model, taps).tap(*samples_, pass, progress);
  if (!std::ranges::all_of(result.outputs | std::views::join, isNumeric)) result.outputs.clear();
}

Interval Calibrator::range(const Observed& observed, const RangeMethod& method, int levels,
                           bool symmetric) const {
  const auto key = fingerprint(observed.identity, method.kind, method.parameter, levels, symmetric);
  return *ranges_.get(key, [&] { return observed.distribution.chooseRange(method, levels, symmetric); });
}

std::shared_ptr<const Hessian> Calibrator::hessian(const PreparedModel& model, size_t layer,
                                                   Hessian::Blocks blocks, const Progress& progress) const {
  const std::vector<size_t> pass = passOf(model, layer, blocks);
  const auto weigh = [&](const HessiansByLayer& hessians) {
    int64_t bytes = 0;
    for (const auto& [owner, each] : hessians)
      bytes += Hessian::bytesFor(each->groups(), each->width(), blocks);
    return bytes;
  };
  return hessians_
      .get(
          fingerprint(pass.front(), pass.size(), model.layers[layer].values.type, blocks),
          [&] { return recallOrGather(model, pass, blocks, progress); }, weigh)
      ->at(layer);
}

Calibrator::HessiansByLayer Calibrator::recallOrGather(const PreparedModel& model,
                                                       const std::vector<size_t>& layers,
                                                       Hessian::Blocks blocks,
                                                       const Progress& progress) const {
  const auto all = fingerprint("hessian", preparer_.pipeline(model).identity(), samples_->identity, blocks);
  HessiansByLayer hessians;
  for (const size_t layer : layers) {
    auto known = recall<Hessian>(mix(all, layer));
    if (!known) break;
    hessians[layer] = std::make_shared<Hessian>(std::move(*known));
  }
  if (hessians.size() == layers.size()) return hessians;
  hessians = gatherHessians(model, layers, blocks, progress);
  for (const auto& [layer, hessian] : hessians) remember(mix(all, layer), *hessian);
  return hessians;
}

Calibrator::HessiansByLayer Calibrator::gatherHessians(const PreparedModel& model,
                                                       const std::vector<size_t>& layers,
                                                       Hessian::Blocks blocks,
                                                       const Progress& progress) const {
  HessiansByLayer hessian;
  std::multimap<std::string, std::pair<size_t, const Product*>> readers;
  std::vector<std::string> taps;
  for (size_t i = 0; i < layers.size(); ++i) {
    const PreparedLayer& layer = model.layers[layers[i]];
    hessian[layers[i]] = std::make_shared<Hessian>(layer.products.front().groups, widthOf(layer), blocks);
    for (const Product& product : layer.products)
      readers.insert({taps.emplace_back(product.input()), {i, &product}});
  }

  using Windows = std::vector<std::vector<Tensor>>;  // for each layer, from each of its products
  const auto unfoldSample = [&](const Pipeline::Tap& tap, int64_t sample) {
    Windows windows(layers.size());
    const auto onTap = [&](const std::string& name, const Tensor& tensor) {
      for (auto [at, end] = readers.equal_range(name); at != end; ++at) {
        const auto& [i, product] = at->second;
        const PreparedLayer& layer = model.layers[layers[i]];
        const int64_t rows = rowsWanted(widthOf(layer)) / samples_->count() + 1;
        windows[i].push_back(unfold(tensor, *product, layer.values.shape, rows, sample));
      }
    };
    if (!samples_->isHeldOut(sample)) tap(sample, onTap);
    return windows;
  };
  const auto add = [&](const Windows& windows) {
    parallelFor(std::ssize(layers), [&](int64_t i) {
      for (const Tensor& rows : windows[i]) {
        const int64_t groups = rows.shape()[0];
        const int64_t each = rows.size() / groups;
        for (int64_t g = 0; g < groups && each > 0; ++g)
          hessian.at(layers[i])->add(g, rows.floats().subspan(g * each, each));
      }
    });
  };
  const auto pass = [&](const Pipeline::Tap& tap) {
    Stage stage(progress, "Gathering Hessians", samples_->count());
    mapInOrder(
        0, samples_->count(), 1, [&](int64_t sample) { return unfoldSample(tap, sample); },
        [&](int64_t, const Windows& windows) {
          add(windows);
          stage.advance();
        });
  };
  Tapper(preparer_, model, taps).tap(*samples_, pass, progress);
  return hessian;
}

}  // namespace quantscope
