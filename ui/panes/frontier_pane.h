#pragma once

#include "ui/widgets/pane.h"

namespace quantscope {

class Document;
class Plot;

// File size against output error for the uniform plans, the searched ones and the current one.
// A click applies a plan.
class FrontierPane : public Pane {
 public:
  FrontierPane(Document& document, QAction* tune);

 protected:
  void showEvent(QShowEvent* event) override;
  void hideEvent(QHideEvent* event) override;

 private:
  void refresh() override;

  Document& document_;
  Plot* plot_;
};

}  // namespace quantscope
