#pragma once

#include "core/plan/plan.h"
#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;
class QPushButton;

namespace quantscope {

class Document;
class FigureTableView;

// Keeps plans under names, and compares any two layer by layer.
class PlansView : public Pane {
 public:
  explicit PlansView(Document& document);

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void offerPlans(QComboBox& box, int usual);
  Plan planIn(const QComboBox& box) const;
  void askToKeep();
  void compare();

  Document& document_;
  QComboBox* first_;
  QComboBox* second_;
  QPushButton* apply_;
  QPushButton* remove_;
  QLabel* totals_;
  FigureTableView* table_;
  std::vector<size_t> layers_;  // of the table's rows
};

}  // namespace quantscope
