#pragma once

#include <QPainter>
#include <span>
#include <vector>

#include "ui/report/type.h"

namespace quantscope::pdf {

struct Axis {
  struct Tick {
    double value;
    QString label;
  };

  double low = 0;
  double high = 1;
  bool logarithmic = false;
  std::vector<Tick> ticks;
  QString title;

  // Where a value lies, from 0 to 1; one beyond an end lies at that end.
  double share(double value) const;
};

using TickLabel = QString (*)(double);
QString numberLabel(double value);
QString bytesLabel(double value);
QString countLabel(double value);

// From `low` to `high` exactly, with about that many ticks at round numbers.
Axis exactAxis(double low, double high, int ticks, const QString& title, TickLabel label = numberLabel);
// From zero, or below it, to a round number beyond the finite values.
Axis axisFromZero(std::span<const double> values, const QString& title, TickLabel label = numberLabel);
// Whole powers of ten around positive values.
Axis decadeAxis(double low, double high, const QString& title, TickLabel label);

enum class Mark { Bar, Dot, Ring, Diamond, Dashes, Line };

struct Series {
  QString name;
  QColor colour;
  Mark mark;
};

// Draws the axes, the grid and the legend when it is made, and then takes marks in the axes' units.
class Chart {
 public:
  Chart(QPainter& painter, const QRectF& area, Axis x, Axis y, const std::vector<Series>& legend);

  void bar(double from, double to, double height, const QColor& colour);
  void mark(double x, double y, const Series& series, double radius = 24);
  void verticalLine(double x, const Series& series);
  void line(const std::vector<QPointF>& points, const QColor& colour, double width);

  // Beside the point, clear of the marks and labels so far; left out if there is no such place.
  void label(double x, double y, const QString& text, const Type& type);

 private:
  QPointF at(double x, double y) const;
  void drawAxes(const QRectF& area);
  void drawLegend(const QRectF& area, const std::vector<Series>& legend);

  QPainter& painter_;
  QRectF plot_;
  Axis x_;
  Axis y_;
  std::vector<QRectF> taken_;
};

}  // namespace quantscope::pdf
