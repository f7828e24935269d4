#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QTreeWidget;

namespace quantscope {

class Document;

// Every output's metrics in the preview, with what they were measured on and any warning.
class OutputsPane : public Pane {
 public:
  explicit OutputsPane(Document& document);

 private:
  void refresh() override;
  QStringList remarks() const;

  Document& document_;
  QTreeWidget* table_;
  QLabel* remarks_;
};

// What the last export was found to do.
class VerdictPane : public Pane {
 public:
  explicit VerdictPane(Document& document);

 private:
  void refresh() override;

  Document& document_;
  QLabel* heading_;
  QLabel* lines_;
};

}  // namespace quantscope
