#pragma once

#include <string>

#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;
class QPushButton;

namespace quantscope {

class Document;
class Plot;

// A bar for each layer, the taller the more harm it does. A click selects the layer.
class SensitivityPane : public Pane {
 public:
  explicit SensitivityPane(Document& document);

 private:
  void refresh() override;
  std::string emptyMessage() const;

  Document& document_;
  Plot* plot_;
  QComboBox* mode_;
  QPushButton* measure_;
  QLabel* caption_;
};

}  // namespace quantscope
