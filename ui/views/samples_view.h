#pragma once

#include <memory>

#include "ui/widgets/pane.h"

class QCheckBox;
class QLabel;
class QTreeWidget;

namespace quantscope {

class Document;
struct BrokenSample;

// The samples that fare worst, with both models' answers. Selecting one traces its own error.
class SamplesView : public Pane {
 public:
  explicit SamplesView(Document& document);

 private:
  void refresh() override;
  void setShown(bool shown) override;
  void describeList();
  void addRow(const BrokenSample& sample);

  Document& document_;
  QCheckBox* flipped_;
  QLabel* caption_;
  QTreeWidget* list_;
  std::shared_ptr<const std::vector<BrokenSample>> listed_;
};

}  // namespace quantscope
