#pragma once

#include "ui/widgets/pane.h"

class QLabel;

namespace quantscope {

class Document;
class Plot;

// Each layer's time in the runtime, in the float model and under the plan. A click selects the layer.
class TimePane : public Pane {
 public:
  explicit TimePane(Document& document);

 private:
  void refresh() override;
  void setShown(bool shown) override;

  Document& document_;
  Plot* plot_;
  QLabel* caption_;
};

}  // namespace quantscope
