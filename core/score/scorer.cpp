#include "core/score/scorer.h"

#include "core/base/parallel.h"

namespace quantscope {
namespace {

SampleStatistics readPair(const Objective& objective, const Subset& subset, int64_t place,
                          const Tensors& expected, Tensors actual) {
  actual.resize(expected.size());
  return objective.read(*subset.samples, subset.picks[place], expected, actual);
}

}  // namespace

std::vector<SampleStatistics> Scorer::read(const Execution& execution, const Subset& subset,
                                           const Progress& progress) const {
  std::vector<SampleStatistics> all(subset.count());
  const auto onPair = [&](int64_t place, const Tensors& expected, Tensors actual) {
    all[place] = readPair(*objective, subset, place, expected, std::move(actual));
  };
  runner.compare(reference, execution, subset, onPair, {}, progress);
  return all;
}

std::vector<SampleStatistics> Scorer::read(const Variant& variant, const Subset& subset,
                                           const Progress& progress, const RunOptions& options,
                                           const OnPartial& onPartial) const {
  const Fingerprint run =
      fingerprint(variant.identity(), reference.identity(), objective->identity(), subset.samples->identity);
  std::vector<SampleStatistics> all(subset.count());
  Subset missing{subset.samples};
  std::vector<int64_t> places;
  for (int64_t place = 0; place < subset.count(); ++place) {
    if (const auto found = known.find(mix(run, subset.picks[place]))) {
      all[place] = *found;
    } else {
      missing.picks.push_back(subset.picks[places.emplace_back(place)]);
    }
  }
  if (places.empty()) return all;

  const auto onPair = [&](int64_t i, const Tensors& expected, Tensors actual) {
    const SampleStatistics& one = all[places[i]] =
        readPair(*objective, missing, i, expected, std::move(actual));
    known.insert(mix(run, one.sample), one, one.bytes());
  };
  int64_t nextPartial = 0;
  const std::function<void(int64_t)> merge = [&](int64_t i) {
    if (i < nextPartial) return;
    onPartial(objective->pool(std::span(all).first(places[i] + 1), subset));
    nextPartial = i + std::max<int64_t>(threadCount(), i / 8);  // pooling takes longer as they grow
  };
  const auto execution = [&](const Subset& some, const Observer& observer) {
    runner.run(variant, some, observer, options, progress);
  };
  runner.compare(reference, execution, missing, onPair, onPartial ? merge : nullptr, progress);
  return all;
}

Quality Scorer::measureReference(const Subset& subset, const Progress& progress) const {
  runner.prepareReference(reference, subset, progress);
  const auto recall = [&](const Subset& some, const Observer& observer) {
    parallelFor(some.count(), [&](int64_t i) {
      observer.onOutputs(i, *runner.referenceOutputs(reference, *some.samples, some.picks[i], progress));
    });
  };
  return objective->pool(read(recall, subset, progress), subset);
}

}  // namespace quantscope
