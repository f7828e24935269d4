#pragma once

#include <QString>
#include <functional>
#include <vector>

#include "ui/widgets/theme.h"

namespace quantscope {

// An SQNR beyond one of these is drawn at it.
inline constexpr double kRuinedDb = -20;
inline constexpr double kExactDb = 100;

struct Series {
  enum class Look { Area, Bars, FaintBars, Line, Dots, HollowDots, Squares, Diamond };

  QString name;  // in the legend, unless it is empty
  Look look = Look::Line;
  Ink ink = Ink::Original;
  std::vector<double> x;  // ascending for an area or a line
  std::vector<double> y;
  std::vector<QString> labels;  // none, or one beside each point
  double barWidth = 0.8;

  void add(double atX, double atY) {
    x.push_back(atX);
    y.push_back(atY);
  }
};

struct ChartPoint {
  size_t series = 0;
  size_t index = 0;
};

// All that a plot shows, as a value.
struct Chart {
  // Which axis the log scale applies to.
  enum class LogAxis { None, X, Y };

  QString subject;  // the zoom is kept for as long as this stays the same
  QString message;  // shown in place of an empty chart
  QString xLabel;
  QString yLabel;
  std::vector<Series> series;
  std::vector<double> marks;  // dashed vertical lines
  QString marksName;
  LogAxis logAxis = LogAxis::None;
  bool wholeX = false;     // ticks only at whole numbers
  bool reversedY = false;  // values fall upwards
  double barBase = 0;
  bool stale = false;
  std::function<QString(ChartPoint)> describe;  // on hover
  std::function<void(ChartPoint)> click;        // may be empty
};

inline Chart emptyChart(const QString& message) {
  return {.message = message};
}

}  // namespace quantscope
