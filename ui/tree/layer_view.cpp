#include "ui/tree/layer_view.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QMenu>
#include <QMouseEvent>
#include <QPainter>
#include <algorithm>
#include <ranges>
#include <utility>

#include "ui/document/diagnoses.h"
#include "ui/document/edits.h"
#include "ui/document/focus.h"
#include "ui/document/outliers.h"
#include "ui/document/reviews.h"
#include "ui/tree/layer_delegate.h"
#include "ui/tree/layer_menu.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/labels.h"

namespace quantscope {
namespace {

constexpr int kNarrowestName = 18;  // in digits
constexpr int kWidestName = 38;
constexpr int kWidthOnceShown = 12;
// To the names, in a narrow view. The other columns always stay.
constexpr std::array kGivingWay{Column::Parameters,  Column::Operator, Column::InputSpread,
                                Column::WeightError, Column::Kernel,   Column::Time,
                                Column::Sensitivity};

void appendNameWidths(const Row& group, int indent, const QTreeView& view, std::vector<int>& widths) {
  constexpr size_t kEnough = 500;
  for (const Row* row : group.children) {
    if (widths.size() >= kEnough) return;
    const int text = QFontMetrics(scaledFont(view.font(), 1, row->isGroup())).horizontalAdvance(row->label);
    widths.push_back(indent + text + 10);
    appendNameWidths(*row, indent + view.indentation(), view, widths);
  }
}

void appendInOrder(const Row& row, const std::vector<size_t>& chosen, std::vector<size_t>& ordered) {
  for (const Row* child : row.children) {
    if (!child->isGroup() && std::ranges::binary_search(chosen, child->layer))
      ordered.push_back(child->layer);
    appendInOrder(*child, chosen, ordered);
  }
}

}  // namespace

LayerView::LayerView(Document& document, LayerModel& model) : document_(document), model_(model) {
  setModel(&model);
  setItemDelegate(new LayerDelegate(document, model, this));
  setUniformRowHeights(true);
  setSelectionMode(ExtendedSelection);
  setFrameShape(NoFrame);
  setIndentation(14);
  setAccessibleName("Layers");
  setUpHeader();
  connect(&document, &Document::modelChanged, this, [this] { sortByColumn(-1, Qt::AscendingOrder); });
  connect(&document.outliers(), &Outliers::mapChanged, this, &LayerView::fitColumns);
  connect(&document.diagnoses(), &Diagnoses::timesChanged, this, &LayerView::fitColumns);
  connect(&document, &Document::planChanged, this, &LayerView::fitColumns);
  connect(&model, &LayerModel::modelReset, this, &LayerView::restoreAfterReset);
  connect(selectionModel(), &QItemSelectionModel::selectionChanged, this, &LayerView::publishSelection);
  connect(selectionModel(), &QItemSelectionModel::currentChanged, this, [this] {
    // Within a selection of several, the inspector follows the current row.
    if (isWithinSelection(currentIndex())) publishSelection();
  });
}

void LayerView::setUpHeader() {
  QHeaderView& head = *header();
  // With the view's own, the header would scan every selected row at each paint.
  head.setSelectionModel(new QItemSelectionModel(&model_, this));
  head.setSectionsMovable(false);
  head.setStretchLastSection(false);
  head.setMinimumSectionSize(20);
  head.setSortIndicatorClearable(true);
  head.setSortIndicator(-1, Qt::AscendingOrder);
  head.setContextMenuPolicy(Qt::CustomContextMenu);
  connect(&head, &QHeaderView::customContextMenuRequested, this, &LayerView::showColumnMenu);
  connect(&head, &QHeaderView::sortIndicatorChanged, this, [this](int column) {
    if (column <= 0) return;
    setColumnWidth(column,
                   std::max(columnWidth(column), header()->sectionSizeHint(column)));  // with the arrow
    fitColumns();
  });
  chosen_.resize(columnTable().size());
  setSortingEnabled(true);
  resetColumns();
}

void LayerView::resetColumns() {
  const int digit = fontMetrics().horizontalAdvance('0');
  for (int column = 0; column < model_.columnCount(); ++column) {
    const int digits = columnTable()[column].width;
    setColumnHidden(column, false);
    setColumnWidth(column, digit * (digits > 0 ? digits : kWidthOnceShown));
    chosen_[column] = digits > 0;
  }
  fitColumns();
}

bool LayerView::hasFigures(Column column) const {
  if (column == Column::InputSpread) return !document_.outliers().inputs()->empty();
  if (column != Column::Activations) return column < Column::Time || document_.diagnoses().hasTimes();
  const Plan& plan = document_.plan();
  const auto isQuantized = [](const Scheme& scheme) { return scheme.activations != Activations::Float; };
  return isQuantized(plan.defaults) || std::ranges::any_of(std::views::values(plan.layers), isQuantized);
}

void LayerView::fitColumns() {
  for (int column = 1; column < model_.columnCount(); ++column)
    setColumnHidden(column, !chosen_[column] || !hasFigures(static_cast<Column>(column)));
  const int digit = fontMetrics().horizontalAdvance('0');
  const int least = std::clamp(nameWidth_, kNarrowestName * digit, kWidestName * digit);
  const auto room = [&] { return viewport()->width() - header()->length() + columnWidth(0); };
  for (const Column each : kGivingWay) {
    const auto column = static_cast<int>(each);
    if (room() < least && column != insisted_ && column != header()->sortIndicatorSection())
      setColumnHidden(column, true);
  }
  setColumnWidth(0, std::max(room(), least));
}

QByteArray LayerView::saveColumns() {
  for (int column = 1; column < model_.columnCount(); ++column) setColumnHidden(column, !chosen_[column]);
  const QByteArray state = header()->saveState();
  fitColumns();
  return state;
}

void LayerView::restoreColumns(const QByteArray& state) {
  if (!header()->restoreState(state)) return;
  for (int column = 1; column < model_.columnCount(); ++column) chosen_[column] = !isColumnHidden(column);
  sortByColumn(-1, Qt::AscendingOrder);  // a new model does not have the figures yet
  fitColumns();
}

void LayerView::showColumnMenu(const QPoint& position) {
  auto* menu = new QMenu(this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  for (int column = 1; column < model_.columnCount(); ++column) {
    QAction* action = menu->addAction(columnTable()[column].title, this, [this, column](bool visible) {
      chosen_[column] = visible;
      insisted_ = column;
      fitColumns();
    });
    action->setCheckable(true);
    action->setChecked(!isColumnHidden(column));
  }
  menu->addSeparator();
  menu->addAction("Sort in Graph Order", this, [this] { sortByColumn(-1, Qt::AscendingOrder); });
  menu->addAction("Reset Columns", this, &LayerView::resetColumns);
  menu->popup(header()->mapToGlobal(position));
}

void LayerView::restoreAfterReset() {
  std::vector<int> widths;
  appendNameWidths(model_.rowAt({}), indentation(), *this, widths);
  nameWidth_ = widths.empty() ? 0 : std::ranges::max(widths);
  fitColumns();
  expandAll();
  select(document_.focus().selection(), document_.focus().layer());
}

void LayerView::select(const std::vector<size_t>& layers, std::optional<size_t> current) {
  const QItemSelection selection = model_.selectionOf(layers);
  QModelIndex index = current ? model_.indexOf(*current) : QModelIndex();
  if (!index.isValid() && !selection.isEmpty()) index = selection.front().topLeft();
  selecting_ = true;
  selectionModel()->select(selection, QItemSelectionModel::ClearAndSelect);
  selectionModel()->setCurrentIndex(index, QItemSelectionModel::NoUpdate);
  selecting_ = false;
  scrollTo(index);
  publishSelection();
}

void LayerView::selectAll() {
  if (document_.isOpen()) select(model_.rowAt({}).layers, document_.focus().layer());
}

void LayerView::publishSelection() {
  if (selecting_) return;
  std::vector<size_t> layers;
  for (const QItemSelectionRange& range : selectionModel()->selection()) {
    const Row& parent = model_.rowAt(range.parent());
    for (int position = range.top(); position <= range.bottom(); ++position)
      std::ranges::copy(parent.children[position]->layers, std::back_inserter(layers));
  }
  std::ranges::sort(layers);
  layers.erase(std::ranges::unique(layers).begin(), layers.end());
  std::optional<size_t> inspected;
  if (!layers.empty()) {
    const size_t current = model_.rowAt(currentIndex()).layers.front();
    inspected = std::ranges::binary_search(layers, current) ? current : layers.front();
  }
  document_.focus().select(std::move(layers), inspected);
  viewport()->update();
}

bool LayerView::isWithinSelection(QModelIndex index) const {
  while (index.isValid() && !selectionModel()->isSelected(index)) index = index.parent();
  return index.isValid();
}

void LayerView::copySelection() const {
  std::vector<Column> columns;
  for (int column = 0; column < model_.columnCount(); ++column) {
    if (!isColumnHidden(column)) columns.push_back(static_cast<Column>(column));
  }
  std::vector<size_t> layers;
  appendInOrder(model_.rowAt({}), document_.focus().selection(), layers);
  if (!layers.empty()) QGuiApplication::clipboard()->setText(tabSeparated(model_.table(layers, columns)));
}

void LayerView::chooseFormat() {
  if (!currentIndex().isValid()) return;
  QMenu* menu = formatMenu(document_, this);
  menu->setAttribute(Qt::WA_DeleteOnClose);
  const QRect cell = visualRect(currentIndex().siblingAtColumn(static_cast<int>(Column::Bits)));
  menu->popup(viewport()->mapToGlobal(cell.bottomLeft()));
}

void LayerView::mousePressEvent(QMouseEvent* event) {
  const QModelIndex index = indexAt(event->pos());
  const auto column = static_cast<Column>(index.column());
  const bool onControl = (column == Column::Bits || column == Column::Pin) &&
                         event->button() == Qt::LeftButton && event->modifiers() == Qt::NoModifier &&
                         !model_.isKept(model_.rowAt(index));
  if (!onControl) {
    QTreeView::mousePressEvent(event);
  } else if (column == Column::Pin) {
    const std::vector<size_t> layers = model_.rowAt(index).layers;
    setPinned(document_, layers, !areAllPinned(document_, layers));
  } else {
    // The button of a selected row speaks for the whole selection.
    selectionModel()->setCurrentIndex(index,
                                      selectionModel()->isSelected(index)
                                          ? QItemSelectionModel::NoUpdate
                                          : QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
    chooseFormat();
  }
}

void LayerView::drawRow(QPainter* painter, const QStyleOptionViewItem& option,
                        const QModelIndex& index) const {
  const QRect whole(0, option.rect.y(), viewport()->width(), option.rect.height());
  if (isWithinSelection(index))
    painter->fillRect(whole, withAlpha(palette().color(QPalette::Highlight),
                                       selectionModel()->isSelected(index) ? 1 : 0.45));
  QTreeView::drawRow(painter, option, index);
  if (!model_.isKept(model_.rowAt(index))) return;
  int left = 0;
  for (int column = 0; column < static_cast<int>(Column::Suggested); ++column) left += columnWidth(column);
  const QRect rest = whole.adjusted(left - header()->offset() + 14, 0, -4, 0);
  const QString reason = model_.cellAt(index.siblingAtColumn(static_cast<int>(Column::Suggested))).text;
  painter->setPen(palette().color(QPalette::PlaceholderText));
  painter->drawText(rest, Qt::AlignVCenter, fontMetrics().elidedText(reason, Qt::ElideRight, rest.width()));
}

// The base class would work out the rectangle of every changed cell, shown or not.
void LayerView::dataChanged(const QModelIndex& /*first*/, const QModelIndex& /*last*/,
                            const QList<int>& /*roles*/) {
  viewport()->update();
}

void LayerView::paintEvent(QPaintEvent* event) {
  QTreeView::paintEvent(event);
  preferVisibleLayers();
}

void LayerView::resizeEvent(QResizeEvent* event) {
  QTreeView::resizeEvent(event);
  fitColumns();
}

void LayerView::preferVisibleLayers() {
  if (!document_.jobs().isRunning(JobKind::Review)) return;
  std::vector<size_t> layers;
  if (const auto inspected = document_.focus().layer()) layers.push_back(*inspected);
  for (QModelIndex index = indexAt({0, 0}); index.isValid() && visualRect(index).top() < viewport()->height();
       index = indexBelow(index)) {
    if (const Row& row = model_.rowAt(index); !row.isGroup()) layers.push_back(row.layer);
  }
  document_.reviews().prefer(layers);
}

}  // namespace quantscope
