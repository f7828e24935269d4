#pragma once

#include <QTreeView>

#include "ui/tree/layer_model.h"

namespace quantscope {

// The layer tree. Its selection is the document's; a group's row stands for all that it holds.
class LayerView : public QTreeView {
 public:
  LayerView(Document& document, LayerModel& model);

  void select(const std::vector<size_t>& layers, std::optional<size_t> current);
  void selectAll() override;
  void copySelection() const;
  void chooseFormat();  // opens the menu of formats at the current row
  void resetColumns();
  QByteArray saveColumns();
  void restoreColumns(const QByteArray& state);
  void keyboardSearch(const QString& /*search*/) override {}  // letters and digits are commands

 protected:
  void drawRow(QPainter* painter, const QStyleOptionViewItem& option,
               const QModelIndex& index) const override;
  void dataChanged(const QModelIndex& first, const QModelIndex& last, const QList<int>& roles) override;
  void mousePressEvent(QMouseEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

 private:
  void setUpHeader();
  void showColumnMenu(const QPoint& position);
  void fitColumns();
  bool hasFigures(Column column) const;
  void restoreAfterReset();
  void publishSelection();
  void preferVisibleLayers();
  bool isWithinSelection(QModelIndex index) const;

  Document& document_;
  LayerModel& model_;
  std::vector<bool> chosen_;     // by column; in a narrow view, some of these give way
  std::optional<int> insisted_;  // the one that was chosen last
  int nameWidth_ = 0;            // that the names need
  bool selecting_ = false;
};

}  // namespace quantscope
