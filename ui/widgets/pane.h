#pragma once

#include <QWidget>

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
  void showEvent(QShowEvent* event) override;

 private:
  void refreshIfDue();

  bool due_ = true;
};

QWidget* scrolling(QWidget* content);

}  // namespace quantscope
