#pragma once

#include <QTreeView>

#include "core/report/figure_tables.h"

namespace quantscope {

// Shows one of the core's tables, of any length. Ctrl+C copies it.
class FigureTableView : public QTreeView {
 public:
  FigureTableView();

  void setTable(FigureTable table);

 private:
  class Cells;

  Cells* cells_;
};

}  // namespace quantscope
