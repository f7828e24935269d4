#pragma once

#include "ui/widgets/pane.h"

namespace quantscope {

class Document;

// The plan's totals, which follow every edit.
class SummaryStrip : public Pane {
 public:
  explicit SummaryStrip(Document& document);

 private:
  class Total;

  void refresh() override;
  void resizeEvent(QResizeEvent* event) override;
  void fitTotals();
  void showSize();
  void showQuality();
  void showLatency();
  void showLoading();

  Document& document_;
  Total* size_;
  Total* headline_;
  Total* second_;
  Total* latency_;
  Total* bits_;
  bool hasSecond_ = true;
};

}  // namespace quantscope
