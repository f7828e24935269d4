#pragma once

#include "ui/document/studies.h"
#include "ui/widgets/pane.h"

class QComboBox;

namespace quantscope {

class Plot;
struct Chart;

// Size or latency against a metric, for every plan that has been measured.
// A click applies a plan.
class FrontierPane : public Pane {
 public:
  FrontierPane(Document& document, QAction* tune);

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void offerMetrics();
  void apply(size_t point);
  Chart chart() const;

  Document& document_;
  Plot* plot_;
  QComboBox* across_;
  QComboBox* up_;
  std::vector<SharedPoint> points_;  // those on show
};

}  // namespace quantscope
