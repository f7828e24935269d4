#pragma once

#include "core/run/runner.h"
#include "core/score/objective.h"

namespace quantscope {

// Holds whatever gives outputs against a reference, by one objective. Every figure of a model's error comes
// from here. Safe from any thread.
struct Scorer {
  using OnPartial = std::function<void(const Quality&)>;

  // One for each of the subset's samples. Those of a variant are cached. `onPartial` gets the figures so far,
  // on the calling thread.
  std::vector<SampleStatistics> read(const Execution& execution, const Subset& subset,
                                     const Progress& progress) const;
  std::vector<SampleStatistics> read(const Variant& variant, const Subset& subset, const Progress& progress,
                                     const RunOptions& options = {}, const OnPartial& onPartial = {}) const;

  Quality measure(const Variant& variant, const Subset& subset, const Progress& progress,
                  const RunOptions& options = {}, const OnPartial& onPartial = {}) const {
    return objective->pool(read(variant, subset, progress, options, onPartial), subset);
  }
  // Against itself: its own accuracy or perplexity, and the intervals that no plan can beat.
  Quality measureReference(const Subset& subset, const Progress& progress) const;

  const Runner& runner;
  std::shared_ptr<const Objective> objective;
  Variant reference;
  Cache<SampleStatistics>& known;
};

}  // namespace quantscope
