#pragma once

#include "core/report/chart.h"
#include "ui/widgets/pane.h"

class QComboBox;

namespace quantscope {

class Document;
class Plot;

// Distribution, error, channels and inputs of the inspected layer.
class LayerPlots : public Pane {
 public:
  explicit LayerPlots(Document& document);

 private:
  void refresh() override;
  Chart weightsChart(size_t layer) const;
  Chart inputsChart() const;

  Document& document_;
  QComboBox* shown_;
  Plot* plot_;
  bool onInputs_ = false;
};

}  // namespace quantscope
