#include "ui/inspector/selection_controls.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QHBoxLayout>
#include <QToolButton>
#include <algorithm>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/focus.h"
#include "ui/inspector/scheme_editor.h"
#include "ui/inspector/width_buttons.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

std::vector<Scheme> distinctSchemes(const Document& document, const std::vector<size_t>& layers) {
  std::vector<Scheme> schemes;
  for (const size_t layer : layers) {
    Scheme scheme = document.plan().schemeOf(document.model().layers[layer]);
    if (std::ranges::find(schemes, scheme) == schemes.end()) schemes.push_back(std::move(scheme));
  }
  return schemes;
}

}  // namespace

SelectionControls::SelectionControls(Document& document)
    : document_(document),
      title_(new ElidedLabel),
      subtitle_(new ElidedLabel),
      controls_(new QWidget),
      widths_(new WidthButtons([this](const Width& width) {
        setWidth(document_, document_.focus().selection(), width);
        invalidate();  // a click on the current width must not leave it unchecked
      })),
      pinned_(new QCheckBox("Pin")),
      shared_(new QCheckBox("Shared scale")),
      editor_(new SchemeEditor(document, [&document](const QString& value, const SchemeChange& change) {
        editLayers(document, document.focus().selection(), value, change);
      })) {
  title_->setObjectName("inspected");
  title_->setFont(scaledFont(font(), 1.15, true));
  subtitle_->setForegroundRole(QPalette::PlaceholderText);
  pinned_->setToolTip("The slider, Tune and the suggestions leave a pinned layer as it is. Key: P");
  shared_->setToolTip("The selected layers use one and the same scale. Select two or more.");
  connect(pinned_, &QCheckBox::clicked, this,
          [this](bool pinned) { setPinned(document_, document_.focus().selection(), pinned); });
  connect(shared_, &QCheckBox::clicked, this,
          [this](bool shared) { shareScale(document_, document_.focus().selection(), shared); });
  editor_->addOption(shared_);

  auto* controls = new QVBoxLayout(controls_);
  controls->setContentsMargins(0, 4, 0, 0);
  auto* bits = new QHBoxLayout;
  bits->addWidget(widths_, 1);
  bits->addWidget(pinned_);
  controls->addLayout(bits);
  controls->addWidget(editor_);
  auto* defaults = new QToolButton;
  defaults->setText("Defaults");
  defaults->setAutoRaise(true);
  defaults->setToolTip("Selects nothing, which shows what all layers get. Key: Esc");
  connect(defaults, &QToolButton::clicked, this, [this] { document_.focus().reveal({}); });
  auto* heading = new QHBoxLayout;
  heading->addWidget(title_, 1);
  heading->addWidget(defaults);

  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(1);
  box->addLayout(heading);
  box->addWidget(subtitle_);
  box->addWidget(controls_);
  follow(document, &Document::planChanged);
  follow(document.focus(), &Focus::selectionChanged);
}

void SelectionControls::refresh() {
  describeSelection();
  const std::vector<size_t> layers = quantizableAmong(document_.model(), document_.focus().selection());
  controls_->setEnabled(!layers.empty());
  const std::vector<Scheme> schemes =
      layers.empty() ? std::vector{Scheme{Format::Float}} : distinctSchemes(document_, layers);
  editor_->showSchemes(schemes);
  widths_->showSchemes(schemes);
  pinned_->setChecked(areAllPinned(document_, layers));
  const std::string& group = schemes.front().scaleGroup;
  shared_->setChecked(!group.empty() &&
                      std::ranges::count(schemes, group, &Scheme::scaleGroup) == std::ssize(schemes));
  shared_->setEnabled(layers.size() > 1 || shared_->isChecked());
}

void SelectionControls::describeSelection() {
  const Focus& focus = document_.focus();
  if (!focus.layer()) return;
  const Layer& layer = document_.model().layers[*focus.layer()];
  if (focus.selection().size() > 1) {
    title_->setWholeText(shown(counted(focus.selection().size(), "layer")));
    subtitle_->setWholeText("Plots and figures are of " + shown(layer.title));
    return;
  }
  title_->setWholeText(shown(layer.title));
  subtitle_->setWholeText(shown((layer.op.empty() ? "" : layer.op + " · ") + formatShape(layer.source.shape) +
                                " · " + formatCount(layer.source.size()) + " " +
                                std::string(nameOf(layer.source.type)) + " values"));
}

}  // namespace quantscope
