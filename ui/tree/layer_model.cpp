#include "ui/tree/layer_model.h"

#include <QRegularExpression>
#include <algorithm>
#include <cmath>
#include <utility>

#include "ui/document/diagnoses.h"
#include "ui/document/reviews.h"
#include "ui/document/slide.h"
#include "ui/document/studies.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// Error bars share one scale, so that a bar moves only when its own layer does.
constexpr double kEmptyBarDb = 70;
constexpr double kFullSparingGainDb = 10;

// Pads numbers, so that layer.2 comes before layer.10.
QString naturalKey(const QString& text) {
  constexpr qsizetype kDigits = 12;
  QString key;
  for (qsizetype at = 0; at < text.size();) {
    qsizetype end = at;
    while (end < text.size() && text[end].isDigit()) ++end;
    key += end > at ? text.mid(at, end - at).rightJustified(kDigits, '0') : text[at].toLower();
    at = std::max(end, at + 1);
  }
  return key;
}

bool showsNumbers(const ColumnInfo& info) {
  return info.number != nullptr && info.words == nullptr;
}

QVariant alignmentOf(const ColumnInfo& info) {
  // Between columns of figures, left-aligned words would run into their neighbour.
  if (&info >= &infoOf(Column::Values) &&
      (&info <= &infoOf(Column::Activations) || &info == &infoOf(Column::Kernel)) && !showsNumbers(info))
    return static_cast<int>(Qt::AlignCenter);
  return static_cast<int>(Qt::AlignVCenter | (showsNumbers(info) ? Qt::AlignRight : Qt::AlignLeft));
}

}  // namespace

LayerModel::LayerModel(Document& document, QObject* parent)
    : QAbstractItemModel(parent), document_(document) {
  connect(&document, &Document::modelChanged, this, [this] { rearrange(true); });
  connect(&document, &Document::planChanged, this, &LayerModel::refreshCells);
  connect(&document.measurements(), &Measurements::layersChanged, this, &LayerModel::refreshCells);
  connect(&document.diagnoses(), &Diagnoses::timesChanged, this, &LayerModel::refreshCells);
  connect(&document.reviews(), &Reviews::changed, this, &LayerModel::refreshCells);
  connect(&document.slide(), &Slide::moved, this, &LayerModel::refreshCells);
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind) {
    if (kind == JobKind::Outliers) refreshCells();
  });
  connect(&document.studies(), &Studies::sensitivityChanged, this, &LayerModel::refreshCells);
}

void LayerModel::setGrouped(bool grouped) {
  grouped_ = grouped;
  rearrange(true);
}

void LayerModel::setKeptShown(bool keptShown) {
  keptShown_ = keptShown;
  rearrange(true);
}

void LayerModel::setFilter(const QString& text) {
  filter_ = text.trimmed();
  rearrange(false);
}

void LayerModel::sort(int column, Qt::SortOrder order) {
  sortColumn_ = column;
  sortOrder_ = order;
  rearrange(false);
}

void LayerModel::rearrange(bool rebuild) {
  if (!document_.isOpen()) return;
  beginResetModel();
  if (rebuild) {
    document_.jobs().workers().discard(
        std::exchange(outline_, std::make_shared<Outline>(document_.model(), grouped_, keptShown_)));
  }
  cells_.clear();
  largestBytes_.reset();
  applyFilter();
  applySort();
  endResetModel();
}

void LayerModel::applyFilter() {
  const QRegularExpression pattern(filter_, QRegularExpression::CaseInsensitiveOption);
  const bool isPattern = filter_.contains(QRegularExpression(R"([\\^$*+?|(\[{])")) && pattern.isValid();
  const auto matchesText = [&](const QString& text) {
    return text.contains(filter_, Qt::CaseInsensitive) || (isPattern && text.contains(pattern));
  };
  outline_->filter(
      [&](size_t index) {
        const Layer& layer = document_.model().layers[index];
        return matchesText(QString::fromStdString(layer.title)) ||
               matchesText(QString::fromStdString(layer.id.name)) ||
               matchesText(QString::fromStdString(layer.op));
      },
      matchesText);
}

void LayerModel::applySort() {
  if (sortColumn_ < 0 || sortColumn_ >= columnCount()) return;
  const auto column = static_cast<Column>(sortColumn_);
  const bool descending = sortOrder_ == Qt::DescendingOrder;
  if (infoOf(column).number) {
    outline_->sort<double>([&](const Row& row) { return numberOf(document_, column, row.layers); },
                           descending);
    return;
  }
  outline_->sort<QString>(
      [&](const Row& row) {
        return naturalKey(column == Column::Name ? row.label : cellOf(document_, column, row.layers).text);
      },
      descending);
}

void LayerModel::refreshCells() {
  cells_.clear();
  largestBytes_.reset();
  // The view repaints all that it shows at any change, and there may be thousands of groups to signal.
  if (rowCount() > 0) Q_EMIT dataChanged(index(0, 0), index(rowCount() - 1, columnCount() - 1));
}

const Row& LayerModel::rowAt(const QModelIndex& index) const {
  return index.isValid() ? *static_cast<const Row*>(index.constInternalPointer()) : outline_->root();
}

const Cell& LayerModel::cellAt(const QModelIndex& index) const {
  const Row& row = rowAt(index);
  const auto column = static_cast<Column>(index.column());
  const auto [found, isNew] = cells_.try_emplace({&row, index.column()});
  if (!isNew) return found->second;
  if (column == Column::Name) return found->second = {row.label};
  return found->second = cellOf(document_, column, row.layers);
}

double LayerModel::barAt(const QModelIndex& index) const {
  const auto column = static_cast<Column>(index.column());
  const std::optional<double> number = cellAt(index).number;
  if (!number || rowAt(index).isGroup()) return 0;
  double length = 1 - *number / kEmptyBarDb;
  if (column == Column::Size) {
    if (!largestBytes_) {
      largestBytes_ = 1;
      for (const size_t& layer : outline_->root().layers)
        largestBytes_ = std::max(largestBytes_, numberOf(document_, column, {&layer, 1}));
    }
    length = *number / *largestBytes_;
  } else if (column == Column::Sensitivity &&
             document_.studies().sensitivityMode() == SensitivityMode::Spared) {
    length = std::isinf(*number) ? 0 : (*number - steadyFigure(document_).decibels()) / kFullSparingGainDb;
  }
  return length > 0 ? std::min(length, 1.0) : 0;
}

bool LayerModel::isKept(const Row& row) const {
  return !row.isGroup() && !document_.model().layers[row.layer].quantizable;
}

QModelIndex LayerModel::indexOf(const Row& row, int column) const {
  return row.parent ? createIndex(row.position, column, &row) : QModelIndex();
}

QModelIndex LayerModel::indexOf(size_t layer) const {
  const Row* row = outline_->rowOf(layer);
  return row ? indexOf(*row) : QModelIndex();
}

QItemSelection LayerModel::selectionOf(const std::vector<size_t>& layers) const {
  std::vector<bool> chosen(document_.model().layers.size());
  for (const size_t layer : layers) chosen[layer] = true;
  QItemSelection selection;
  cover(outline_->root(), chosen, selection);
  return selection;
}

void LayerModel::cover(const Row& group, const std::vector<bool>& chosen, QItemSelection& selection) const {
  const auto isCovered = [&](const Row* row) {
    return (!row->isGroup() || row->layers.size() > 1) &&
           std::ranges::all_of(row->layers, [&](size_t layer) { return chosen[layer]; });
  };
  for (auto first = group.children.begin(); first != group.children.end();) {
    const auto end = std::find_if_not(first, group.children.end(), isCovered);
    if (end != first) selection.select(indexOf(**first), indexOf(**std::prev(end), columnCount() - 1));
    if (end == group.children.end()) break;
    cover(**end, chosen, selection);
    first = std::next(end);
  }
}

std::vector<QStringList> LayerModel::table(const std::vector<size_t>& layers,
                                           const std::vector<Column>& columns) const {
  std::vector<QStringList> lines(layers.size() + 1);
  for (const Column column : columns) {
    const ColumnInfo& info = infoOf(column);
    if (!info.words && !info.number) continue;
    lines.front() << QString(info.title) + (showsNumbers(info) ? info.unit->copiedAs : "");
    for (size_t line = 0; line < layers.size(); ++line) {
      if (info.words) {
        lines[line + 1] << shown(info.words(document_, layers[line]));
      } else {
        const std::optional<double> number = info.number(document_, layers[line]);
        lines[line + 1] << (number ? QString::number(*number, 'g', 12) : QString());
      }
    }
  }
  return lines;
}

QModelIndex LayerModel::index(int row, int column, const QModelIndex& parent) const {
  if (row < 0 || row >= rowCount(parent) || column < 0 || column >= columnCount()) return {};
  return createIndex(row, column, rowAt(parent).children[row]);
}

QModelIndex LayerModel::parent(const QModelIndex& child) const {
  return child.isValid() ? indexOf(*rowAt(child).parent) : QModelIndex();
}

int LayerModel::rowCount(const QModelIndex& parent) const {
  return parent.column() > 0 ? 0 : static_cast<int>(rowAt(parent).children.size());
}

int LayerModel::columnCount(const QModelIndex& /*parent*/) const {
  return static_cast<int>(columnTable().size());
}

QVariant LayerModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const auto column = static_cast<Column>(index.column());
  if (role == Qt::DisplayRole) return cellAt(index).text;
  if (role == Qt::TextAlignmentRole) return alignmentOf(infoOf(column));
  if (role != Qt::ToolTipRole) return {};
  const Row& row = rowAt(index);
  if (!row.isGroup()) return asTooltip(tooltipOf(document_, column, row.layer));
  if (column == Column::Name) return asTooltip(row.label);
  const bool isWorst = infoOf(column).unit && infoOf(column).unit->pooling == Unit::Pooling::Least;
  return asTooltip(QString(infoOf(column).meaning) + (isWorst ? " A group shows its lowest figure." : ""));
}

QVariant LayerModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  const ColumnInfo& info = columnTable()[section];
  if (role == Qt::DisplayRole) return info.title;
  if (role == Qt::ToolTipRole) return asTooltip(info.meaning);
  return role == Qt::TextAlignmentRole ? alignmentOf(info) : QVariant();
}

Qt::ItemFlags LayerModel::flags(const QModelIndex& index) const {
  if (!index.isValid()) return {};
  const Qt::ItemFlags usual = Qt::ItemIsEnabled | Qt::ItemIsSelectable;
  return rowAt(index).isGroup() ? usual : usual | Qt::ItemNeverHasChildren;
}

}  // namespace quantscope
