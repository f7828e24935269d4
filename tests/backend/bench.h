#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"
#include "core/stats/error_metrics.h"
#include "tests/support/test_samples.h"

namespace quantscope::test {

// A model with its samples, and its exports.
class ExportBench {
 public:
  ExportBench(std::shared_ptr<const Model> source, std::vector<Feed> fed)
      : model(std::move(source)),
        feeds(std::move(fed)),
        quantizer(model, std::make_shared<ListedSamples>(feeds), true) {}

  std::filesystem::path write(const Plan& plan) const {
    return StagedModel(quantizer.apply(plan, {})->network(), folder_ / "out.onnx", {}).commit().front();
  }

  // Of the first output, against the float model's.
  double sqnrOf(const Plan& plan, Optimization optimization) const {
    const Session reference(model->path, Optimization::Off);
    const Session quantized(write(plan), optimization);
    ErrorMetrics error;
    for (const Feed& feed : feeds)
      error += measureError(reference.run(feed).front().floats(), quantized.run(feed).front().floats());
    return error.sqnrDb();
  }

  std::shared_ptr<const Model> model;
  std::vector<Feed> feeds;
  Quantizer quantizer;

 private:
  Scratch folder_;
};

inline std::vector<Feed> randomFeeds(const Shape& shape, unsigned count = 4) {
  std::vector<Feed> feeds;
  for (unsigned seed = 1; seed <= count; ++seed) feeds.push_back({{"x", randomTensor(shape, seed)}});
  return feeds;
}

inline int countOps(const Network& network, std::string_view op) {
  return static_cast<int>(std::ranges::count(network.proto.graph().node(), op, &onnx::NodeProto::op_type));
}

// Every format, at every granularity and symmetry that it has.
inline std::vector<Scheme> everyScheme(Activations activations) {
  std::vector<Scheme> schemes;
  for (const FormatInfo& format : formatTable()) {
    for (const char* granularity : {"channel", "tensor", "block:32"}) {
      for (const Symmetry symmetry : {Symmetry::Symmetric, Symmetry::Asymmetric}) {
        schemes.push_back({.format = format.format,
                           .symmetry = symmetry,
                           .granularity = parseGranularity(granularity),
                           .activations = format.coding == Coding::Kept ? Activations::Float : activations});
        if (format.coding != Coding::Integer) break;
      }
      if (!format.hasScale()) break;
    }
  }
  return schemes;
}

// Layers side by side, so that one export holds every scheme. Each scheme has a matrix, a convolution whose
// last block is partial, and an embedding; each layer has an output of its name, with "_y" added.
struct Sampler {
  Sampler(const std::string& target, const std::vector<Scheme>& schemes)
      : plan(planForTarget(target)), bench(modelFor(schemes), feeds()) {}

  Plan plan;
  ExportBench bench;

 private:
  static std::vector<Feed> feeds() {
    return {{{"rows", randomTensor({2, 128}, 1)},
             {"image", randomTensor({1, 8, 4, 4}, 2)},
             {"ids", Tensor::of<int64_t>(ElementType::Int64, {1, 3}, {4, 0, 2})}}};
  }

  std::shared_ptr<const Model> modelFor(const std::vector<Scheme>& schemes) {
    Initializers weights;
    std::vector<std::string> outputs;
    std::string nodes;
    for (const Scheme& scheme : schemes) {
      const auto add = [&](const char* kind, std::string_view call, const Shape& shape, const char* result) {
        const std::string name = kind + std::to_string(weights.size());
        weights[name] = randomTensor(shape, weights.size(), 0.2F);
        plan.layers[{name}] = scheme;
        nodes += fmt::format("{}_y = {}\n", name, fmt::format(fmt::runtime(call), name));
        outputs.push_back(fmt::format("float[{}] {}_y", result, name));
      };
      add("matrix", "MatMul(normal, {})", {128, 16}, "2,16");
      add("filter", "Conv(image, {})", {8, 8, 3, 3}, "1,8,2,2");
      add("table", "Gather({}, ids)", {5, 37}, "1,3,37");
    }
    weights["gain"] = Tensor::of(ElementType::Float32, {128}, std::vector<float>(128, 1));
    return makeModel(fmt::format("m (float[2,128] rows, float[1,8,4,4] image, int64[1,3] ids) => ({}) {{"
                                 "normal = LayerNormalization(rows, gain) {} }}",
                                 fmt::join(outputs, ", "), nodes),
                     weights);
  }
};

inline ExportBench residualBench() {
  return {makeModel(R"(m (float[N,8,8,8] x) => (float[N,10] y) <float zero = {0}, float six = {6}> {
      a = Conv<pads = [1,1,1,1]>(x, w1, b1)  b = Clip(a, zero, six)
      c = MaxPool<kernel_shape = [2,2], strides = [2,2]>(b)
      d = Conv<pads = [1,1,1,1]>(c, w2, b2)  e = Add(d, c)  f = Relu(e)
      n = BatchNormalization(f, b1, b2, b1, variance)
      g = Conv(n, w3)  h = GlobalAveragePool(g)  i = Flatten(h)
      y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(i, w4, b4) })",
                    {{"w1", randomTensor({16, 8, 3, 3}, 1, 0.1F)},
                     {"b1", randomTensor({16}, 2, 0.1F)},
                     {"w2", randomTensor({16, 16, 3, 3}, 3, 0.1F)},
                     {"b2", randomTensor({16}, 4, 0.1F)},
                     {"variance", Tensor::of(ElementType::Float32, {16}, std::vector<float>(16, 0.01F))},
                     {"w3", randomTensor({6, 16, 1, 1}, 5, 0.3F)},
                     {"w4", randomTensor({10, 6}, 6, 0.3F)},
                     {"b4", randomTensor({10}, 7, 0.1F)}}),
          randomFeeds({1, 8, 8, 8})};
}

// As older exporters write it: shape arithmetic, a mask, and a normalization and a GELU that are spelled out.
inline ExportBench encoderBench() {
  std::vector<Feed> feeds(4);
  for (int64_t i = 0; i < 4; ++i) {
    feeds[i] = {{"ids", Tensor::of<int64_t>(ElementType::Int64, {1, 4}, {i, 7 - i, 2 * i, 5})},
                {"mask", Tensor::of<int64_t>(ElementType::Int64, {1, 4}, {1, 1, 1, i % 2})}};
  }
  return {makeModel(R"(m (int64[B,T] ids, int64[B,T] mask) => (float[B,T,32] y)
      <float one = {1}, float two = {2}, float half = {0.5}, float root = {1.4142135}, float eps = {1e-5},
       float lowest = {-3.4e38}, int64 start = {0}, int64 step = {1}, int64[2] heads = {2, 16}, int64[2] middle = {1, 2}> {
      size = Shape(ids)  length = Gather(size, step)  places = Range(start, length, step)
      words = Gather(table, ids)  offsets = Gather(positions, places)  x = Add(words, offsets)
      mean = ReduceMean<axes = [-1]>(x)  centred = Sub(x, mean)  squares = Pow(centred, two)
      variance = ReduceMean<axes = [-1]>(squares)  padded = Add(variance, eps)  deviation = Sqrt(padded)
      unit = Div(centred, deviation)  gained = Mul(unit, gain)  normal = Add(gained, offset)
      mixed = MatMul(normal, w1)  split = Concat<axis = 0>(size, heads)  byHead = Reshape(mixed, split)
      q = Transpose<perm = [0,2,1,3]>(byHead)  k = Transpose<perm = [0,2,3,1]>(byHead)  scores = MatMul(q, k)
      kept = Cast<to = 1>(mask)  wide = Unsqueeze(kept, middle)  shut = Sub(one, wide)  penalty = Mul(shut, lowest)
      masked = Add(scores, penalty)  shares = Softmax(masked)  attended = MatMul(shares, q)
      back = Transpose<perm = [0,2,1,3]>(attended)  whole = Shape(x)  joined = Reshape(back, whole)
      inner = MatMul(joined, w2)  h = Add(inner, offset)
      s = Div(h, root)  e = Erf(s)  gate = Add(e, one)  gated = Mul(h, gate)  y = Mul(gated, half) })",
                    {{"table", randomTensor({8, 32}, 1)},
                     {"positions", randomTensor({16, 32}, 2)},
                     {"gain", randomTensor({32}, 3)},
                     {"offset", randomTensor({32}, 4, 0.1F)},
                     {"w1", randomTensor({32, 32}, 5, 0.05F)},
                     {"w2", randomTensor({32, 32}, 6, 0.3F)}}),
          feeds};
}

}  // namespace quantscope::test
