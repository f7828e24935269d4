#pragma once

#include <functional>

#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QTreeWidget;

namespace quantscope {

class Document;
struct Judging;

// Every metric of the preview with its interval, and where the user overrules how the model is judged.
class MetricsPane : public Pane {
 public:
  explicit MetricsPane(Document& document);

 private:
  void refresh() override;
  void showJudging();
  void edit(const QString& name, const std::function<void(Judging&)>& change);
  void evaluate();

  Document& document_;
  QTreeWidget* table_;
  QLabel* recognized_;
  QComboBox* task_;
  QComboBox* headline_;
  QLineEdit* outputs_;
  QLineEdit* command_;
};

}  // namespace quantscope
