#include "ui/document/focus.h"

#include <utility>

namespace quantscope {

Focus::Focus(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] {
    selection_.clear();
    layer_.reset();
    forgetLayer();
  });
  connect(&document, &Document::workspaceChanged, this, [this] { detail_.plan = input_.plan = nullptr; });
  connect(&document, &Document::planChanged, this, [this] {
    // The plots of a model that has just been opened need not wait for its first figures.
    if (document_.measurements().estimate().value) dropJobs();
  });
  connect(&document.measurements(), &Measurements::unhurried, this, &Focus::look);
}

void Focus::select(std::vector<size_t> layers, std::optional<size_t> inspected) {
  if (layers == selection_ && inspected == layer_) return;
  selection_ = std::move(layers);
  if (std::exchange(layer_, inspected) != inspected) {
    forgetLayer();
    look();
  }
  Q_EMIT selectionChanged();
}

void Focus::wantInput(bool wanted) {
  inputWanted_ = wanted;
  lookAtInput();
}

void Focus::dropJobs() {
  for (const JobKind kind : {JobKind::Detail, JobKind::Formats, JobKind::Inputs}) document_.jobs().drop(kind);
}

void Focus::forgetLayer() {
  dropJobs();
  detail_ = {};
  formats_ = {};
  input_ = {};
}

void Focus::look() {
  if (!layer_) return;
  const size_t index = *layer_;
  const Layer& inspected = document_.model().layers[index];
  const SharedPlan& plan = document_.sharedPlan();
  const SharedWorkspace& workspace = document_.workspace();
  if (!detail_.isFor(plan)) {
    document_.jobs().start(
        JobKind::Detail, "Plotting the layer", [this, workspace, plan, index](const Job& job) {
          job.post([this, result = measured(describeLayer(*workspace, *plan, index, job.progress), plan)] {
            detail_ = result;
            Q_EMIT detailChanged();
          });
        });
  }
  if (inspected.quantizable && !formats_.holdsFor(inspected, *plan)) {
    document_.jobs().start(
        JobKind::Formats, "Trying every format", [this, workspace, plan, index](const Job& job) {
          job.post([this,
                    result = measured(tryEveryFormat(workspace->model(), *plan, index, job.progress), plan)] {
            formats_ = result;
            Q_EMIT formatsChanged();
          });
        });
  }
  lookAtInput();
}

void Focus::lookAtInput() {
  if (!inputWanted_ || !layer_ || input_.isFor(document_.sharedPlan())) return;
  document_.jobs().start(JobKind::Inputs, "Calibrating",
                         [this, workspace = document_.workspace(), plan = document_.sharedPlan(),
                          index = *layer_](const Job& job) {
                           LayerInput found{describeActivations(*workspace, job.progress)[index]};
                           if (found.activations)
                             found.clip = activationClip(*workspace, *plan, index, job.progress);
                           job.post([this, result = measured(std::move(found), plan)] {
                             input_ = result;
                             Q_EMIT detailChanged();
                           });
                         });
}

}  // namespace quantscope
