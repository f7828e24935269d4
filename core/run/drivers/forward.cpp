#include "core/run/drivers/forward.h"

#include "core/base/cache.h"
#include "core/base/descriptor.h"
#include "core/base/parallel.h"
#include "core/model/model.h"
#include "core/run/drivers/stream.h"

namespace quantscope {

Forward forwardThrough(std::shared_ptr<const Model> model) {
  static Cache<Session> sessions(Priority::High, 3);  // an encoder and its decoders
  return [model = std::move(model)](const Feed& feed, int64_t sample, const Progress& progress) {
    const auto load = [&] { return Session(*model->network, Optimization::Faithful); };
    const auto weigh = [&](const Session&) { return model->fileBytes; };
    return sessions.get(versionOf(model->path), load, weigh)->run(feed, progress, sample);
  };
}

Execution forwardEach(Forward forward, std::string stage, const Progress& progress) {
  return [forward = std::move(forward), name = std::move(stage), &progress](const Subset& subset,
                                                                            const Observer& observer) {
    const std::vector<StreamRun> runs = streamRunsOf(subset);
    int64_t steps = 0;
    for (const StreamRun& run : runs) steps += run.steps();
    const Progress told = name.empty() ? progress.silent() : progress;
    Stage done(told, name, steps);
    std::vector<bool> isDone(subset.count());
    const size_t atOnce = observer.merge ? threadCount() : runs.size();
    for (size_t first = 0, merged = 0; first < runs.size(); first += atOnce) {
      const auto some = std::span(runs).subspan(first, std::min(atOnce, runs.size() - first));
      parallelFor(std::ssize(some),
                  [&](int64_t i) { runAlong(some[i], *subset.samples, forward, observer, done, progress); });
      for (const StreamRun& run : some) {
        for (const auto& [sample, place] : run.wanted) isDone[place] = true;
      }
      while (observer.merge && merged < isDone.size() && isDone[merged])
        observer.merge(static_cast<int64_t>(merged++));
    }
  };
}

}  // namespace quantscope
