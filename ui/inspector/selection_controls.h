#pragma once

#include <vector>

#include "ui/widgets/pane.h"

class QCheckBox;
class QToolButton;

namespace quantscope {

class Document;
class ElidedLabel;
class SchemeEditor;

// Names the selected layers, and edits them all.
class SelectionControls : public Pane {
 public:
  explicit SelectionControls(Document& document);

 private:
  QLayout* makeWidthButtons();
  void refresh() override;
  void describeSelection();

  Document& document_;
  ElidedLabel* title_;
  ElidedLabel* subtitle_;
  QWidget* controls_;
  std::vector<QToolButton*> widths_;
  QCheckBox* pinned_;
  QCheckBox* shared_;
  SchemeEditor* editor_;
};

}  // namespace quantscope
