#include "core/study/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>

#include "core/base/clock.h"
#include "core/base/memory.h"
#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/model/graph.h"
#include "core/model/slicer.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/quantizer.h"
#include "core/runtime/deployed.h"
#include "core/runtime/profile.h"
#include "core/runtime/runtime.h"
#include "core/study/trial.h"

namespace quantscope {
namespace {

constexpr std::string_view kTag = "@layer";

double millisecondsOf(const Session& session, const Feed& feed, const Progress& progress) {
  const bool onCpu = Runtime::current().isOnCpu();
  const auto now = [&] {
    const auto passed = std::chrono::steady_clock::now().time_since_epoch();
    return onCpu ? threadMilliseconds() : std::chrono::duration<double, std::milli>(passed).count();
  };
  const double start = now();
  session.run(feed, progress);
  return std::max(now() - start, 1e-6);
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

}  // namespace

Latency compareLatency(const Session& baseline, const Feed& feed, const Session& session,
                       const Feed& sessionFeed, const Progress& progress) {
  constexpr size_t kMostPairs = 60;
  constexpr size_t kFewestPairs = 3;
  constexpr double kBudgetMilliseconds = 200;
  progress.report("Measuring latency");
  std::vector<std::pair<double, double>> turns;
  for (double spent = 0;
       turns.size() < kFewestPairs || (turns.size() < kMostPairs && spent < kBudgetMilliseconds);) {
    const double floatTime = millisecondsOf(baseline, feed, progress);
    spent += floatTime + turns.emplace_back(floatTime, millisecondsOf(session, sessionFeed, progress)).second;
  }
  return latencyOf(turns);
}

Latency latencyOf(std::span<const std::pair<double, double>> turns) {
  std::vector<double> times;
  std::vector<double> ratios;
  for (const auto& [floatTime, time] : turns) {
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
  PreviewCaches& caches = workspace.previewCaches();
  return *caches.latencies.get(identityOf(plan), [&] {
    const Model& model = workspace.model();
    const auto applied = workspace.quantizer().apply(plan, progress);
    const WholeSessionTurn turn = claimWholeSession(model, progress);
    const Session session(applied->network(), Optimization::Default, progress);
    returnFreedMemory();  // loading frees as much as it keeps
    const auto baseline = caches.baselines.get(
        0, [&] { return Session(*model.network, Optimization::Default, progress); },
        [&](const Session&) { return wholeSessionBytes(model); });
    const Feed feed = timedFeed(workspace);
    return compareLatency(*baseline, feed, session, feed, progress);
  });
}

std::vector<LayerTime> timeLayers(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  const Model& model = workspace.model();
  const auto profile = [&] {
    progress.report("Timing each layer");
    Network network = workspace.quantizer().apply(plan, progress)->network();
    const WholeSessionTurn turn = claimWholeSession(model, progress);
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
  return *workspace.previewCaches().layerTimes.get(
      identityOf(plan), profile, [](const auto& times) { return times.size() * sizeof(LayerTime); });
}

std::string formatLatency(double milliseconds) {
  return milliseconds < 100 ? fmt::format("{:.3g} ms", milliseconds) : fmt::format("{:.0f} ms", milliseconds);
}

}  // namespace quantscope
