#pragma once

#include <functional>

#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;
class QLineEdit;

namespace quantscope {

class Document;
struct Judging;

// Where the user overrules how the model is judged.
class JudgingForm : public Pane {
 public:
  explicit JudgingForm(Document& document);

 private:
  void refresh() override;
  void edit(const QString& name, const std::function<void(Judging&)>& change);
  void evaluate();

  Document& document_;
  QLabel* recognized_;
  QComboBox* task_;
  QComboBox* headline_;
  QLineEdit* outputs_;
  QLineEdit* command_;
};

}  // namespace quantscope
