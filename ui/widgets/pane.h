#pragma once

#include <QWidget>
#include <vector>

namespace quantscope {

// A widget that draws itself anew from the document: once for any number of changes in one turn of
// the event loop, and not while it is hidden.
class Pane : public QWidget {
 public:
  // Refreshes after each of these signals.
  template <class Sender, class... Signals>
  void follow(const Sender& sender, Signals... signalList) {
    (connect(&sender, signalList, this, &Pane::invalidate), ...);
  }

  void invalidate();
  // For a pane that is slow to draw, so that an edit's first figures do not queue behind it.
  void invalidateLater();

 protected:
  virtual void refresh() = 0;
  void changeEvent(QEvent* event) override;
  virtual void setShown(bool /*shown*/) {}  // for one that has things measured only while it is seen
  void showEvent(QShowEvent* event) override;
  void hideEvent(QHideEvent* event) override;

 private:
  void refreshIfDue();

  bool due_ = true;
};

QWidget* scrolling(QWidget* content);

// Fills a pane with a line of controls, of which `stretching` takes the spare room, above its content.
void addUnderBar(QWidget* pane, const std::vector<QWidget*>& controls, QWidget* stretching, QWidget* content);

}  // namespace quantscope
