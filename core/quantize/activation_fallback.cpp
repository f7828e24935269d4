// A few huge channels leave an activation's others only a step or two of its grid. Layers are ranked by the
// noise that this puts into their own outputs, and the model's results decide how many of the worst give way.

#include "core/quantize/activation_fallback.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/calibrate/tapper.h"
#include "core/calibrate/unfold.h"
#include "core/model/slicer.h"
#include "core/quantize/algorithms/fed_rows.h"
#include "core/quantize/emit/packed_weight.h"
#include "core/run/subset.h"

namespace quantscope {
namespace {

constexpr int64_t kMostRows = 256;  // of one sample
constexpr int64_t kLeastSamples = 8;
constexpr int64_t kMostSamples = 64;
constexpr int64_t kRowsForAVerdict = 2048;  // short samples are cheap and noisy, so more of them run
constexpr double kHarmless = 1e-3;          // in a layer: 10 dB below what 8 bits give an even tensor
constexpr double kNegligible = 1e-4;        // in the results: about what 8-bit weights leave by themselves
// A layer that falls back takes two to three times as long. So a tenth of the work must halve the error.
constexpr double kHalvingsForAllWork = 10;
constexpr double kFloatWork = 2.5;  // of a multiplication in float, in integer ones

struct Candidate {
  size_t layer;
  std::vector<double> gains;  // of each input, to the squared output
  double noise = 0;           // over the signal, summed over samples
  double blockNoise = 0;      // the same with a scale for each block
  double work = 0;
  int64_t samples = 0;
};

std::vector<double> gainsOf(const LayerEncoding& layer, const ChannelLayout& layout) {
  const Tensor weights = layer.values.read();
  std::vector<double> gains(layout.outer * layout.inner);
  const float* weight = weights.floats().data();
  for (int64_t run = 0; run < layout.outer * layout.channels; ++run) {
    double* own = &gains[run / layout.channels * layout.inner];
    for (int64_t i = 0; i < layout.inner; ++i, ++weight) own[i] += *weight * *weight;
  }
  return gains;
}

// The mean row's noise over the median row's signal, since a few huge rows say nothing of the others.
double relativeNoise(const Tensor& exact, const Tensor& rounded, std::span<const double> gains) {
  const int64_t width = std::ssize(gains);
  std::vector<double> signals(exact.size() / width);
  const float* before = exact.floats().data();
  const float* after = rounded.floats().data();
  const double* gain = gains.data();
  double noise = 0;
  for (double& signal : signals) {
    for (int64_t i = 0; i < width; ++i, ++before, ++after) {
      signal += gain[i] * *before * *before;
      noise += gain[i] * (*before - *after) * (*before - *after);
    }
  }
  std::ranges::sort(signals);
  const double typical =
      signals.empty() ? 0 : signals[signals.size() / 2] * static_cast<double>(signals.size());
  return typical > 0 && std::isfinite(noise) ? noise / typical : 0;
}

// The packed kernel takes its input undivided, and rounds each block of a row to int8.
double blockNoise(const Tensor& divided, const QdqPair* qdq, std::vector<double> gains) {
  const int64_t width = std::ssize(gains);
  std::vector<float> inverses = qdq ? qdq->factors : std::vector<float>();
  for (size_t i = 0; i < inverses.size(); ++i) {
    inverses[i] = 1 / inverses[i];
    gains[i] *= inverses[i] * inverses[i];
  }
  const Tensor rows = dividedRows(divided, inverses);
  if (rows.size() == 0 || std::isnan(extremes(rows.floats()).low)) return 0;
  const Grid grid =
      chooseGrid(rows.floats(), {rows.size() / width, width, 1, PackedWeight::blockSizeFor({}, width)}, {});
  return relativeNoise(rows, dequantize(quantize(rows.floats(), grid).codes, grid), gains);
}

// Blocks are the quicker, and serve unless much of the harm stays.
Fallback needOf(const Candidate& candidate) {
  const double harmless = kHarmless * static_cast<double>(candidate.samples);
  return candidate.blockNoise > std::max(harmless, candidate.noise / 4) ? Fallback::ToFloat
                                                                        : Fallback::ToBlocks;
}

struct SampleNoise {
  Candidate* candidate;
  double noise;
  double blockNoise;
  int64_t rows;
};

// The products of two activations, as in attention that is not fused. Over long sequences they take most of
// the time, which leaves a layer that falls back less of a say in it.
class FloatProducts {
 public:
  using Shapes = std::map<std::string, Shape>;

  explicit FloatProducts(const PreparedModel& model) {
    const auto constants = constantValues(*model.network);
    for (const onnx::NodeProto& node : model.network->proto.graph().node()) {
      if (isOp(node, "MatMul") && !constants.contains(node.input(0)) && !constants.contains(node.input(1)))
        operands_.insert(operands_.end(), {node.input(0), node.input(1)});
    }
  }

  const std::vector<std::string>& operands() const { return operands_; }

  double workOn(const Shapes& shapes) const {
    double work = 0;
    for (size_t i = 0; i < operands_.size(); i += 2) {
      if (!shapes.contains(operands_[i]) || !shapes.contains(operands_[i + 1])) continue;  // it never ran
      const Shape& right = shapes.at(operands_[i + 1]);
      work +=
          static_cast<double>(elementCount(shapes.at(operands_[i])) * (right.size() > 1 ? right.back() : 1));
    }
    return kFloatWork * work;
  }

 private:
  std::vector<std::string> operands_;  // in pairs
};

struct Load {
  int64_t mostRows = 1;  // that a layer had in one sample
  double work = 0;       // of the whole model, on all the samples
};

Load measure(std::vector<Candidate>& candidates, const Encoding& encoding, const Runner& runner,
             const Samples& samples, const Progress& progress) {
  std::multimap<std::string, std::pair<Candidate*, const Product*>> readers;
  const FloatProducts floats(*encoding.prepared);
  std::vector<std::string> taps = floats.operands();
  for (Candidate& candidate : candidates) {
    for (const Product& product : encoding.prepared->layers[candidate.layer].products)
      readers.insert({taps.emplace_back(product.input()), {&candidate, &product}});
  }
  const Subset subset = Subset::of(samples, Subset::Role::Calibrate, {kLeastSamples});
  std::vector<std::vector<SampleNoise>> noises(subset.count());
  std::vector<FloatProducts::Shapes> shapes(subset.count());
  Load load;
  Observer observer;
  observer.onTap = [&](int64_t i, const std::string& name, const Tensor& input) {
    shapes[i][name] = input.shape();
    for (auto [at, end] = readers.equal_range(name); at != end; ++at) {
      const auto [candidate, product] = at->second;
      const QdqPair* qdq = encoding.inputOf(*product);
      const Tensor rows =
          dividedRows(unfold(input, *product, {}, kMostRows, i), qdq ? qdq->factors : std::vector<float>());
      const Tensor rounded =
          roundedRows(rows, input, qdq, encoding.layers[candidate->layer].activationsOf(*product));
      noises[i].push_back({candidate, relativeNoise(rows, rounded, candidate->gains),
                           blockNoise(rows, qdq, candidate->gains),
                           input.size() / std::ssize(candidate->gains)});
    }
  };
  observer.merge = [&](int64_t i) {
    for (const auto& [candidate, noise, inBlocks, rows] : std::exchange(noises[i], {})) {
      candidate->noise += noise;
      candidate->blockNoise += inBlocks;
      candidate->work +=
          static_cast<double>(rows * encoding.prepared->layers[candidate->layer].values.size());
      ++candidate->samples;
      load.mostRows = std::max(load.mostRows, rows);
    }
  };
  tapFloatModel(runner, *encoding.prepared, taps, subset, observer, {}, progress);
  for (const Candidate& candidate : candidates) load.work += candidate.work;
  for (const FloatProducts::Shapes& each : shapes) load.work += floats.workOn(each);
  return load;
}

std::vector<Candidate> candidatesIn(const Encoding& encoding) {
  std::vector<Candidate> candidates;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    const LayerEncoding& layer = encoding.layers[i];
    const PreparedLayer& prepared = encoding.prepared->layers[i];
    if (layer.weight && layer.usesIntegerKernel() &&
        std::ranges::all_of(prepared.products, &Product::isPlain))
      candidates.push_back({i, gainsOf(layer, prepared.layout)});
  }
  return candidates;
}

}  // namespace

Fallbacks findFallbacks(const std::function<Encoding(const Fallbacks&)>& encode,
                        const std::function<double(Encoding, const Subset&)>& errorOf, const Runner& runner,
                        const Samples& samples, const Progress& progress) {
  const Encoding strict = encode({});
  std::vector<Candidate> candidates = candidatesIn(strict);
  if (candidates.empty()) return {};
  progress.report("Judging 8-bit activations");
  const auto [rows, allWork] = measure(candidates, strict, runner, samples, progress);
  const auto harmOf = [](const Candidate& candidate) {
    return candidate.noise / std::max<double>(candidate.samples, 1);
  };
  std::erase_if(candidates, [&](const Candidate& candidate) { return harmOf(candidate) <= kHarmless; });
  if (candidates.empty()) return {};
  std::ranges::stable_sort(candidates, std::greater(), harmOf);

  const Subset subset = Subset::of(samples, Subset::Role::Calibrate,
                                   {std::clamp(kRowsForAVerdict / rows, kLeastSamples, kMostSamples)});
  Fallbacks best;
  Fallbacks tried;
  double leastCost = std::max(kNegligible, errorOf(strict, subset));
  double work = 0;
  for (size_t count = 1; tried.size() < candidates.size(); count += (count + 1) / 2) {
    while (tried.size() < std::min(count, candidates.size())) {
      const Candidate& next = candidates[tried.size()];
      work += next.work;
      tried.emplace(next.layer, needOf(next));
    }
    const double price = std::exp2(kHalvingsForAllWork * work / allWork);
    if (price * kNegligible >= leastCost) break;
    progress.report("Judging 8-bit activations", std::ssize(tried), std::ssize(candidates));
    const double error = std::max(kNegligible, errorOf(encode(tried), subset));
    if (const double cost = price * error; cost < leastCost) {
      leastCost = cost;
      best = tried;
    }
  }
  return best;
}

}  // namespace quantscope
