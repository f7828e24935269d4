#include "core/execute/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/execute/slicer.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr int64_t kSessionOverhead = 1 << 19;

struct Segment {
  Slice slice;
  std::set<std::string> taps;
  std::set<std::string> crossing;  // needed after it
  Fingerprint identity = 0;        // of its session
  Fingerprint chain = 0;           // of all that its boundary follows from; taps play no part
  Cache<Session>::Pointer session;
};

std::vector<std::vector<int>> groupNodes(const onnx::GraphProto& graph, const Slicer& slicer, Cuts cuts) {
  std::vector<std::vector<int>> groups(1);
  for (const int node : slicer.variableNodes()) {
    size_t reached = 0;
    for (const std::string& input : graph.node(node).input()) reached += cuts.erase(input);
    if (reached > 0 && !groups.back().empty()) groups.emplace_back();
    groups.back().push_back(node);
  }
  return groups;
}

// A graph that fails on the first sample may be at fault itself, which is for its maker to judge.
std::vector<Tensor> runOnSample(const Session& session, const Feed& feed, const Samples& samples,
                                int64_t sample, const Progress& progress) {
  try {
    return session.run(feed, progress, sample);
  } catch (const Error& error) {
    if (sample == 0 || samples.synthetic) throw;
    throw InputError(fmt::format("The model cannot run on {}. Mend or remove it. {}", samples.nameOf(sample),
                                 error.what()));
  }
}

int64_t bytesOf(const Feed& feed) {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : feed) bytes += tensor.byteSize() + 128;
  return bytes;
}

// Once loaded, weights are float32 whatever they are stored as.
int64_t loadedBytes(const Network& network) {
  int64_t bytes = kSessionOverhead;
  for (const auto& [name, source] : network.sources) bytes += 4 * source.size();
  return bytes;
}

void declareInputs(Network& part, const Network& whole) {
  const auto& declared = whole.proto.graph().input();
  for (onnx::ValueInfoProto& input : *part.proto.mutable_graph()->mutable_input()) {
    const auto found = std::ranges::find(declared, input.name(), &onnx::ValueInfoProto::name);
    if (found != declared.end()) input = *found;
  }
}

}  // namespace

struct Pipeline::State {
  State(std::shared_ptr<const Network> whole, RunCaches& shared, Optimization level)
      : network(std::move(whole)),
        slicer(*network),
        caches(shared),
        optimization(level),
        streams(!MemoryBudget::shared().holds(shared.modelBytes)) {}

  // Works backwards, since what a segment must yield is what later ones read.
  void cut(const Cuts& cuts, const std::set<std::string>& taps) {
    const onnx::GraphProto& graph = network->proto.graph();
    const auto groups = groupNodes(graph, slicer, cuts);
    segments.resize(groups.size());
    std::set<std::string> needed;
    for (const auto& output : graph.output()) needed.insert(output.name());
    for (size_t i = groups.size(); i-- > 0;) {
      Segment& segment = segments[i];
      segment.crossing = needed;
      std::vector<std::string> outputs;
      std::ranges::copy_if(needed, std::back_inserter(outputs),
                           [&](auto& name) { return slicer.isConstant(name); });
      for (const int node : groups[i]) {
        for (const std::string& output : graph.node(node).output()) {
          if (needed.contains(output)) outputs.push_back(output);
          if (taps.contains(output)) segment.taps.insert(output);
        }
      }
      for (const std::string& output : outputs) needed.erase(output);
      segment.slice = slicer.slice(groups[i], std::move(outputs));
      needed.insert(segment.slice.inputs.begin(), segment.slice.inputs.end());
    }
    for (const auto& input : graph.input()) {
      if (taps.contains(input.name())) inputTaps.push_back(input.name());
    }
  }

  void identify() {
    Fingerprint chain = 0;
    for (Segment& segment : segments) {
      segment.identity = fingerprint(slicer.identityOf(segment.slice), optimization);
      chain = mix(chain, segment.identity);
      for (const std::string& name : segment.crossing) chain = fingerprint(chain, name);
      segment.chain = chain;
      for (const std::string& tap : segment.taps) {
        if (segment.crossing.contains(tap)) continue;
        segment.slice.outputs.push_back(tap);
        segment.identity = fingerprint(segment.identity, tap);
      }
    }
  }

  Fingerprint boundaryKey(size_t segment, const Samples& samples, int64_t sample) const {
    return fingerprint(segments[segment].chain, samples.identity, sample);
  }

  // The latest segment, up to `limit`, whose inputs are at hand.
  std::pair<size_t, Feed> resume(size_t limit, const Samples& samples, int64_t sample) const {
    for (size_t next = limit; next > 0; --next) {
      if (const auto found = caches.boundaries.find(boundaryKey(next - 1, samples, sample)))
        return {next, *found};
    }
    return {0, samples.read(sample)};
  }

  Cache<Session>::Pointer sessionOf(Segment& segment, const Feed& feed) {
    if (const std::scoped_lock lock(mutex); segment.session) return segment.session;
    Fingerprint key = segment.identity;
    for (const std::string& input : segment.slice.inputs) key = fingerprint(key, feed.at(input).type());
    int64_t bytes = 0;
    const auto load = [&] {
      Network part = slicer.extract(segment.slice, feed);
      if (optimization == Optimization::Default) declareInputs(part, *network);
      bytes = loadedBytes(part);
      return Session(part, optimization);
    };
    auto session = caches.sessions.get(key, load, [&](const Session&) { return bytes; });
    if (streams) return session;
    const std::scoped_lock lock(mutex);
    return segment.session = std::move(session);
  }

  void advance(Segment& segment, Feed& feed, const Samples& samples, int64_t sample, const OnTap& onTap,
               const Progress& progress) {
    progress.throwIfStopped();
    const std::vector<std::string>& names = segment.slice.outputs;
    if (!names.empty()) {
      std::vector<Tensor> outputs = runOnSample(*sessionOf(segment, feed), feed, samples, sample, progress);
      // Those that cross come first.
      const auto crosses = [&](const std::string& name) { return segment.crossing.contains(name); };
      if (streams) spill(std::span(outputs).first(std::ranges::count_if(names, crosses)));
      for (size_t i = 0; i < names.size(); ++i) feed[names[i]] = std::move(outputs[i]);
    }
    for (const std::string& tap : segment.taps) {
      if (onTap) onTap(tap, feed.at(tap));
    }
    std::erase_if(feed, [&](const auto& entry) { return !segment.crossing.contains(entry.first); });
  }

  // Returns what it counts for.
  int64_t keep(size_t segment, const Feed& feed, const Samples& samples, int64_t sample) const {
    const int64_t bytes = streams ? spilledBytes(bytesOf(feed)) : bytesOf(feed);
    caches.boundaries.insert(boundaryKey(segment, samples, sample), feed, bytes);
    return bytes;
  }

  std::shared_ptr<const Network> network;
  Slicer slicer;
  RunCaches& caches;
  Optimization optimization;
  bool streams;
  std::vector<Segment> segments;
  std::vector<std::string> inputTaps;
  std::mutex mutex;  // guards the segments' sessions
};

Pipeline::Pipeline(std::shared_ptr<const Network> network, const Cuts& cuts, RunCaches& caches,
                   const std::vector<std::string>& taps, Optimization optimization)
    : state_(std::make_unique<State>(std::move(network), caches, optimization)) {
  state_->cut(optimization == Optimization::Default ? Cuts() : cuts, {taps.begin(), taps.end()});
  state_->identify();
}

Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Fingerprint Pipeline::identity() const {
  return state_->segments.back().chain;
}

size_t Pipeline::boundaryCount() const {
  return state_->segments.size() - 1;
}

size_t Pipeline::boundariesSharedWith(const Pipeline& other) const {
  const auto& ours = state_->segments;
  const auto differing =
      std::ranges::mismatch(ours, other.state_->segments, {}, &Segment::chain, &Segment::chain);
  return std::min<size_t>(differing.in1 - ours.begin(), boundaryCount());
}

Pipeline::Run Pipeline::run(const Samples& samples, int64_t sample, size_t keep,
                            const Progress& progress) const {
  Run result;
  auto [next, feed] = state_->resume(state_->segments.size(), samples, sample);
  for (; next < state_->segments.size(); ++next) {
    state_->advance(state_->segments[next], feed, samples, sample, {}, progress);
    if (next < keep) result.keptBytes += state_->keep(next, feed, samples, sample);
  }
  for (const auto& output : state_->network->proto.graph().output())
    result.outputs.push_back(feed.at(output.name()));
  return result;
}

void Pipeline::prepareRuns(const Samples& samples, std::span<const int64_t> picks, size_t keep,
                           const Progress& progress) const {
  if (!state_->streams) return;
  const size_t end = state_->segments.size();
  std::vector<std::pair<size_t, Feed>> places(picks.size());
  Stage stage(progress, "Running the model in parts", static_cast<int64_t>(end));
  for (size_t segment = 0; segment < end; ++segment) {
    parallelFor(std::ssize(picks), [&](int64_t i) {
      if (segment == 0) places[i] = state_->resume(end, samples, picks[i]);
      auto& [next, feed] = places[i];
      if (next != segment) return;
      state_->advance(state_->segments[next++], feed, samples, picks[i], {}, progress);
      if (segment < keep || next == end) state_->keep(segment, feed, samples, picks[i]);
    });
    stage.advance();
  }
}

void Pipeline::tap(const Samples& samples, const Pass& pass, const Progress& progress) const {
  std::vector<Segment>& segments = state_->segments;
  size_t first = 0;
  size_t end = segments.size();
  while (end > 0 && segments[end - 1].taps.empty()) --end;
  while (first < end && segments[first].taps.empty()) ++first;

  std::vector<std::pair<size_t, Feed>> places(samples.count());
  const auto start = [&](int64_t sample, const OnTap& onTap) {
    if (!state_->inputTaps.empty()) {
      const Feed fed = samples.read(sample);
      for (const std::string& input : state_->inputTaps) onTap(input, fed.at(input));
    }
    places[sample] = state_->resume(first, samples, sample);
  };
  const size_t stride = state_->streams ? 1 : segments.size();
  for (size_t from = 0; from == 0 || from < end; from += stride) {
    pass([&](int64_t sample, const OnTap& onTap) {
      if (from == 0) start(sample, onTap);
      auto& [next, feed] = places[sample];
      for (; next < std::min(from + stride, end); ++next) {
        state_->advance(segments[next], feed, samples, sample, onTap, progress);
        if (next + 1 == first) state_->keep(next, feed, samples, sample);  // later taps start from here
      }
      if (next == end) feed.clear();
    });
  }
}

}  // namespace quantscope
