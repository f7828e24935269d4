#pragma once

#include "ui/widgets/labels.h"
#include "ui/widgets/pane.h"

class QCheckBox;
class QComboBox;
class QScrollArea;

namespace quantscope {

class Document;
class HeatMap;
class Plot;

// Layers by input channels as a heat map, beside the distribution of the channel that was clicked.
class OutlierView : public Pane {
 public:
  explicit OutlierView(Document& document);

 private:
  void refresh() override;
  void showChannel();
  void scrollToSelection();

  Document& document_;
  QComboBox* of_;
  QCheckBox* worstFirst_;
  ElidedLabel* caption_;
  HeatMap* map_;
  QScrollArea* area_;
  QLabel* channel_;
  Plot* plot_;
};

}  // namespace quantscope
