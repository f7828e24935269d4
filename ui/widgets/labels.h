#pragma once

#include <QLabel>
#include <vector>

class QGridLayout;

// Labels that show their text literally.
namespace quantscope {

QLabel* plainLabel(const QString& text = {});
QLabel* faintLabel(const QString& text = {});
QLabel* paragraph(const QString& text = {});  // wraps, can be selected, and never widens its pane

// Greys a figure that no longer holds.
void setStale(QWidget* widget, bool stale);
QFont scaledFont(QFont font, double factor, bool bold = false);

// One line that gives up its middle to fit; its tooltip has the whole.
class ElidedLabel : public QLabel {
 public:
  ElidedLabel();
  void setWholeText(const QString& whole);

 protected:
  void paintEvent(QPaintEvent* event) override;
};

struct Fact {
  QString name;
  QString value;
  QString meaning;  // the tooltip
  bool stale = false;
};

// Names and values, filled row by row into a number of columns.
class FactGrid : public QWidget {
 public:
  explicit FactGrid(int columns);
  void setFacts(const std::vector<Fact>& facts);

 private:
  QGridLayout* grid_;
  int columns_;
  std::vector<std::pair<QLabel*, QLabel*>> cells_;
};

}  // namespace quantscope
