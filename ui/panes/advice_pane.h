#pragma once

#include "ui/widgets/pane.h"

class QVBoxLayout;

namespace quantscope {

class Document;
struct Advice;

// What the result and the plan's hazards call for, each with its remedy on a button.
class AdvicePane : public Pane {
 public:
  explicit AdvicePane(Document& document);

 private:
  void refresh() override;
  QWidget* makeEntry(const Advice& advice);

  Document& document_;
  QVBoxLayout* box_;
  QWidget* list_ = nullptr;
};

}  // namespace quantscope
