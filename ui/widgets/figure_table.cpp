#include "ui/widgets/figure_table.h"

#include <QAction>
#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QTreeWidget>

#include "core/report/csv.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr Qt::Alignment kRight = Qt::AlignRight | Qt::AlignVCenter;

void copyTable(const QTreeWidget& table) {
  std::vector<QStringList> rows;
  for (int row = -1; row < table.topLevelItemCount(); ++row) {
    const QTreeWidgetItem* item = row < 0 ? table.headerItem() : table.topLevelItem(row);
    QStringList& cells = rows.emplace_back();
    for (int column = 0; column < table.columnCount(); ++column) cells << item->text(column);
  }
  QGuiApplication::clipboard()->setText(tabSeparated(rows));
}

}  // namespace

QTreeWidget* figureTable(const std::vector<Heading>& headings) {
  auto* table = new QTreeWidget;
  table->setColumnCount(static_cast<int>(headings.size()));
  for (int column = 0; column < table->columnCount(); ++column) {
    table->headerItem()->setText(column, headings[column].title);
    table->headerItem()->setToolTip(column, asTooltip(headings[column].meaning));
    if (column > 0) table->headerItem()->setTextAlignment(column, kRight);
  }
  table->setRootIsDecorated(false);
  table->setUniformRowHeights(true);
  table->setFrameShape(QFrame::NoFrame);
  table->setTextElideMode(Qt::ElideMiddle);
  table->header()->setStretchLastSection(false);
  table->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
  table->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  auto* copy = new QAction("Copy Table", table);
  copy->setShortcut(QKeySequence::Copy);
  copy->setShortcutContext(Qt::WidgetShortcut);
  QObject::connect(copy, &QAction::triggered, table, [table] { copyTable(*table); });
  table->addAction(copy);
  table->setContextMenuPolicy(Qt::ActionsContextMenu);
  return table;
}

void fillTable(QTreeWidget* table, const std::vector<QStringList>& rows, bool stale) {
  const auto count = static_cast<int>(rows.size());
  while (table->topLevelItemCount() > count) delete table->takeTopLevelItem(count);
  while (table->topLevelItemCount() < count) table->addTopLevelItem(new QTreeWidgetItem);
  const QVariant ink = stale ? QVariant(table->palette().placeholderText()) : QVariant();
  for (int row = 0; row < count; ++row) {
    QTreeWidgetItem* item = table->topLevelItem(row);
    for (int column = 0; column < rows[row].size(); ++column) {
      item->setText(column, rows[row][column]);
      item->setData(column, Qt::ForegroundRole, ink);
      if (column > 0) item->setTextAlignment(column, kRight);
    }
  }
}

QString tabSeparated(const std::vector<QStringList>& rows) {
  QString text;
  for (QStringList cells : rows) {
    for (QString& cell : cells) {
      bool isNumber = false;
      cell.toDouble(&isNumber);
      if (!isNumber) cell = QString::fromStdString(spreadsheetSafe(cell.toStdString()));
      // A spreadsheet strips the quotes from a pasted cell, and could find a formula inside.
      if (cell.startsWith('"')) cell = '"' + cell.replace('"', "\"\"") + '"';
    }
    text += cells.join('\t') + '\n';
  }
  return text;
}

}  // namespace quantscope
