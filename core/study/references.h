#pragma once

#include <mutex>
#include <optional>

#include "core/run/runner.h"
#include "core/run/subset.h"
#include "core/study/workspace.h"

namespace quantscope {

struct Calibration;

// The network with the scores behind the model's choices as further outputs, if it makes any.
std::shared_ptr<const Network> exposed(const Workspace& workspace, std::shared_ptr<const Network> network);

// The float model's outputs, with its scores exposed. They are cached, on disk if they are large, and the
// model is loaded only if one is missing. Safe from any thread.
class References {
 public:
  explicit References(const Workspace& workspace, Optimization optimization = Optimization::Faithful)
      : workspace_(workspace), optimization_(optimization) {}
  // Calibration has given the outputs for its own samples already.
  References(const Workspace& workspace, std::shared_ptr<const Calibration> calibration);

  // Call it before asking for many; see Pipeline::prepareRuns().
  void prepare(const SampleRange& range, const Progress& progress);
  std::shared_ptr<const std::vector<Tensor>> of(const Samples& samples, int64_t sample,
                                                const Progress& progress);

 private:
  bool wereCalibratedOn(const Samples& samples) const;
  Fingerprint keyOf(const Samples& samples, int64_t sample) const;
  const Pipeline& pipeline(const Progress& progress);

  const Workspace& workspace_;
  Optimization optimization_ = Optimization::Faithful;
  std::shared_ptr<const Calibration> calibration_;
  std::mutex mutex_;
  std::optional<Pipeline> pipeline_;
};

}  // namespace quantscope
