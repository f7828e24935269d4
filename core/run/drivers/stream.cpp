#include "core/run/drivers/stream.h"

#include "core/formats/convert.h"

namespace quantscope {

std::vector<StreamRun> streamRunsOf(const Subset& subset) {
  std::vector<StreamRun> runs;
  std::map<int64_t, size_t> byStart;
  for (int64_t place = 0; place < subset.count(); ++place) {
    const int64_t start = subset.samples->streams.startOf(subset.picks[place]);
    const auto [entry, isNew] = byStart.emplace(start, runs.size());
    if (isNew) runs.push_back({start});
    runs[entry->second].wanted.emplace(subset.picks[place], place);
  }
  return runs;
}

void runAlong(const StreamRun& run, const Samples& samples, const Forward& forward, const Observer& observer,
              Stage& stage, const Progress& progress) {
  Feed states;
  for (int64_t step = run.start; step < run.start + run.steps(); ++step) {
    progress.throwIfStopped();
    Feed feed = samples.read(step);
    for (const auto& [input, state] : states) feed[input] = convert(state, feed.at(input).type());
    const Tensors outputs = forward(feed, step, progress);
    for (const auto& [input, output] : samples.streams.feedback) states[input] = outputs.at(output);
    for (auto [each, end] = run.wanted.equal_range(step); each != end; ++each)
      observer.onOutputs(each->second, outputs);
    stage.advance();
  }
}

}  // namespace quantscope
