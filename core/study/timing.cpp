#include "core/study/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/model/graph.h"
#include "core/model/slicer.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/quantizer.h"
#include "core/run/segmentation.h"
#include "core/runtime/deployed.h"
#include "core/runtime/profile.h"
#include "core/runtime/runtime.h"
#include "core/study/measure.h"

namespace quantscope {
namespace {

constexpr std::string_view kTag = "@layer";

// Long runs vary little.
bool isEnough(size_t runs, double milliseconds) {
  return runs >= 60 || (runs >= 3 && milliseconds >= 100) || milliseconds >= 800;
}

void requireRealDevice() {
  if (Runtime::current().isEmulated()) throw InputError("A software device shows nothing of a GPU's speed.");
}

Feed timedFeed(const Workspace& workspace) {
  const Samples& samples = *workspace.data().evaluation;
  std::optional<Feed> step = decodingStepOf(workspace.model(), samples);
  return step ? std::move(*step) : samples.read(0);
}

Tensor zeros(ElementType type, const Shape& shape) {
  Tensor tensor(type, shape);
  std::ranges::fill(tensor.fill<std::byte>(), std::byte{});
  return tensor;
}

// The entry for the name, or for the longest start of it that ends before an underscore.
std::optional<size_t> entryFor(std::string_view name,
                               const std::unordered_map<std::string, size_t>& entries) {
  for (size_t end = name.size(); end != std::string_view::npos && end > 0; end = name.rfind('_', end - 1)) {
    if (const auto found = entries.find(std::string(name.substr(0, end))); found != entries.end())
      return found->second;
  }
  return {};
}

// Names each node after its layer, which is the latest whose weight was computed with. Returns the same for
// each value.
std::unordered_map<std::string, size_t> tagNodes(Network& network, const Model& model) {
  std::unordered_map<std::string, size_t> weights;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (model.layers[i].quantizable) weights.emplace(model.layers[i].value, i);
  }
  const std::unordered_set<std::string> constants = constantValues(network);
  std::unordered_map<std::string, size_t> layers;
  size_t latest = weights.empty() ? 0 : std::ranges::min(weights | std::views::values);
  int64_t count = 0;
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      std::optional<size_t> own;
      for (const std::string& value : node.input()) {
        if (!own && constants.contains(value)) own = entryFor(value, weights);
      }
      if (node.output().empty()) continue;
      if (const auto found = weights.find(node.output(0)); found != weights.end()) own = found->second;
      if (own && constants.contains(node.output(0))) {
        weights.emplace(node.output(0), *own);
      } else if (own) {
        latest = *own;
      }
      layers.emplace(node.output(0), own.value_or(latest));
      node.set_name(fmt::format("{}{}@{}", kTag, own.value_or(latest), count++));
    }
  });
  return layers;
}

std::optional<size_t> layerOfKernel(std::string_view name,
                                    const std::unordered_map<std::string, size_t>& values) {
  if (const size_t tag = name.find(kTag); tag != std::string_view::npos)
    return parseNumber<size_t>(split(name.substr(tag + kTag.size()), "@").front());
  return entryFor(name, values);
}

using TimePairs = std::vector<std::pair<double, double>>;  // the float model's milliseconds, and the other's

// Adds the float model's times, one segment at a time. Returns the time to load them all.
double timeInParts(const Model& model, std::span<const std::pair<Feed, Feed>> feeds,
                   std::span<TimePairs> pairs, const Progress& progress) {
  const Segmentation parts(model.network, chooseCuts(*model.network, constantValues(*model.network)));
  std::vector<Feed> values;
  for (const auto& [feed, others] : feeds) values.push_back(feed);
  double loadTime = 0;
  Stage stage(progress, "Timing the float model", std::ssize(parts.segments));
  for (const Segment& segment : parts.segments) {
    stage.advance();
    if (segment.slice.outputs.empty()) continue;
    loadTime -= runtimeMilliseconds();
    const Session session(parts.slicer.extract(segment.slice, values.front()), Optimization::Default,
                          progress);
    loadTime += runtimeMilliseconds();
    for (size_t i = 0; i < values.size(); ++i) {
      const Tensors outputs = session.run(values[i], progress);  // the first run allocates
      for (auto& [floatTime, time] : pairs[i]) {
        floatTime -= runtimeMilliseconds();
        session.run(values[i], progress);
        floatTime += runtimeMilliseconds();
      }
      for (size_t k = 0; k < outputs.size(); ++k) values[i][segment.slice.outputs[k]] = outputs[k];
      std::erase_if(values[i], [&](const auto& entry) { return !segment.crossing.contains(entry.first); });
    }
  }
  return loadTime;
}

}  // namespace

std::vector<Latency> compareLatency(const Model& original, std::unique_ptr<Deployed> other,
                                    std::span<const std::pair<Feed, Feed>> feeds, const Progress& progress) {
  progress.report("Measuring latency");
  const double loadTime = other->loadMilliseconds();
  std::vector<TimePairs> pairs(feeds.size());
  const auto timeOther = [&](size_t i, const Deployed* baseline) {
    for (double spent = 0; !isEnough(pairs[i].size(), spent);) {
      const double floatTime = baseline ? baseline->milliseconds(feeds[i].first, progress) : 0;
      spent += pairs[i].emplace_back(floatTime, other->milliseconds(feeds[i].second, progress)).second;
    }
  };
  if (deploysAlone(original)) {
    for (size_t i = 0; i < feeds.size(); ++i) timeOther(i, nullptr);
    other.reset();
  }
  double floatLoadTime = 0;
  if (whyNotDeployable(original).empty()) {
    const Deployed baseline(original, Optimization::Default, progress, original.network.get());
    floatLoadTime = baseline.loadMilliseconds();
    for (size_t i = 0; i < feeds.size(); ++i) {
      baseline.session().run(feeds[i].first, progress);  // the first run allocates
      for (auto& [floatTime, time] : pairs[i]) floatTime = baseline.milliseconds(feeds[i].first, progress);
      if (other) timeOther(i, &baseline);
    }
  } else {
    floatLoadTime = timeInParts(original, feeds, pairs, progress);
  }
  std::vector<Latency> latencies;
  for (const TimePairs& own : pairs) {
    Latency& latency = latencies.emplace_back(latencyOf(own));
    latency.floatLoadMilliseconds = floatLoadTime;
    latency.loadMilliseconds = loadTime;
  }
  return latencies;
}

Latency latencyOf(std::span<const std::pair<double, double>> pairs) {
  std::vector<double> times;
  std::vector<double> ratios;
  for (const auto& [floatTime, time] : pairs) {
    times.push_back(floatTime);
    ratios.push_back(time / floatTime);
  }
  std::ranges::sort(times);
  std::ranges::sort(ratios);
  // The ranks that hold the true median between them 19 times in 20.
  const auto count = static_cast<double>(ratios.size());
  const auto outside = static_cast<size_t>(std::max(0.0, count / 2 - 0.98 * std::sqrt(count)));
  return {times[times.size() / 2],
          {&kLatency, ratios[ratios.size() / 2], 1, ratios[outside], ratios[ratios.size() - 1 - outside]}};
}

std::optional<Feed> decodingStepOf(const Model& model, const Samples& samples) {
  constexpr int64_t kContextTokens = 64;
  constexpr int64_t kLookedAt = 4;
  const Port* cache = findRole(model.inputs, Role::Cache);
  const std::vector<Port> data = dataInputs(model.inputs);
  if (!cache) return {};
  for (int64_t i = 0; i < std::min(samples.count(), kLookedAt); ++i) {
    if (Feed feed = samples.read(i); feed.at(cache->name).size() > 0) return feed;
  }
  if (data.size() != 1 || isFloat(data.front().type)) return {};
  // The time does not depend on what the cache holds.
  const Feed prompt = samples.read(0);
  Shape tokens = prompt.at(data.front().name).shape();
  if (tokens.empty() || (data.front().shape && data.front().shape->back() > 0)) return {};
  const int64_t context = std::clamp<int64_t>(std::exchange(tokens.back(), 1) - 1, 1, kContextTokens);
  Feed step{{data.front().name, zeros(data.front().type, tokens)}};
  for (const Port& input : model.inputs) {
    if (roleOf(input) != Role::Cache) continue;
    Shape shape = prompt.at(input.name).shape();
    std::ranges::replace(shape, 0, context);
    step[input.name] = zeros(input.type, shape);
  }
  fillInputs(step, model.inputs);
  return step;
}

Latency measureLatency(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  return *workspace.caches().latencies.get(identityOf(plan), [&] {
    const Model& model = workspace.model();
    const auto applied = workspace.quantizer().apply(plan, progress);
    requireRealDevice();
    requireDeployable(model, &applied->network());

    auto planned = std::make_unique<Deployed>(model, Optimization::Default, progress, &applied->network());
    const Feed feed = timedFeed(workspace);
    planned->session().run(feed, progress);
    return compareLatency(model, std::move(planned), std::array{std::pair(feed, feed)}, progress).front();
  });
}

std::vector<LayerTime> timeLayers(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const Model& model = workspace.model();
  const auto profile = [&] {
    progress.report("Timing each layer");
    Network network = workspace.quantizer().apply(plan, progress)->network();
    requireRealDevice();
    requireDeployable(model, &network);
    const DeploymentLock lock(model, progress, &network);
    const auto values = tagNodes(network, model);
    std::vector<LayerTime> times(model.layers.size());
    std::vector<double> slowest(times.size(), -1);
    size_t layer = std::ranges::find(model.layers, true, &Layer::quantizable) - model.layers.begin();
    for (const KernelTime& kernel : profileKernels(network, timedFeed(workspace), progress)) {
      layer = layerOfKernel(kernel.name, values).value_or(layer);
      if (layer >= times.size()) continue;
      times[layer].milliseconds += kernel.milliseconds;
      if (kernel.milliseconds <= slowest[layer]) continue;
      slowest[layer] = kernel.milliseconds;
      times[layer].kernel = kernel.op;
    }
    return times;
  };
  return *workspace.caches().layerTimes.get(
      identityOf(plan), profile, [](const auto& times) { return times.size() * sizeof(LayerTime); });
}

std::string formatLatency(double milliseconds) {
  return milliseconds < 100 ? fmt::format("{:.3g} ms", milliseconds) : fmt::format("{:.0f} ms", milliseconds);
}

}  // namespace quantscope
