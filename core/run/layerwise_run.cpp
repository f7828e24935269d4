#include "core/run/layerwise_run.h"

#include <algorithm>

#include "core/base/parallel.h"
#include "core/runtime/session.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr size_t kLeastSamples = 8;

int64_t heldBytesOf(const Feed& feed) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : feed) bytes += tensor.byteSize() + 128;
  return bytes;
}

void runInto(Feed& feed, const Session& session, const Slice& slice, bool spills, const Progress& progress) {
  Tensors outputs = session.run(feed, progress);
  if (spills) spillIfPossible(outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].type() == ElementType::Undefined) throw Error(slice.outputs[i] + " is no numeric tensor.");
    feed[slice.outputs[i]] = std::move(outputs[i]);
  }
}

}  // namespace

LayerwiseRun::LayerwiseRun(const Runner& runner, const Network& network, const Subset& subset,
                           std::vector<Values> stops)
    : runner_(runner),
      samples_(*subset.samples),
      slicer_(network),
      graph_(network.proto.graph()),
      stops_(std::move(stops)),
      nodes_(stops_.size()) {
  for (const int64_t index : subset.picks) held_.push_back({.index = index});
  schedule();
}

// Each node runs in the first step that needs it.
void LayerwiseRun::schedule() {
  std::unordered_map<std::string, int> producers;
  for (const int node : slicer_.variableNodes()) {
    for (const std::string& output : graph_.node(node).output()) producers[output] = node;
  }
  std::vector<bool> placed(graph_.node_size());
  for (size_t step = 0; step < stops_.size(); ++step) {
    for (Values pending = stops_[step]; !pending.empty();) {
      const auto producer = producers.find(pending.back());
      lastUse_[pending.back()] = step;
      pending.pop_back();
      if (producer == producers.end() || placed[producer->second]) continue;
      placed[producer->second] = true;
      nodes_[step].push_back(producer->second);
      std::ranges::copy(slicer_.readsOf(producer->second), std::back_inserter(pending));
    }
    std::ranges::sort(nodes_[step]);
  }
}

std::span<const LayerwiseRun::Sample> LayerwiseRun::advance(const Quantize& quantize,
                                                            const Progress& progress) {
  const size_t step = step_++;
  const auto isKept = [&](const std::string& value) {
    const auto last = lastUse_.find(value);
    return last != lastUse_.end() && (last->second > step || std::ranges::count(stops_[step], value) > 0);
  };
  Values outputs;
  for (const int node : nodes_[step])
    std::ranges::copy_if(graph_.node(node).output(), std::back_inserter(outputs), isKept);
  const Slice slice = slicer_.slice(nodes_[step], std::move(outputs));

  const auto start = [&](Sample& sample) {
    if (step == 0) sample.quantized = sample.exact = samples_.read(sample.index);
  };
  start(held_.front());
  std::vector<std::shared_ptr<const Session>> sessions;
  if (!slice.outputs.empty()) {
    Network part = slicer_.extract(slice, held_.front().exact);
    sessions.push_back(runner_.load(part));
    if (quantize) sessions.push_back(runner_.load(quantize(std::move(part))));
  }
  size_t inMemory = kLeastSamples;
  const auto run = [&](Sample& sample) {
    if (&sample != &held_.front()) start(sample);
    for (Feed* feed : {&sample.exact, &sample.quantized}) {
      if (const size_t which = feed == &sample.exact ? 0 : 1; which < sessions.size())
        runInto(*feed, *sessions[which], slice, &sample - held_.data() >= inMemory, progress);
      std::erase_if(*feed, [&](const auto& entry) { return !isKept(entry.first); });
    }
  };
  const size_t first = std::min(kLeastSamples, held_.size());
  parallelFor(static_cast<int64_t>(first), [&](int64_t i) { run(held_[i]); });
  int64_t bytes = 1;
  for (size_t i = 0; i < first; ++i) bytes += 2 * heldBytesOf(held_[i].exact);
  held_.resize(std::clamp<size_t>(kMostHeldBytes * first / bytes, first, held_.size()));
  inMemory = std::clamp<size_t>(MemoryBudget::shared().workingBytes() * first / bytes, first, held_.size());
  reservation_.emplace(bytes * inMemory / std::max<size_t>(first, 1));
  parallelFor(static_cast<int64_t>(held_.size() - first), [&](int64_t i) { run(held_[first + i]); });
  return held_;
}

}  // namespace quantscope
