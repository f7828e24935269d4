#include "ui/document/focus.h"

#include <utility>

#include "core/study/preview.h"

namespace quantscope {

Focus::Focus(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] {
    selection_.clear();
    layer_.reset();
    forgetLayer();
  });
  connect(&document, &Document::workspaceChanged, this, [this] { detail_.plan = input_.plan = nullptr; });
  document.jobs().provide(JobKind::Detail, [this] { lookAtDetail(); });
  document.jobs().provide(JobKind::Formats, [this] { lookAtFormats(); });
  document.jobs().provide(JobKind::Inputs, [this] { lookAtInput(); });
}

void Focus::select(std::vector<size_t> layers, std::optional<size_t> inspected) {
  if (layers == selection_ && inspected == layer_) return;
  selection_ = std::move(layers);
  if (std::exchange(layer_, inspected) != inspected) {
    forgetLayer();
    document_.jobs().followSelection();
  }
  Q_EMIT selectionChanged();
}

void Focus::wantInput(bool wanted) {
  inputWanted_ = wanted;
  lookAtInput();
}

void Focus::forgetLayer() {
  detail_ = {};
  formats_ = {};
  input_ = {};
}

void Focus::lookAtDetail() {
  if (!layer_ || (detail_.isFor(document_.sharedPlan()) && !detail_.value->isDraft)) return;
  measureInto(detail_, this, &Focus::detailChanged, document_, JobKind::Detail, "Plotting the layer",
              [layer = *layer_](const Workspace& workspace, const Plan& plan, const Progress& progress) {
                return describeLayer(*draftOf(workspace, plan, progress), layer, progress);
              });
}

void Focus::lookAtFormats() {
  const Layer* inspected = layer_ ? &document_.model().layers[*layer_] : nullptr;
  if (!inspected || !inspected->quantizable || formats_.holdsFor(*inspected, document_.plan())) return;
  measureInto(formats_, this, &Focus::formatsChanged, document_, JobKind::Formats, "Trying every format",
              [layer = *layer_](const Workspace& workspace, const Plan& plan, const Progress& progress) {
                return tryEveryFormat(workspace.model(), plan, layer, progress);
              });
}

void Focus::lookAtInput() {
  if (!inputWanted_ || !layer_ || input_.isFor(document_.sharedPlan())) return;
  measureInto(input_, this, &Focus::detailChanged, document_, JobKind::Inputs, "Calibrating",
              [layer = *layer_](const Workspace& workspace, const Plan& plan, const Progress& progress) {
                LayerInput found{describeActivations(workspace, progress)[layer]};
                if (found.activations)
                  found.clip = activationClip(*draftOf(workspace, plan, progress), layer);
                return found;
              });
}

}  // namespace quantscope
