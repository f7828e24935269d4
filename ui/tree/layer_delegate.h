#pragma once

#include <QStyledItemDelegate>

namespace quantscope {

class Document;
class LayerModel;

// Paints a cell's content: text, a histogram, a bar, the format's button or the pin. The view paints
// the row behind it.
class LayerDelegate : public QStyledItemDelegate {
 public:
  LayerDelegate(const Document& document, const LayerModel& model, QObject* parent);

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;

 private:
  void paintText(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) const;
  void paintFormat(QPainter& painter, const QStyleOptionViewItem& option, const QModelIndex& index) const;

  const Document& document_;
  const LayerModel& model_;
};

}  // namespace quantscope
