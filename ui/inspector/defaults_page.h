#pragma once

#include "ui/widgets/pane.h"

class QCheckBox;
class QComboBox;
class QLabel;
class QPushButton;
class QSpinBox;

namespace quantscope {

class Document;
class SchemeEditor;
class WidthButtons;

// The inspector with nothing selected: what every layer gets unless it has settings of its own, how the model
// is judged, and what it is.
class DefaultsPage : public Pane {
 public:
  explicit DefaultsPage(Document& document);

 private:
  void addRareSettings();
  void refresh() override;

  Document& document_;
  WidthButtons* widths_;
  SchemeEditor* editor_;
  QComboBox* precision_;
  QSpinBox* minElements_;
  QCheckBox* plainDequantize_;
  QLabel* limits_;
  QLabel* own_;
  QPushButton* reset_;
  QLabel* nodes_;
  QPushButton* resetNodes_;
};

}  // namespace quantscope
