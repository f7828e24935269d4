#include "ui/tree/tree_pane.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QLineEdit>
#include <QMenu>
#include <QSettings>
#include <QToolButton>
#include <algorithm>

#include "core/base/text.h"
#include "ui/document/focus.h"
#include "ui/tree/layer_view.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

TreePane::TreePane(Document& document, QMenu& layerMenu)
    : document_(document),
      model_(new LayerModel(document, this)),
      view_(new LayerView(document, *model_)),
      filter_(new QLineEdit),
      selectMatches_(new QToolButton),
      grouped_(new QCheckBox("Groups")),
      kept_(new QCheckBox) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addLayout(makeFilterBar());
  box->addWidget(view_);
  setFocusProxy(view_);
  addViewActions(layerMenu);
  connect(model_, &LayerModel::modelReset, this, &TreePane::describeRows);
  connect(&document, &Document::modelChanged, filter_, &QLineEdit::clear);
  connect(&document.focus(), &Focus::revealRequested, this, &TreePane::reveal);
}

QLayout* TreePane::makeFilterBar() {
  filter_->setObjectName("filter");
  filter_->setPlaceholderText("Filter by name, operator or regular expression (Ctrl+F)");
  filter_->setClearButtonEnabled(true);
  selectMatches_->setAutoRaise(true);
  selectMatches_->setToolTip("Selects every listed layer, so that the next edit applies to them all.");
  grouped_->setChecked(true);
  grouped_->setToolTip("Groups layers by scope. Without groups, a sort ranks all layers.");
  kept_->setObjectName("otherTensors");
  kept_->setToolTip("Also lists the tensors that are never quantized, such as biases, each with the reason.");
  connect(filter_, &QLineEdit::textChanged, model_, &LayerModel::setFilter);
  connect(filter_, &QLineEdit::returnPressed, this, &TreePane::selectMatches);
  connect(selectMatches_, &QToolButton::clicked, this, &TreePane::selectMatches);
  connect(grouped_, &QCheckBox::toggled, model_, &LayerModel::setGrouped);
  connect(kept_, &QCheckBox::toggled, model_, &LayerModel::setKeptShown);
  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(8, 4, 8, 4);
  bar->setSpacing(10);
  bar->addWidget(filter_, 1);
  for (QWidget* widget : std::initializer_list<QWidget*>{selectMatches_, grouped_, kept_})
    bar->addWidget(widget);
  return bar;
}

void TreePane::addViewActions(QMenu& layerMenu) {
  const auto add = [](QWidget* widget, const QString& text, const QList<QKeySequence>& keys,
                      const auto& act) {
    QAction* action = widget->addAction(text, widget, act);
    action->setShortcuts(keys);
    action->setShortcutContext(Qt::WidgetShortcut);
    return action;
  };
  add(filter_, "Clear", {Qt::Key_Escape}, [this] {
    filter_->clear();
    view_->setFocus();
  });
  add(filter_, "To the Layers", {Qt::Key_Down}, [this] { view_->setFocus(); });
  add(view_, "Select Nothing", {Qt::Key_Escape}, [this] { reveal({}); });
  add(view_, "Choose Format", {Qt::Key_Return, Qt::Key_F2}, [this] { view_->chooseFormat(); });
  auto* menu = new QMenu(this);
  menu->addActions(layerMenu.actions());
  menu->addSeparator();
  menu->addAction(add(view_, "&Copy Rows", {QKeySequence::Copy}, [this] { view_->copySelection(); }));
  menu->addAction("Collapse All", view_, &QTreeView::collapseAll);
  menu->addAction("Expand All", view_, &QTreeView::expandAll);
  view_->setContextMenuPolicy(Qt::CustomContextMenu);
  connect(view_, &QWidget::customContextMenuRequested, this,
          [this, menu](const QPoint& position) { menu->popup(view_->viewport()->mapToGlobal(position)); });
}

void TreePane::focusFilter() {
  filter_->setFocus();
  filter_->selectAll();
}

void TreePane::selectMatches() {
  view_->selectAll();
  view_->setFocus();
}

void TreePane::describeRows() {
  const size_t listed = model_->rowAt({}).layers.size();
  selectMatches_->setText(listed > 0 ? "Select " + shown(counted(listed, "layer")) : "No layer to list");
  selectMatches_->setEnabled(listed > 0);
  const auto kept = std::ranges::count(document_.model().layers, false, &Layer::quantizable);
  kept_->setText(QString("Other tensors (%1)").arg(kept));
}

void TreePane::reveal(const std::vector<size_t>& layers) {
  const auto isListed = [this](size_t layer) { return model_->indexOf(layer).isValid(); };
  if (!std::ranges::all_of(layers, isListed)) filter_->clear();
  if (!std::ranges::all_of(layers, isListed)) kept_->setChecked(true);
  view_->select(layers, layers.empty() ? std::nullopt : std::optional(layers.front()));
  if (isVisible()) view_->setFocus();
}

void TreePane::saveState(QSettings& settings) const {
  settings.setValue("tree/header", view_->saveColumns());
  settings.setValue("tree/grouped", grouped_->isChecked());
  settings.setValue("tree/kept", kept_->isChecked());
}

void TreePane::restoreState(const QSettings& settings) {
  view_->restoreColumns(settings.value("tree/header").toByteArray());
  grouped_->setChecked(settings.value("tree/grouped", true).toBool());
  kept_->setChecked(settings.value("tree/kept", false).toBool());
}

}  // namespace quantscope
