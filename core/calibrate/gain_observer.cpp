#include "core/calibrate/gain_observer.h"

#include <numeric>

#include "core/base/parallel.h"
#include "core/calibrate/unfold.h"
#include "core/calibrate/weight_gradients.h"
#include "core/formats/convert.h"
#include "core/model/slicer.h"

namespace quantscope {
namespace {

// Whether the node takes whole channels out of a matrix, which it reads as it is or transposed.
bool looksUpChannels(const onnx::NodeProto& node, const std::string& name, const PreparedLayer& layer,
                     const GraphIndex& index) {
  if (!isOp(node, "Gather") || intAttribute(node, "axis", 0) != 0 || layer.values.shape.size() != 2 ||
      index.constant(node.input(1)))
    return false;
  const onnx::NodeProto* turn = index.producer(node.input(0));
  const bool isTurned = turn && isOp(*turn, "Transpose") && turn->input(0) == name &&
                        intsAttribute(*turn, "perm", {1, 0}) == Shape{1, 0};
  return node.input(0) == name ? layer.channelAxis == 0 : isTurned && layer.channelAxis == 1;
}

Tensor lessChannelMeans(const Tensor& input, const Observed& seen) {
  const auto [outer, channels, inner] = layoutOf(input.shape(), seen.trailingAxes);
  const auto means = seen.distribution.channelMeans();
  if (!seen.isSignal() || std::ssize(means) != channels) return input;
  Tensor centred(ElementType::Float32, input.shape());
  const float* from = input.floats().data();
  float* to = centred.fill<float>().data();
  for (int64_t run = 0; run < outer * channels; ++run) {
    const auto mean = static_cast<float>(means[run % channels].value);
    for (int64_t i = 0; i < inner; ++i) *to++ = *from++ - mean;
  }
  return centred;
}

std::vector<float> squaredLengths(const Tensor& rows) {
  std::vector<float> lengths(rows.shape()[1]);
  const int64_t width = rows.shape()[2];
  for (size_t row = 0; row < lengths.size(); ++row) {
    const auto own = rows.floats().subspan(row * width, width);
    lengths[row] = static_cast<float>(measureError(own, own).signal);
  }
  return lengths;
}

// Σ over channels of (gradient · change)².
double lossOf(const Tensor& gradient, const Tensor& before, const Tensor& after,
              std::optional<int> trailingAxes) {
  const auto [outer, channels, inner] = layoutOf(before.shape(), trailingAxes);
  std::vector<double> sums(channels);
  const float* slope = gradient.floats().data();
  const float* from = before.floats().data();
  const float* to = after.floats().data();
  for (int64_t row = 0; row < outer; ++row) {
    for (double& sum : sums) {
      float own = 0;
      for (int64_t i = 0; i < inner; ++i) own += *slope++ * (*to++ - *from++);
      sum += own;
    }
  }
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0);
}

}  // namespace

GainObserver::GainObserver(const Model& model, const PreparedModel& path, const PreparedModel& folded,
                           const GainRequest& request, const Calibration* calibration, const Subset& subset,
                           Gains& gains)
    : path_(path), request_(request), calibration_(calibration), subset_(subset), gains_(gains) {
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!folded.layers[i].users.empty() && path.index.constant(model.layers[i].value))
      tapLayer(i, model.layers[i].value, folded.layers[i]);
  }
  for (size_t i = 0; i < request.perturbations.size(); ++i) tapPerturbation(i);
  if (!request.perturbations.empty()) tapProductsOfActivations();
  seen_.resize(sites_.size());
}

void GainObserver::tapLayer(size_t index, const std::string& name, const PreparedLayer& folded) {
  const PreparedLayer& layer = path_.layers[index];
  const auto isNested = [&](const onnx::NodeProto* user) {
    return path_.index.graphOf(*user) != &path_.network->proto.graph();
  };
  if (std::ranges::any_of(layer.users, isNested)) {
    gains_.layers[index].isKnown = false;
    return;
  }

  const auto addOthers = [this, index](std::span<Seen> all) {
    for (const Seen& seen : all) gains_.layers[index].others += seen.gains;
  };
  const size_t first = sites_.size();
  for (const onnx::NodeProto* user :
       layer.layout == folded.layout ? layer.users : std::vector<const onnx::NodeProto*>()) {
    const auto product = std::ranges::find(layer.products, user, &Product::node);
    if (product == layer.products.end()) {
      if (!looksUpChannels(*user, name, layer, path_.index)) continue;
      sites_.push_back({{.of = user->output(0), .beside = user->input(1)},
                        index,
                        [&layer](int64_t, const Tensor& gradient, const Tensor& indices) {
                          return Seen{gainsOfLookup(indices, gradient, layer.layout)};
                        },
                        addOthers});
    } else if (product->isTransposedConvolution()) {
      sites_.push_back({{.of = user->output(0), .beside = product->input()},
                        index,
                        [&layer, product](int64_t, const Tensor& gradient, const Tensor& input) {
                          return Seen{
                              gainsOfTransposedConvolution(toFloat32(input), gradient, layer, *product)};
                        },
                        addOthers});
    } else if (layer.dense && (product->isConvolution() || product->isPlain())) {
      tapProduct(index, *product);
    }
  }
  if (sites_.size() > first && sites_.size() == first + layer.users.size()) return;

  // For any other use, the backward graph makes the weights' whole gradient.
  sites_.resize(first);
  sites_.push_back({{name},
                    index,
                    [&folded](int64_t, const Tensor& gradient, const Tensor&) {
                      return Seen{gainsOfWeights(gradient, folded.layout)};
                    },
                    addOthers});
}

void GainObserver::tapProduct(size_t index, const Product& product) {
  const PreparedLayer& layer = path_.layers[index];
  const bool forGptq = request_.depth == GainRequest::Depth::Gptq;
  const bool correctsBias = calibration_ && product.biasNode && layer.products.size() == 1 &&
                            calibration_->values.contains(product.input());
  const int64_t mostRows =
      std::min<int64_t>(rowsWanted(layer.layout.outer * layer.layout.inner), 8192) / subset_.count() + 1;
  const auto read = [=, this, &layer, &product](int64_t sample, const Tensor& gradient, const Tensor& fed) {
    const Tensor input = correctsBias
                             ? lessChannelMeans(toFloat32(fed), calibration_->values.at(product.input()))
                             : toFloat32(fed);
    const Tensor gradients = resultRows(gradient, product, INT32_MAX, 0);
    Seen seen{.gains = gainsOfProduct(unfold(input, product, layer.values.shape, INT32_MAX, 0), gradients),
              .multiplications = static_cast<double>(gradients.shape()[1] * layer.layout.size()),
              .inputs = static_cast<double>(input.size())};
    if (!forGptq) return seen;
    seen.rowGains = squaredLengths(gradients);
    seen.someRows.first = unfold(input, product, layer.values.shape, mostRows, sample);
    for (const int64_t row : pickRows(gradients.shape()[1], mostRows, sample))
      seen.someRows.second.push_back(seen.rowGains[row]);
    return seen;
  };
  const auto add = [=, this, &layer, &product](std::span<Seen> all) {
    LayerGains& sums = gains_.layers[index];
    std::vector<std::pair<Tensor, std::vector<float>>> rows;
    for (size_t place = 0; place < all.size(); ++place) {
      Seen& seen = all[place];
      // A row that is masked throughout has no finite gradient.
      if (!std::isfinite(std::reduce(seen.gains.channels.begin(), seen.gains.channels.end()))) continue;
      sums.products += seen.gains;
      sums.multiplications += seen.multiplications;
      sums.inputs += seen.inputs;
      if (seen.rowGains.empty()) continue;
      rows.push_back(std::move(seen.someRows));
      if (layer.products.size() == 1) sums.rowGains[subset_.picks[place]] = std::move(seen.rowGains);
    }
    if (!rows.empty() && sums.pivots.empty()) sums.pivots = gptqPivots(rows, product.biasNode != nullptr);
  };
  sites_.push_back({{.of = product.node->output(0), .beside = product.input()}, index, read, add});
}

void GainObserver::tapPerturbation(size_t index) {
  const Perturbation& change = request_.perturbations[index];
  const onnx::NodeProto* node = path_.index.producer(change.tap.of);
  if (!node) return;
  if (const int input = change.tap.input;
      input != GradientTap::kWhole && (!hasInput(*node, input) || node->input(input) != change.tap.beside))
    return;
  const auto read = [&change](int64_t, const Tensor& gradient, const Tensor& fed) {
    const Tensor value = toFloat32(fed);
    return Seen{.loss = lossOf(gradient, value, change.apply(value), change.trailingAxes)};
  };
  const auto add = [this, index](std::span<Seen> all) {
    for (const Seen& seen : all) gains_.perturbations[index] += std::isfinite(seen.loss) ? seen.loss : 0;
  };
  sites_.push_back({change.tap, {}, read, add});
}

void GainObserver::tapProductsOfActivations() {
  const auto constants = constantValues(*path_.network);
  for (const onnx::NodeProto& node : path_.network->proto.graph().node()) {
    if (!isOp(node, "MatMul") || constants.contains(node.input(0)) || constants.contains(node.input(1)))
      continue;
    const auto read = [](int64_t, const Tensor& gradient, const Tensor& left) {
      return Seen{.multiplications = static_cast<double>(gradient.size() * left.shape().back())};
    };
    const auto add = [this](std::span<Seen> all) {
      for (const Seen& seen : all) gains_.otherMultiplications += seen.multiplications;
    };
    sites_.push_back({{.of = node.output(0), .beside = node.input(0)}, {}, read, add});
  }
}

Backpropagation GainObserver::pass() {
  Backpropagation pass;
  for (const Site& site : sites_) pass.taps.push_back(site.tap);
  pass.onTap = [this](int64_t place, size_t tap, const Tensor& gradient, const Tensor& beside) {
    if (gradient.size() == 0) return;
    Seen seen = sites_[tap].read(subset_.picks[place], gradient, beside);
    const std::scoped_lock lock(mutex_);
    seen_[tap].resize(subset_.count());
    seen_[tap][place] = std::move(seen);
  };
  pass.onComplete = [this](std::span<const size_t> taps) {
    // Different layers add to different sums, so they go side by side.
    std::map<std::optional<size_t>, std::vector<size_t>> byLayer;
    for (const size_t tap : taps) byLayer[sites_[tap].layer].push_back(tap);
    parallelFor(std::ssize(byLayer), [&](int64_t i) {
      for (const size_t tap : std::next(byLayer.begin(), i)->second) {
        std::vector<Seen> all = std::exchange(seen_[tap], {});
        sites_[tap].add(all);
      }
    });
  };
  return pass;
}

void GainObserver::markLost(const std::set<std::string>& lost) {
  for (const Site& site : sites_) {
    if (site.layer && lost.contains(site.tap.of)) gains_.layers[*site.layer].isKnown = false;
  }
}

}  // namespace quantscope
