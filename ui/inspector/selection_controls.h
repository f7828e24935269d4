#pragma once

#include <vector>

#include "ui/widgets/pane.h"

class QCheckBox;

namespace quantscope {

class Document;
class ElidedLabel;
class SchemeEditor;
class WidthButtons;

// Names the selected layers, and edits them all.
class SelectionControls : public Pane {
 public:
  explicit SelectionControls(Document& document);

 private:
  void refresh() override;
  void describeSelection();

  Document& document_;
  ElidedLabel* title_;
  ElidedLabel* subtitle_;
  QWidget* controls_;
  WidthButtons* widths_;
  QCheckBox* pinned_;
  QCheckBox* shared_;
  SchemeEditor* editor_;
};

}  // namespace quantscope
