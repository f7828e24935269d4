#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QTreeWidget;

namespace quantscope {

class Document;

// The plan's one result: each metric with its interval, how the goal stands, what the last export was found
// to do, and each output's error.
class ResultPane : public Pane {
 public:
  explicit ResultPane(Document& document);

 private:
  void refresh() override;
  void showMetrics();
  void showOutputs();
  void showVerdict();
  QStringList remarks() const;

  Document& document_;
  QTreeWidget* metrics_;
  QTreeWidget* outputs_;
  QLabel* goal_;
  QLabel* heading_;
  QLabel* verdict_;
  QLabel* remarks_;
};

}  // namespace quantscope
