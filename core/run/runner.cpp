#include "core/run/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/run/segmentation.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr int64_t kSessionOverhead = 1 << 19;

// A segment as one pipeline runs it.
struct Link {
  const Segment* segment = nullptr;
  bool revised = false;
  Fingerprint identity = 0;  // of its session
  Fingerprint chain = 0;     // of all that its boundary follows from; taps play no part
  Cache<Session>::Pointer session;
};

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
  State(std::shared_ptr<const Segmentation> cut, RunCaches& shared, Optimization level, Revision changes)
      : parts(std::move(cut)),
        caches(shared),
        optimization(level),
        revision(std::move(changes)),
        streams(!MemoryBudget::shared().holds(shared.modelBytes)) {
    Fingerprint chain = 0;
    for (const Segment& segment : parts->segments) {
      const Fingerprint change = changeOf(segment);
      const Fingerprint identity = fingerprint(segment.content, change, optimization);
      chain = fingerprint(chain, identity, segment.crossingIdentity);
      links.push_back({&segment, change != 0, mix(identity, segment.tapsIdentity), chain});
    }
  }

  Fingerprint changeOf(const Segment& segment) const {
    Fingerprint all = 0;
    if (!revision.changeOf) return all;
    for (const std::string& value : segment.defined) {
      if (const Fingerprint change = revision.changeOf(value)) all = fingerprint(all, value, change);
    }
    return all;
  }

  Fingerprint boundaryKey(size_t segment, const Samples& samples, int64_t sample) const {
    return fingerprint(links[segment].chain, samples.identity, sample);
  }

  // The latest segment, up to `limit`, whose inputs are at hand.
  std::pair<size_t, Feed> resume(size_t limit, const Samples& samples, int64_t sample) const {
    for (size_t next = limit; next > 0; --next) {
      if (const auto found = caches.boundaries.find(boundaryKey(next - 1, samples, sample)))
        return {next, *found};
    }
    return {0, samples.read(sample)};
  }

  Cache<Session>::Pointer sessionOf(Link& link, const Feed& feed) {
    if (const std::scoped_lock lock(mutex); link.session) return link.session;
    const Slice& slice = link.segment->slice;
    Fingerprint key = link.identity;
    for (const std::string& input : slice.inputs) key = fingerprint(key, feed.at(input).type());
    int64_t bytes = 0;
    const auto load = [&] {
      Network part = parts->slicer.extract(slice, feed);
      if (link.revised) part = revision.apply(std::move(part));
      if (optimization == Optimization::Default) declareInputs(part, *parts->network);
      bytes = loadedBytes(part);
      return Session(part, optimization);
    };
    auto session = caches.sessions.get(key, load, [&](const Session&) { return bytes; });
    if (streams) return session;
    const std::scoped_lock lock(mutex);
    return link.session = std::move(session);
  }

  void advance(Link& link, Feed& feed, const Samples& samples, int64_t sample, const OnTap& onTap,
               const Progress& progress) {
    const Segment& segment = *link.segment;
    progress.throwIfStopped();
    const std::vector<std::string>& names = segment.slice.outputs;
    if (!names.empty()) {
      std::vector<Tensor> outputs = runOnSample(*sessionOf(link, feed), feed, samples, sample, progress);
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

  std::shared_ptr<const Segmentation> parts;
  RunCaches& caches;
  Optimization optimization;
  Revision revision;
  bool streams;
  std::vector<Link> links;
  std::mutex mutex;  // guards the links' sessions
};

Pipeline::Pipeline(std::shared_ptr<const Network> network, const Cuts& cuts, RunCaches& caches,
                   const std::vector<std::string>& taps, Optimization optimization)
    : Pipeline(std::make_shared<Segmentation>(std::move(network),
                                              optimization == Optimization::Default ? Cuts() : cuts, taps),
               caches, optimization) {}

Pipeline::Pipeline(std::shared_ptr<const Segmentation> parts, RunCaches& caches, Optimization optimization,
                   Revision revision)
    : state_(std::make_unique<State>(std::move(parts), caches, optimization, std::move(revision))) {}

Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Fingerprint Pipeline::identity() const {
  return state_->links.back().chain;
}

size_t Pipeline::boundaryCount() const {
  return state_->links.size() - 1;
}

size_t Pipeline::boundariesSharedWith(const Pipeline& other) const {
  const auto& ours = state_->links;
  const auto differing = std::ranges::mismatch(ours, other.state_->links, {}, &Link::chain, &Link::chain);
  return std::min<size_t>(differing.in1 - ours.begin(), boundaryCount());
}

Pipeline::Run Pipeline::run(const Samples& samples, int64_t sample, size_t keep,
                            const Progress& progress) const {
  Run result;
  auto [next, feed] = state_->resume(state_->links.size(), samples, sample);
  for (; next < state_->links.size(); ++next) {
    state_->advance(state_->links[next], feed, samples, sample, {}, progress);
    if (next < keep) result.keptBytes += state_->keep(next, feed, samples, sample);
  }
  for (const auto& output : state_->parts->network->proto.graph().output())
    result.outputs.push_back(feed.at(output.name()));
  return result;
}

void Pipeline::prepareRuns(const Samples& samples, std::span<const int64_t> picks, size_t keep,
                           const Progress& progress) const {
  if (!state_->streams) return;
  const size_t end = state_->links.size();
  std::vector<std::pair<size_t, Feed>> places(picks.size());
  Stage stage(progress, "Running the model in parts", static_cast<int64_t>(end));
  for (size_t segment = 0; segment < end; ++segment) {
    parallelFor(std::ssize(picks), [&](int64_t i) {
      if (segment == 0) places[i] = state_->resume(end, samples, picks[i]);
      auto& [next, feed] = places[i];
      if (next != segment) return;
      state_->advance(state_->links[next++], feed, samples, picks[i], {}, progress);
      if (segment < keep || next == end) state_->keep(segment, feed, samples, picks[i]);
    });
    stage.advance();
  }
}

void Pipeline::tap(const Samples& samples, const Pass& pass, const Progress& progress) const {
  const std::vector<Segment>& segments = state_->parts->segments;
  const std::vector<std::string>& inputTaps = state_->parts->inputTaps;
  size_t first = 0;
  size_t end = segments.size();
  while (end > 0 && segments[end - 1].taps.empty()) --end;
  while (first < end && segments[first].taps.empty()) ++first;

  std::vector<std::pair<size_t, Feed>> places(samples.count());
  const auto start = [&](int64_t sample, const OnTap& onTap) {
    if (!inputTaps.empty()) {
      const Feed fed = samples.read(sample);
      for (const std::string& input : inputTaps) onTap(input, fed.at(input));
    }
    places[sample] = state_->resume(first, samples, sample);
  };
  const size_t stride = state_->streams ? 1 : segments.size();
  for (size_t from = 0; from == 0 || from < end; from += stride) {
    pass([&](int64_t sample, const OnTap& onTap) {
      if (from == 0) start(sample, onTap);
      auto& [next, feed] = places[sample];
      for (; next < std::min(from + stride, end); ++next) {
        state_->advance(state_->links[next], feed, samples, sample, onTap, progress);
        if (next + 1 == first) state_->keep(next, feed, samples, sample);  // later taps start from here
      }
      if (next == end) feed.clear();
    });
  }
}

}  // namespace quantscope
