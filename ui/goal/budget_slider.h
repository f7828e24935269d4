#pragma once

#include <QKeyEvent>
#include <QPaintEvent>
#include <QSlider>
#include <QTimer>
#include <QWheelEvent>

namespace quantscope {

class Document;

// Moves the plan along the frontier of size against error. A drag, or a run of keys, is one undo step.
class BudgetSlider : public QSlider {
 public:
  explicit BudgetSlider(Document& document);

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  void follow();
  int placeOf(size_t rung) const;

  Document& document_;
  QTimer pause_;
};

}  // namespace quantscope
