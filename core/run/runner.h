#pragma once

#include <set>

#include "core/base/cache.h"
#include "core/run/observer.h"
#include "core/run/variant.h"

namespace quantscope {

struct RunOptions {
  std::string stage;  // that it reports; empty for none
  size_t keep = 0;    // so many boundaries, from the first, are cached for later runs
  // The user waits for the first sample, and will edit this variant next. So it runs on all cores, and its
  // sessions and boundaries stay resident in place of the last such variant's.
  bool live = false;
  std::set<std::string> taps;  // of the variant's, those that are wanted; empty for all
};

// Takes samples through the variants of one model, and owns their sessions, boundaries and reference outputs.
// A sample starts at the last boundary that is cached for it, so after an edit only the edited segment is
// loaded, and only what follows it is computed. Safe from any thread.
class Runner {
 public:
  explicit Runner(int64_t modelBytes);  // as loaded

  // If the memory budget does not hold the model, all samples go through one segment before the next is
  // loaded, and wait on disk in between.
  bool streams() const { return !MemoryBudget::shared().holds(modelBytes_); }

  // Runs only the segments that the observer needs. Along a stream the variant gets its own states, unless it
  // is tapped: taps are for statistics, and see the float model's.
  void run(const Variant& variant, const Subset& subset, const Observer& observer, const RunOptions& options,
           const Progress& progress) const;
  Tensors runOne(const Variant& variant, const Samples& samples, int64_t index,
                 const Progress& progress) const;
  // For a run that cuts a network by itself.
  std::shared_ptr<const Session> load(const Network& part,
                                      Optimization optimization = Optimization::Faithful) const;

  // A reference is a variant that others are held against. Its outputs are cached, on disk if they are large.
  std::shared_ptr<const Tensors> referenceOutputs(const Variant& reference, const Samples& samples,
                                                  int64_t index, const Progress& progress) const;
  std::shared_ptr<const Tensors> keepReference(const Variant& reference, const Samples& samples,
                                               int64_t index, Tensors outputs) const;

  // Runs it ahead on those samples whose outputs are missing, so that it need not stay loaded beside another.
  void prepareReference(const Variant& reference, const Subset& subset, const Progress& progress) const;

  // Hands over both, on any thread. The reference is loaded only if some of its outputs are missing.
  using OnPair = std::function<void(int64_t place, const Tensors& expected, Tensors actual)>;
  void compare(const Variant& reference, const Execution& execution, const Subset& subset,
               const OnPair& onPair, const std::function<void(int64_t place)>& merge,
               const Progress& progress) const;

 private:
  class Walk;
  class Course;

  // Each sample as it is read.
  void runEach(const Variant& variant, const Subset& subset, const Observer& observer,
               const RunOptions& options, const Progress& progress) const;

  struct Loaded {
    Fingerprint segment;
    bool isTapped;
    Session session;
  };

  // The tensors that cross a cut, for one sample.
  struct Boundary {
    Fingerprint chain = 0;
    Feed values;
    int64_t bytesSoFar = 0;  // of this and all earlier ones
  };

  struct Store {
    explicit Store(Priority priority) : sessions(priority), boundaries(priority) {}
    Cache<Loaded> sessions;
    Cache<Boundary> boundaries;
  };

  int64_t modelBytes_;
  mutable Store passing_{Priority::Low};
  mutable Store live_{Priority::Resident};
  mutable Cache<Tensors> references_{Priority::Resident};
};

}  // namespace quantscope
