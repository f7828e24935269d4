#include "core/run/drivers/forward.h"

#include "core/base/cache.h"
#include "core/base/descriptor.h"
#include "core/base/parallel.h"
#include "core/model/model.h"

namespace quantscope {

Forward forwardThrough(std::shared_ptr<const Model> model) {
  static Cache<Session> sessions(Priority::High, 2);  // an encoder and its decoder
  return [model = std::move(model)](const Feed& feed, int64_t sample, const Progress& progress) {
    const auto load = [&] { return Session(*model->network, Optimization::Faithful); };
    const auto weigh = [&](const Session&) { return model->fileBytes; };
    return sessions.get(versionOf(model->path), load, weigh)->run(feed, progress, sample);
  };
}

Execution forwardEach(Forward forward, std::string stage, const Progress& progress) {
  return [forward = std::move(forward), name = std::move(stage), &progress](const Subset& subset,
                                                                            const Observer& observer) {
    Stage done(progress, name, subset.count());
    parallelFor(subset.count(), [&](int64_t i) {
      observer.onOutputs(i, forward(subset.samples->read(subset.picks[i]), subset.picks[i], progress));
      done.advance();
    });
  };
}

}  // namespace quantscope
