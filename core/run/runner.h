#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/cache.h"
#include "core/run/cuts.h"
#include "core/runtime/session.h"

namespace quantscope {

// What pipelines share, so that one profits from another's work on the parts that they have in common.
struct RunCaches {
  int64_t modelBytes = 0;  // as loaded
  Cache<Session> sessions{Priority::Low};
  Cache<Feed> boundaries{Priority::Low};  // the tensors that cross a cut, for one sample
};

struct Segmentation;

// Changes that are made to a segment as it is loaded, so that the segments which stay the same cost nothing.
struct Revision {
  // Of an initializer, or of the node with this first output; 0 if it stays.
  std::function<Fingerprint(const std::string& value)> changeOf;
  std::function<Network(Network part)> apply;
};

// A network run as a chain of segments. A run starts at the last boundary that is cached for the
// sample, so after an edit only the edited segment is loaded, and only what follows it is computed.
// A model that the memory budget does not hold is streamed: all samples go through one segment before the
// next is loaded, and wait on disk in between. Safe from any thread.
class Pipeline {
 public:
  using OnTap = std::function<void(const std::string& value, const Tensor& tensor)>;

  using Tap = std::function<void(int64_t sample, const OnTap& onTap)>;
  using Pass = std::function<void(const Tap& tap)>;

  // `taps` are values of the main graph that tap() hands out. At the Default level the network stays whole
  // and keeps its declared shapes, which a provider may need to compile it.
  Pipeline(std::shared_ptr<const Network> network, const Cuts& cuts, RunCaches& caches,
           const std::vector<std::string>& taps = {}, Optimization optimization = Optimization::Faithful);
  Pipeline(std::shared_ptr<const Segmentation> parts, RunCaches& caches,
           Optimization optimization = Optimization::Faithful, Revision revision = {});
  Pipeline(Pipeline&&) noexcept;
  ~Pipeline();

  Fingerprint identity() const;
  size_t boundaryCount() const;
  size_t boundariesSharedWith(const Pipeline& other) const;

  struct Run {
    std::vector<Tensor> outputs;
    int64_t keptBytes = 0;  // of the boundaries that it cached
  };
  // The first `keep` boundaries are cached for later runs.
  Run run(const Samples& samples, int64_t sample, size_t keep, const Progress& progress) const;

  // Call it before running many samples. If the model is streamed, this does the work of those runs.
  void prepareRuns(const Samples& samples, std::span<const int64_t> picks, size_t keep,
                   const Progress& progress) const;

  // Runs only the segments from the first tap to the last. A tensor lives no longer than its segment.
  // `pass` must tap each sample that it wants once. For a streamed model it is called for each segment.
  void tap(const Samples& samples, const Pass& pass, const Progress& progress) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace quantscope
