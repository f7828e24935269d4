#pragma once

#include <QStringList>
#include <vector>

class QTreeWidget;

namespace quantscope {

struct Heading {
  QString title;
  QString meaning;
};

// A flat table with a name in its first column and right-aligned figures after it. Ctrl+C copies it.
QTreeWidget* figureTable(const std::vector<Heading>& headings);
// Rewrites the rows in place, so that the scroll position stays.
void fillTable(QTreeWidget* table, const std::vector<QStringList>& rows, bool stale);

// Tab-separated text in which no cell can be taken for a formula.
QString tabSeparated(const std::vector<QStringList>& rows);

}  // namespace quantscope
