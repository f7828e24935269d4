#pragma once

#include "core/advise/guidance.h"
#include "ui/widgets/pane.h"

class QLabel;
class QPushButton;

namespace quantscope {

class Document;

// The budget slider, and what the result calls for next, on a button that does it.
class StepBar : public Pane {
 public:
  StepBar(Document& document, std::function<void(NextStep::Kind)> take);

 private:
  void refresh() override;

  Document& document_;
  QLabel* smallest_;
  QLabel* largest_;
  QLabel* reason_;
  QPushButton* next_;
};

}  // namespace quantscope
