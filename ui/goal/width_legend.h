#pragma once

#include <QPaintEvent>
#include <QWidget>

namespace quantscope {

// The colour of each width, with its number on it.
class WidthLegend : public QWidget {
 public:
  WidthLegend();

 protected:
  void paintEvent(QPaintEvent* event) override;
};

}  // namespace quantscope
