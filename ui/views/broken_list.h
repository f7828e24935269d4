#pragma once

#include <functional>
#include <memory>

#include "ui/widgets/pane.h"

class QCheckBox;
class QLabel;
class QTreeWidget;

namespace quantscope {

class Document;
struct Answers;

// The evaluation samples that fare worst. Selecting one opens it, and traces its own error.
class BrokenList : public Pane {
 public:
  BrokenList(Document& document, const std::function<void(int64_t sample)>& open);

  void selectNone();

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void describeList();
  void addRow(const Answers& sample);

  Document& document_;
  QCheckBox* flipped_;
  QLabel* caption_;
  QTreeWidget* list_;
  std::shared_ptr<const std::vector<Answers>> listed_;
};

}  // namespace quantscope
