#include "core/study/workspace.h"

#include "core/quantize/quantizer.h"
#include "core/study/measure.h"

namespace quantscope {

Workspace::Workspace(std::shared_ptr<const Model> model, Data data, bool trialRuns)
    : model_(std::move(model)),
      data_(std::move(data)),
      quantizer_(std::make_unique<Quantizer>(model_, data_.calibration, trialRuns)),
      caches_(std::make_unique<StudyCaches>()) {}

Workspace::Workspace(const Workspace& earlier, Data data) : Workspace(earlier.model_, std::move(data)) {
  const Fingerprint feeds = data_.calibration->feedIdentity;
  if (feeds != 0 && feeds == earlier.data_.calibration->feedIdentity) quantizer_ = earlier.quantizer_;
}

Workspace::~Workspace() = default;

}  // namespace quantscope
