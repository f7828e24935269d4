// Each layer is fed by layers that are quantized already, so its inputs differ from the float model's. Before
// it is rounded, its weights move by least squares to give the float model's outputs from those inputs, as in
// GPTAQ and Qronos. A layer that adds to a residual stream targets the float model's sum, and so also makes
// up for the error that the stream carries.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/calibrate/unfold.h"
#include "core/formats/convert.h"
#include "core/quantize/algorithms/fed_rows.h"
#include "core/quantize/algorithms/gptq_rounding.h"
#include "core/quantize/biases.h"
#include "core/quantize/emit/rewrite.h"
#include "core/run/layerwise_run.h"
#include "core/run/subset.h"

namespace quantscope {
namespace {

constexpr int64_t kMostFitSamples = 4096;
constexpr int64_t kRowsAtOnce = 1024;

// Of the fitted samples, one in seven first validates the regression that the others give.
constexpr bool validates(int64_t place) {
  return place % 7 == 2;
}

// Layers that multiply the same rows.
struct Step {
  std::vector<WeightRequest> requests;
  const Product* product;  // the first one's
  std::string shortcut;    // what is added to a lone layer's result, if that is known beforehand
};

using Places = std::unordered_map<const onnx::NodeProto*, int>;

std::string shortcutOf(const Product& product, const Encoding& encoding, const Places& places) {
  const GraphIndex& index = encoding.prepared->index;
  const QdqPair* result = encoding.resultOf(product);
  const onnx::NodeProto* sum = index.soleReader(product.result());
  if (!sum || !isOp(*sum, "Add") || product.clamp || product.addsOtherThanBias() ||
      (!product.isConvolution() && !product.isPlain()) || (result && !result->factors.empty()))
    return {};
  const std::string& other = sum->input(sum->input(0) == product.result() ? 1 : 0);
  const onnx::NodeProto* maker = index.producer(other);
  return maker && places.at(maker) < places.at(product.node) ? other : "";
}

std::vector<Step> stepsFor(std::vector<WeightRequest> requests, const Encoding& encoding) {
  Places places;
  for (const auto& node : encoding.prepared->network->proto.graph().node())
    places.emplace(&node, places.size());
  const auto productOf = [&](const WeightRequest& request) {
    return &encoding.prepared->layers[request.owner].products.front();
  };
  std::ranges::sort(requests, {},
                    [&](const WeightRequest& request) { return places.at(productOf(request)->node); });

  std::vector<Step> steps;
  std::map<std::tuple<std::string, const QdqPair*, Activations>, size_t> shared;
  for (WeightRequest& request : requests) {
    const Product& product = *productOf(request);
    std::string shortcut = shortcutOf(product, encoding, places);
    size_t step = steps.size();
    if (product.isPlain() && shortcut.empty())
      step =
          shared.try_emplace({product.input(), encoding.inputOf(product), request.scheme.activations}, step)
              .first->second;
    if (step == steps.size()) steps.push_back({.product = &product, .shortcut = std::move(shortcut)});
    steps[step].requests.push_back(std::move(request));
  }
  return steps;
}

// Each layer's codes follow from all that is quantized before it.
void chainIdentities(std::vector<Step>& steps, const Encoding& encoding, const AlgorithmContext& context) {
  Fingerprint chain = fingerprint(encoding.target->name, context.calibrator.samples().identity,
                                  encoding.prepared->variant().identity());
  for (const LayerEncoding& layer : encoding.layers) {
    chain = fingerprint(chain, layer.scheme.activations, layer.weight ? layer.weight->codes.identity : 0,
                        layer.weight && layer.packing.roundsInput,
                        layer.weight && !layer.weight->outputShift.empty());
  }
  for (const auto& qdq : encoding.pairs) chain = fingerprint(chain, qdq->value, identityOf(*qdq));
  for (Step& step : steps) {
    for (WeightRequest& request : step.requests) request.upstream = chain;
    for (const WeightRequest& request : step.requests)
      chain = fingerprint(chain, request.identity(), encoding.layers[request.owner].packing.roundsInput);
  }
}

// With a row for each input and a column for each output channel.
Tensor asMatrix(const Tensor& weights, const ChannelLayout& layout) {
  return layout.inner == 1
             ? weights
             : transpose(weights.reshaped({layout.outer, layout.channels, layout.inner}), {0, 2, 1});
}

Tensor asStored(const Tensor& matrix, const ChannelLayout& layout) {
  return layout.inner == 1
             ? matrix
             : transpose(matrix.reshaped({layout.outer, layout.inner, layout.channels}), {0, 2, 1});
}

Tensor copyOf(std::span<const float> values) {
  Tensor copy(ElementType::Float32, {std::ssize(values)});
  std::ranges::copy(values, copy.fill<float>().begin());
  return copy;
}

// Gathers one step's moments, and rounds its layers on them.
class StepRounder {
 public:
  StepRounder(const Step& step, const Encoding& encoding, const Gains& gains)
      : step_(step),
        gains_(gains),
        first_(step.requests.front()),
        qdq_(encoding.inputOf(*step.product)),
        width_(first_.layout.outer * first_.layout.inner),
        fitted_(width_, chooseColumns()),
        validation_(fitted_) {
    if (ofOutputs_) matrix_ = asMatrix(first_.values.read(), first_.layout);
  }

  void gather(std::span<const LayerwiseRun::Sample> samples) {
    sampleCount_ = std::ssize(samples);
    const int64_t mostRows = rowsWanted(width_) / sampleCount_ + 1;
    std::array<std::vector<Rows>, 2> waiting;
    std::array<int64_t, 2> counts{};
    const auto take = [&](int64_t i, Rows rows) {
      const bool held = validates(i);
      counts[held] += rows.inputs.shape()[1];
      waiting[held].push_back(std::move(rows));
      if (counts[held] >= kRowsAtOnce) flush(waiting[held], std::exchange(counts[held], 0), held);
    };
    mapInOrder(
        0, std::ssize(samples), 1,
        [&](int64_t i) { return guided(rowsOf(samples[i], mostRows), samples[i].index, mostRows); }, take);
    for (const bool held : {false, true}) flush(waiting[held], counts[held], held);
  }

  EncodedWeight round(const WeightRequest& request, std::span<const float> values,
                      const AlgorithmContext& context) const {
    Tensor target = copyOf(values);
    const bool regresses = validation_.hessian().count(0) > 0;
    const Tensor matrix = regresses && !ofOutputs_ ? asMatrix(target, request.layout) : Tensor();
    const auto forLayer = [&](const Regression& moments) {
      return matrix.size() > 0 ? moments.through(matrix.floats()) : moments;
    };
    const auto steered = [&](Regression moments) {
      return request.hasBias ? moments.centred() : std::move(moments);
    };
    Regression own = forLayer(fitted_);
    Regression::Step step;
    if (regresses) {
      const Regression validation = forLayer(validation_);
      step = steered(own).bestStepFor(steered(validation));
      own += validation;
    }
    const Regression steering = steered(own);
    if (step.length > 0)
      addScaled(asStored(copyOf(steering.changeBy(step)), request.layout).floats(), 1, target.fill<float>());
    EncodedWeight weight = roundToward(target.floats(), values, request, own.hessian(), steering.hessian(),
                                       context.progress.silent());
    keepForDrafts(request, own.hessian(), context.calibrator);
    // In convolutional nets, a bias that makes up for the mean residual raises the model's error.
    if (regresses && !step_.product->isConvolution())
      std::ranges::transform(weight.outputShift, own.meanResiduals(), weight.outputShift.begin(),
                             std::minus());
    if (!std::ranges::all_of(weight.outputShift, [](double shift) { return std::isfinite(shift); }))
      weight.outputShift.clear();
    weight.fittedSamples = sampleCount_;
    return weight;
  }

 private:
  struct Rows {
    Tensor inputs;
    Tensor residuals;
    std::vector<float> shares;
  };

  // The residuals of the inputs serve all the step's layers. Those of a lone layer's outputs may be fewer.
  int64_t chooseColumns() {
    ofOutputs_ =
        step_.requests.size() == 1 && (!step_.shortcut.empty() || 2 * first_.layout.channels < width_);
    return ofOutputs_ ? first_.layout.channels : width_;
  }

  Rows rowsOf(const LayerwiseRun::Sample& sample, int64_t mostRows) const {
    const auto rowsIn = [&](const Tensor& input) {
      return dividedRows(unfold(input, *step_.product, first_.values.shape, mostRows, sample.index),
                         first_.inputFactors);
    };
    const Tensor exact = toFloat32(sample.exact.at(step_.product->input()));
    const Tensor fed = toFloat32(sample.quantized.at(step_.product->input()));
    Rows rows{.inputs = roundedRows(rowsIn(fed), fed, qdq_, first_.scheme.activations)};
    const int64_t count = rows.inputs.shape()[1];

    // Where shapes follow from values, the two models' rows may not match.
    const Tensor wanted = exact.shape() == fed.shape() ? rowsIn(exact) : rows.inputs;
    rows.residuals = copyOf(wanted.floats());
    addScaled(rows.inputs.floats(), -1, rows.residuals.fill<float>());
    if (!ofOutputs_) return rows;
    const Tensor ofInputs =
        std::exchange(rows.residuals, copyOf(std::vector<float>(count * fitted_.columns())));
    addProduct(ofInputs.floats(), matrix_.floats(), width_, rows.residuals.fill<float>());
    if (!step_.shortcut.empty() && exact.shape() == fed.shape()) addShortcut(rows, wanted, sample, mostRows);
    return rows;
  }

  // Each row counts by its gain.
  Rows guided(Rows rows, int64_t sample, int64_t mostRows) const {
    std::vector<size_t> layers(step_.requests.size());
    std::ranges::transform(step_.requests, layers.begin(), &WeightRequest::owner);
    const std::vector<float>& shares = rows.shares =
        rowShares(gains_, layers, sample, mostRows, rows.inputs.shape()[1]);
    rows.inputs = scaledRows(rows.inputs, shares);
    rows.residuals =
        scaledRows(rows.residuals.reshaped({std::ssize(rows.shares), fitted_.columns()}), shares);
    return rows;
  }

  void addShortcut(Rows& rows, const Tensor& wanted, const LayerwiseRun::Sample& sample,
                   int64_t mostRows) const {
    const auto exact = sample.exact.find(step_.shortcut);
    if (exact == sample.exact.end()) return;  // a constant
    const Tensor& fed = sample.quantized.at(step_.shortcut);
    const Shape shape = resultShape(sample.exact.at(step_.product->input()).shape(), *step_.product,
                                    first_.values.shape, fitted_.columns());
    if (exact->second.shape() != shape || fed.shape() != shape || wanted.size() == 0) return;
    const auto rowsIn = [&](const Tensor& value) {
      return resultRows(toFloat32(value), *step_.product, mostRows, sample.index);
    };
    const Tensor stream = rowsIn(exact->second);
    addScaled(stream.floats(), 1, rows.residuals.fill<float>());
    addScaled(rowsIn(fed).floats(), -1, rows.residuals.fill<float>());
  }

  // A sample may have only a row or two, which would waste the matrix kernels.
  void flush(std::vector<Rows>& waiting, int64_t count, bool held) {
    if (count > 0) {
      Tensor inputs(ElementType::Float32, {count, width_});
      Tensor residuals(ElementType::Float32, {count, fitted_.columns()});
      std::vector<float> shares;
      auto input = inputs.fill<float>().begin();
      auto residual = residuals.fill<float>().begin();
      for (const Rows& rows : waiting) {
        input = std::ranges::copy(rows.inputs.floats(), input).out;
        residual = std::ranges::copy(rows.residuals.floats(), residual).out;
        shares.insert(shares.end(), rows.shares.begin(), rows.shares.end());
      }
      (held ? validation_ : fitted_).add(inputs.floats(), residuals.floats(), shares);
    }
    waiting.clear();
  }

  const Step& step_;
  const Gains& gains_;
  const WeightRequest& first_;
  const QdqPair* qdq_;
  int64_t width_;
  bool ofOutputs_ = false;  // which the residuals are; else they are the inputs'
  Regression fitted_;
  Regression validation_;
  int64_t sampleCount_ = 0;
  Tensor matrix_;  // the weights, with `ofOutputs_`
};

std::unique_ptr<LayerwiseRun> layerwiseRunFor(std::span<const Step> steps, const Encoding& encoding,
                                              const AlgorithmContext& context) {
  std::vector<LayerwiseRun::Values> stops;
  for (const Step& step : steps) {
    stops.push_back({step.product->input()});
    if (!step.shortcut.empty()) stops.back().push_back(step.shortcut);
  }
  const Subset subset = Subset::of(context.calibrator.samples(), Subset::Role::Fit, {kMostFitSamples});
  return std::make_unique<LayerwiseRun>(context.preparer.runner(), *encoding.prepared->network, subset,
                                        std::move(stops));
}

// Whether all the step's layers were in the cache.
bool recall(const Step& step, Encoding& encoding, const WeightEncoder& encoder) {
  return std::ranges::all_of(step.requests, [&](const WeightRequest& request) {
    return (encoding.layers[request.owner].weight = encoder.find(request)) != nullptr;
  });
}

// The model as far as it is quantized. A weight with a problem stays float until that is answered.
class Progressed {
 public:
  Progressed(const Encoding& encoding, const WeightEncoder& encoder)
      : source_(encoding), own_(encoding), encoder_(encoder) {
    for (size_t i = 0; i < own_.layers.size(); ++i) update(i);
  }

  void update(size_t layer) {
    const WeightEncoder::Result& weight = source_.layers[layer].weight;
    own_.layers[layer].weight = weight && weight->problem == EncodedWeight::Problem::None ? weight : nullptr;
    encodeBias(own_, layer, encoder_);
    own_.indexChange(layer);
  }

  Network operator()(Network part) const { return rewrite(std::move(part), own_); }

 private:
  const Encoding& source_;
  Encoding own_;
  const WeightEncoder& encoder_;
};

// Returns the steps that are left after one that does not run.
std::span<const Step> roundSteps(std::span<const Step> steps, Encoding& encoding,
                                 const AlgorithmContext& context) {
  while (!steps.empty() && recall(steps.front(), encoding, context.encoder)) steps = steps.subspan(1);
  if (steps.empty()) return {};

  const auto gains = context.guidance.gains();
  Progressed model(encoding, context.encoder);
  std::unique_ptr<LayerwiseRun> layerwise;
  Stage stage(context.progress, "Rounding layer by layer", std::ssize(steps));
  while (!steps.empty()) {
    const Step& step = steps.front();
    StepRounder rounder(step, encoding, *gains);
    const bool resumes = layerwise != nullptr;
    if (!resumes) layerwise = layerwiseRunFor(steps, encoding, context);
    try {
      rounder.gather(layerwise->advance(std::cref(model), context.progress));
    } catch (const InputError&) {
      throw;
    } catch (const Error& error) {
      layerwise.reset();
      if (resumes) continue;  // from the inputs, since a sequence cannot be carried from step to step
      encoding.warnings.push_back(
          {Diagnostic::Kind::Calibration,
           fmt::format("From {} on, gptq rounds each layer on the float model's inputs, which is less exact: "
                       "the model does not run layer by layer there. {}",
                       encoding.model->layers[step.requests.front().owner].title, error.what())});
      break;
    }
    for (const WeightRequest& request : step.requests) {
      const auto round = [&](std::span<const float> values) {
        return rounder.round(request, values, context);
      };
      encoding.layers[request.owner].weight =
          context.encoder.encode(request, round, context.progress.silent());
      model.update(request.owner);
    }
    stage.advance();
    steps = steps.subspan(1);
  }
  return steps;
}

void warnOfUnusedSamples(std::span<const Step> steps, Encoding& encoding, const Samples& samples) {
  const int64_t offered = Subset::of(samples, Subset::Role::Fit).count();
  int64_t fewest = offered;
  for (const Step& step : steps) {
    const EncodedWeight& weight = *encoding.layers[step.requests.front().owner].weight;
    if (weight.problem == EncodedWeight::Problem::None) fewest = std::min(fewest, weight.fittedSamples);
  }
  if (fewest == offered) return;
  encoding.warnings.push_back(
      {Diagnostic::Kind::Calibration,
       fmt::format(
           "Some layers were fitted on only {} of the {} for gptq, spread evenly. It takes at most {} "
           "samples, and holds at most {} of their activations.",
           fewest, counted(offered, "sample"), kMostFitSamples, formatBytes(LayerwiseRun::kMostHeldBytes))});
}

}  // namespace

std::vector<WeightRequest> roundInSequence(Encoding& encoding, std::vector<WeightRequest> requests,
                                           const AlgorithmContext& context) {
  std::vector<Step> steps = stepsFor(std::move(requests), encoding);
  chainIdentities(steps, encoding, context);
  const std::span<const Step> failed = roundSteps(steps, encoding, context);
  warnOfUnusedSamples(std::span(steps).first(steps.size() - failed.size()), encoding,
                      context.calibrator.samples());
  std::vector<WeightRequest> left;
  for (const Step& step : failed) std::ranges::copy(step.requests, std::back_inserter(left));
  for (WeightRequest& request : left)
    request.upstream = 0;  // so that no cache takes them for sequential ones
  return left;
}

}  // namespace quantscope
