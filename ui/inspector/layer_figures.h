#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QPushButton;
class QTreeWidget;

// The inspector's figures about the inspected layer.
namespace quantscope {

class Document;
class FactGrid;

// The three errors, any warning, and the suggestion with its reason.
class LayerSummary : public Pane {
 public:
  explicit LayerSummary(Document& document);

 private:
  void refresh() override;
  void showSuggestion(size_t layer);

  Document& document_;
  FactGrid* errors_;
  QLabel* warnings_;
  QLabel* suggestion_;
  QPushButton* apply_;
  QLabel* reason_;
};

class LayerStatistics : public Pane {
 public:
  explicit LayerStatistics(Document& document);

 private:
  void refresh() override;

  Document& document_;
  FactGrid* facts_;
};

// Size and error in every format. A click gives the selection that format.
class FormatTrials : public Pane {
 public:
  explicit FormatTrials(Document& document);

 private:
  void refresh() override;

  Document& document_;
  QTreeWidget* table_;
};

}  // namespace quantscope
