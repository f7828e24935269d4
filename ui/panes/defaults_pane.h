#pragma once

#include "ui/widgets/pane.h"

class QCheckBox;
class QLabel;
class QPushButton;
class QSpinBox;

namespace quantscope {

class Document;
class SchemeEditor;

// What every layer gets unless it has settings of its own, and the nodes that the plan file sets apart.
class DefaultsPane : public Pane {
 public:
  explicit DefaultsPane(Document& document);

 private:
  void refresh() override;

  Document& document_;
  SchemeEditor* editor_;
  QSpinBox* minElements_;
  QCheckBox* plainDequantize_;
  QLabel* target_;
  QLabel* nodes_;
  QPushButton* resetNodes_;
};

}  // namespace quantscope
