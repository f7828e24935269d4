#pragma once

#include "ui/document/studies.h"
#include "ui/widgets/pane.h"

namespace quantscope {

class Plot;
struct Chart;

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
  void apply(size_t point);
  Chart chart() const;

  Document& document_;
  Plot* plot_;
  std::vector<SharedPoint> points_;  // those on show
};

}  // namespace quantscope
