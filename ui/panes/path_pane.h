#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QPushButton;

namespace quantscope {

class Document;
class Plot;

// The error that has built up in each tensor, beside each layer's own. A click selects the layer.
class PathPane : public Pane {
 public:
  explicit PathPane(Document& document);

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void select(size_t point);

  Document& document_;
  Plot* plot_;
  QLabel* caption_;
  QPushButton* allSamples_;
};

}  // namespace quantscope
