#include "core/evaluate/workspace.h"

#include "core/evaluate/trial.h"
#include "core/quantize/quantizer.h"

namespace quantscope {

Workspace::Workspace(std::shared_ptr<const Model> model, Data data, bool trialRuns)
    : model_(std::move(model)),
      data_(std::move(data)),
      quantizer_(std::make_unique<Quantizer>(model_, data_.calibration, trialRuns)),
      previewCaches_(std::make_unique<PreviewCaches>()) {}

Workspace::~Workspace() = default;

}  // namespace quantscope
