#include "ui/widgets/figure_table_view.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>

#include "ui/widgets/figure_table.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

class FigureTableView::Cells : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  void replace(FigureTable table) {
    beginResetModel();
    table_ = std::move(table);
    endResetModel();
  }

  std::vector<QStringList> rows() const {
    std::vector<QStringList> rows(table_.rowCount() + 1);
    for (const FigureTable::Column& column : table_.columns) {
      rows.front() << shown(column.title);
      for (size_t row = 0; row < column.cells.size(); ++row) rows[row + 1] << shown(column.cells[row]);
    }
    return rows;
  }

  int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(table_.rowCount());
  }
  int columnCount(const QModelIndex& /*parent*/) const override {
    return static_cast<int>(table_.columns.size());
  }

  QVariant data(const QModelIndex& index, int role) const override {
    const QString text = shown(table_.columns[index.column()].cells[index.row()]);
    if (role == Qt::ToolTipRole) return asTooltip(text);
    return role == Qt::DisplayRole ? text : headerData(index.column(), Qt::Horizontal, role);
  }

  QVariant headerData(int section, Qt::Orientation /*orientation*/, int role) const override {
    if (section < 0 || section >= std::ssize(table_.columns)) return {};
    const FigureTable::Column& column = table_.columns[section];
    if (role == Qt::DisplayRole) return shown(column.title);
    if (role != Qt::TextAlignmentRole) return {};
    return static_cast<int>(
        Qt::AlignVCenter | (column.content == FigureTable::Content::Number ? Qt::AlignRight : Qt::AlignLeft));
  }

 private:
  FigureTable table_;
};

FigureTableView::FigureTableView() : cells_(new Cells(this)) {
  setModel(cells_);
  setRootIsDecorated(false);
  setUniformRowHeights(true);
  setFrameShape(NoFrame);
  setTextElideMode(Qt::ElideMiddle);
  header()->setStretchLastSection(false);
  header()->setResizeContentsPrecision(100);
  QAction* copy = addAction("Copy Table", QKeySequence::Copy, this,
                            [this] { QGuiApplication::clipboard()->setText(tabSeparated(cells_->rows())); });
  copy->setShortcutContext(Qt::WidgetShortcut);
  setContextMenuPolicy(Qt::ActionsContextMenu);
}

void FigureTableView::setTable(FigureTable table) {
  cells_->replace(std::move(table));
  if (header()->count() == 0) return;
  header()->setSectionResizeMode(QHeaderView::ResizeToContents);
  header()->setSectionResizeMode(0, QHeaderView::Stretch);
}

}  // namespace quantscope
