#pragma once

#include "ui/document/studies.h"
#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;
class QPushButton;
class QTreeWidget;

namespace quantscope {

class FigureTableView;
class Plot;

// Every plan that has been measured, as one table with its chart. The two only ever hold figures from the
// same samples. A selected plan is compared with the present one layer by layer, and two with each other.
class PlansView : public Pane {
 public:
  explicit PlansView(Document& document);

 private:
  void addControls(QWidget* content);
  void refresh() override;
  void setShown(bool shown) override;
  bool showsSearch() const;
  void offerMetrics();
  void showTable();
  void showChart();
  std::vector<SharedPoint> selected() const;
  void followSelection();
  void askToKeep();
  void compare();

  Document& document_;
  QComboBox* basis_;
  QComboBox* up_;
  QComboBox* across_;
  QPushButton* apply_;
  QPushButton* remove_;
  QTreeWidget* table_;
  Plot* plot_;
  QLabel* comparison_;
  FigureTableView* differences_;
  std::vector<SharedPoint> points_;  // the table's rows, by size
  SharedPoint present_;              // among them, or null
  std::vector<size_t> layers_;       // of the differences' rows
};

}  // namespace quantscope
