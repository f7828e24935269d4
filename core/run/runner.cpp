#include "core/run/runner.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/parallel.h"
#include "core/run/drivers/forward.h"
#include "core/run/segmentation.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

constexpr int64_t kSamplesAStep = 4;  // that a thread takes between two merges, unless taps wait in memory

// Once loaded, weights are float32 whatever they are stored as.
int64_t sessionBytes(const Network& network) {
  constexpr int64_t kOverhead = 1 << 19;
  int64_t bytes = kOverhead;
  for (const auto& [name, source] : network.sources) bytes += 4 * source.size();
  return bytes;
}

Fingerprint sampleKey(Fingerprint chain, const Samples& samples, int64_t index) {
  return fingerprint(chain, samples.identity, index);
}

}  // namespace

// One variant's segments, which stay loaded until its samples are through, unless the model is streamed.
class Runner::Walk {
 public:
  struct Place {
    size_t next = 0;  // segment
    size_t keep = 0;
    Boundary at;
  };

  Walk(const Runner& runner, const Variant& variant, const Samples& samples, bool live,
       const Progress& progress)
      : variant_(variant),
        links_(variant.links()),
        samples_(samples),
        progress_(progress),
        streams_(runner.streams()),
        live_(live && !streams_),
        store_(live_ ? runner.live_ : runner.passing_),
        sessions_(links_.size()) {
    if (!live_) return;
    const auto has = [&](auto member, Fingerprint value) {
      return std::ranges::count(links_, value, member) > 0;
    };
    store_.sessions.retain([&](const Loaded& each) { return has(&Variant::Link::identity, each.segment); });
    store_.boundaries.retain([&](const Boundary& each) { return has(&Variant::Link::chain, each.chain); });
  }

  // At the latest segment, up to `limit`, whose inputs are at hand.
  Place resume(int64_t sample, size_t limit, size_t keep) const {
    for (size_t next = std::min(limit, links_.size() - 1); next > 0; --next) {
      if (const auto found = store_.boundaries.find(sampleKey(links_[next - 1].chain, samples_, sample)))
        return {next, keep, *found};
    }
    return {0, keep, {.values = samples_.read(sample)}};
  }

  void advance(Place& place, int64_t sample,
               const std::function<void(const std::string&, const Tensor&)>& onTap) {
    progress_.throwIfStopped();
    const size_t index = place.next++;
    const Segment& segment = *links_[index].segment;
    const std::vector<std::string>& names = segment.slice.outputs;
    Feed& values = place.at.values;
    Tensors outputs = names.empty() ? Tensors() : runSegment(index, values, sample);
    // Those that cross come first. One that crosses further cuts, as a key-value cache does, counts only
    // here.
    const auto crosses = [&](const std::string& name) { return segment.crossing.contains(name); };
    const auto crossing = std::span(outputs).first(std::ranges::count_if(names, crosses));
    int64_t bytes = streams_ && place.next < links_.size() ? spill(crossing) : bytesOf(crossing);
    for (size_t i = 0; i < names.size(); ++i) values[names[i]] = std::move(outputs[i]);
    for (const std::string& tap : segment.taps) {
      if (onTap) onTap(tap, values.at(tap));
    }
    std::erase_if(values, [&](const auto& entry) { return !crosses(entry.first); });
    if (index >= place.keep || place.next == links_.size()) return;
    constexpr int64_t kEntryBytes = 128;
    bytes += kEntryBytes * std::ssize(values);
    place.at.chain = links_[index].chain;
    place.at.bytesSoFar += bytes;
    store_.boundaries.insert(sampleKey(place.at.chain, samples_, sample), place.at, bytes);
  }

  Tensors outputsAt(const Place& place) const {
    Tensors outputs;
    for (const auto& output : variant_.parts().network->proto.graph().output())
      outputs.push_back(place.at.values.at(output.name()));
    return outputs;
  }

  Tensors runThrough(int64_t sample) { return finish(resume(sample, links_.size(), 0), sample); }

  Tensors finish(Place place, int64_t sample) {
    while (place.next < links_.size()) advance(place, sample, {});
    return outputsAt(place);
  }

 private:
  // A graph that fails on the first sample may be at fault itself, which is for its maker to judge.
  Tensors runSegment(size_t index, const Feed& values, int64_t sample) {
    const auto loaded = load(index, values);
    try {
      return loaded->session.run(values, progress_, sample);
    } catch (const Error& error) {
      if (sample == 0 || samples_.synthetic) throw;
      throw InputError(fmt::format("The model cannot run on {}. Mend or remove it. {}",
                                   samples_.nameOf(sample), error.what()));
    }
  }

  std::shared_ptr<const Loaded> load(size_t index, const Feed& values) {
    if (const std::scoped_lock lock(mutex_); sessions_[index]) return sessions_[index];
    const Variant::Link& link = links_[index];
    Fingerprint key = link.identity;
    for (const std::string& input : link.segment->slice.inputs)
      key = fingerprint(key, values.at(input).type());
    int64_t bytes = 0;
    const auto make = [&] {
      const Network part = variant_.networkOf(link, values);
      bytes = sessionBytes(part);
      return Loaded{link.identity,
                    link.segment->tapsIdentity != 0,
                    {part, variant_.optimization(), {}, live_ ? Threads::Shared : Threads::Calling}};
    };
    auto loaded = store_.sessions.get(key, make, [&](const Loaded&) { return bytes; });
    const std::scoped_lock lock(mutex_);
    return streams_ ? loaded : sessions_[index] = loaded;
  }

  const Variant& variant_;
  const std::vector<Variant::Link>& links_;
  const Samples& samples_;
  const Progress& progress_;
  bool streams_;
  bool live_;
  Store& store_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Loaded>> sessions_;
};

// Takes a subset as far as an observer needs it, and hands over what it asks for.
class Runner::Course {
 public:
  Course(const Runner& runner, const Variant& variant, const Subset& subset, const Observer& observer,
         const RunOptions& options, const Progress& progress)
      : variant_(variant),
        subset_(subset),
        observer_(observer),
        options_(options),
        walk_(runner, variant, *subset.samples, options.live, progress),
        places_(subset.count()),
        end_(variant.links().size()) {
    const auto isTapped = [&](size_t link) {
      return std::ranges::any_of(variant.links()[link].segment->taps,
                                 [&](const auto& tap) { return isWanted(tap); });
    };
    while (!observer.onOutputs && end_ > 0 && !isTapped(end_ - 1)) --end_;
    while (first_ < end_ && !isTapped(first_)) ++first_;
    // Keeping more than the budget holds would push the first samples out, again and again.
    const int64_t limit = MemoryBudget::shared().runLimit();
    room_ = std::max(limit / 16, (limit - 2 * runner.modelBytes_) / 2);
  }

  size_t end() const { return end_; }

  // All samples through these segments.
  void takeAll(size_t from, size_t to, Stage& stage) {
    const bool merges = observer_.merge && (observer_.onTap || to == end_);
    const int64_t atOnce = threadCount() * (observer_.onTap ? 1 : kSamplesAStep);
    for (int64_t start = 0, count = 0; start < subset_.count(); start += count) {
      count = subset_.count() - start;
      if (merges) count = std::min(count, options_.live && start == 0 ? 1 : atOnce);
      parallelFor(count, [&](int64_t i) {
        take(start + i, from, to);
        stage.advance();
      });
      for (int64_t i = start; merges && i < start + count; ++i) observer_.merge(i);
    }
  }

 private:
  bool isWanted(const std::string& tap) const {
    return observer_.onTap && (options_.taps.empty() || options_.taps.contains(tap));
  }

  void take(int64_t i, size_t from, size_t to) {
    const int64_t sample = subset_.picks[i];
    Walk::Place& place = places_[i];
    const auto onTap = [&](const std::string& value, const Tensor& tensor) {
      if (isWanted(value)) observer_.onTap(i, value, tensor);
    };
    if (from == 0) {
      place = walk_.resume(sample, first_, room_ > 0 ? options_.keep : 0);
      const std::vector<std::string>& inputs = variant_.parts().inputTaps;
      const Feed fed = place.next > 0 && !inputs.empty() ? subset_.samples->read(sample) : place.at.values;
      for (const std::string& input : inputs) onTap(input, fed.at(input));
    }
    while (place.next < to) {
      // Later runs tap the same segments, or those that follow.
      if (observer_.onTap) place.keep = place.next + 1 == first_ || place.next + 2 == end_ ? end_ : 0;
      walk_.advance(place, sample, onTap);
    }
    if (to < end_) return;
    room_ -= place.at.bytesSoFar;
    if (observer_.onOutputs) observer_.onOutputs(i, walk_.outputsAt(place));
    place = {};
  }

  const Variant& variant_;
  const Subset& subset_;
  const Observer& observer_;
  const RunOptions& options_;
  Walk walk_;
  std::vector<Walk::Place> places_;
  size_t first_ = 0;  // that is tapped
  size_t end_;
  std::atomic<int64_t> room_;
};

Runner::Runner(int64_t modelBytes) : modelBytes_(modelBytes) {
  MemoryBudget::shared().suit(modelBytes);
}

void Runner::run(const Variant& variant, const Subset& subset, const Observer& observer,
                 const RunOptions& options, const Progress& progress) const {
  if (subset.samples->streams.empty() || observer.onTap || !observer.onOutputs) {
    runEach(variant, subset, observer, options, progress);
    return;
  }
  // No boundary outlasts a step, since the next variant brings other states.
  Walk walk(*this, variant, *subset.samples, false, progress);
  const auto step = [&](const Feed& feed, int64_t sample, const Progress&) {
    return walk.finish({.at = {.values = feed}}, sample);
  };
  forwardEach(step, options.stage, progress)(subset, observer);
}

void Runner::runEach(const Variant& variant, const Subset& subset, const Observer& observer,
                     const RunOptions& options, const Progress& progress) const {
  Course course(*this, variant, subset, observer, options, progress);
  const size_t end = course.end();
  const size_t stride = streams() ? 1 : std::max<size_t>(end, 1);
  const Progress told = options.stage.empty() ? progress.silent() : progress;
  Stage stage(told, options.stage, subset.count() * static_cast<int64_t>(std::max<size_t>(end / stride, 1)));
  for (size_t from = 0; from == 0 || from < end; from += stride)
    course.takeAll(from, std::min(from + stride, end), stage);
  if (observer.onTap)
    passing_.sessions.retain([](const Loaded& each) { return !each.isTapped; });  // seldom alike
}

Tensors Runner::runOne(const Variant& variant, const Samples& samples, int64_t index,
                       const Progress& progress) const {
  return Walk(*this, variant, samples, false, progress).runThrough(index);
}

std::shared_ptr<const Session> Runner::load(const Network& part, Optimization optimization) const {
  const auto loaded = std::make_shared<std::pair<MemoryBudget::Reservation, Session>>(
      std::piecewise_construct, std::tuple(sessionBytes(part)), std::forward_as_tuple(part, optimization));
  return {loaded, &loaded->second};
}

std::shared_ptr<const Tensors> Runner::referenceOutputs(const Variant& reference, const Samples& samples,
                                                        int64_t index, const Progress& progress) const {
  if (auto found = references_.find(sampleKey(reference.identity(), samples, index))) return found;
  return keepReference(reference, samples, index, runOne(reference, samples, index, progress));
}

std::shared_ptr<const Tensors> Runner::keepReference(const Variant& reference, const Samples& samples,
                                                     int64_t index, Tensors outputs) const {
  const int64_t bytes = spillIfPossible(outputs);
  return references_.insert(sampleKey(reference.identity(), samples, index), std::move(outputs), bytes);
}

void Runner::prepareReference(const Variant& reference, const Subset& subset,
                              const Progress& progress) const {
  const Samples& samples = *subset.samples;
  Subset missing = subset;
  std::erase_if(missing.picks, [&](int64_t index) {
    return references_.find(sampleKey(reference.identity(), samples, index));
  });
  const auto keep = [&](int64_t i, Tensors outputs) {
    keepReference(reference, samples, missing.picks[i], std::move(outputs));
  };
  if (missing.count() > 0) runEach(reference, missing, {keep}, {"Running the float model"}, progress);
}

void Runner::compare(const Variant& reference, const Execution& execution, const Subset& subset,
                     const OnPair& onPair, const std::function<void(int64_t)>& merge,
                     const Progress& progress) const {
  const Samples& samples = *subset.samples;
  if (streams()) prepareReference(reference, subset, progress);
  Walk walk(*this, reference, samples, false, progress);
  const auto pair = [&](int64_t place, Tensors actual) {
    const int64_t index = subset.picks[place];
    const auto known = references_.find(sampleKey(reference.identity(), samples, index));
    onPair(place, *(known ? known : keepReference(reference, samples, index, walk.runThrough(index))),
           std::move(actual));
  };
  execution(subset, {.onOutputs = pair, .merge = merge});
}

}  // namespace quantscope
