#pragma once

#include <QWidget>

class QTreeWidget;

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
  void showEvent(QShowEvent* event) override;

 private:
  void refreshIfDue();

  bool due_ = true;
};

struct Heading {
  QString title;
  QString meaning;
};

// A flat table with a name in its first column and right-aligned figures after it. Ctrl+C copies it.
QTreeWidget* figureTable(const std::vector<Heading>& headings);
// Rewrites the rows in place, so that the scroll position stays.
void fillTable(QTreeWidget* table, const std::vector<QStringList>& rows, bool stale);

// Tab-separated text in which no cell can be taken for a formula.
QString tabSeparated(const std::vector<QStringList>& rows);

QWidget* scrolling(QWidget* content);

}  // namespace quantscope
