#pragma once

#include <functional>
#include <string>
#include <vector>

namespace quantscope {

// What a colour stands for.
enum class Ink { Original, Quantized, Size, Error, Good, Warning, Faint };

struct Series {
  enum class Look { Area, Bars, FaintBars, Line, Dots, HollowDots, Squares, Diamond };

  std::string name;  // in the legend, unless it or the series is empty
  Look look = Look::Line;
  Ink ink = Ink::Original;
  double barWidth = 0.8;  // of a step, for an area
  std::vector<double> x;  // ascending for an area or a line
  std::vector<double> y;
  std::vector<size_t> items;        // what each point stands for, such as a bin, a layer or a plan
  std::vector<std::string> labels;  // of each point, shown where there is room

  void add(double atX, double atY, size_t item = 0, std::string label = {});
  bool isBars() const { return look == Look::Bars || look == Look::FaintBars; }
  bool isMarks() const { return look >= Look::Dots; }
};

struct Axis {
  // A Named axis has the labels of the bars in place of ticks.
  enum class Unit { Number, Index, Named, Count, Bytes };

  std::string title;
  Unit unit = Unit::Number;
  bool suitsLog = false;
  bool reversed = false;
  std::function<std::string(double)> labelAt;  // where the places are not the values themselves

  std::string tickLabel(double value) const;
  std::vector<double> withoutRepeats(const std::vector<double>& ticks) const;  // of their labels
};

// All that a chart shows, as a value, which the window and the PDF each draw. Its text is not yet
// printable().
struct Chart {
  std::string message;  // shown in place of a chart without series
  Axis x;
  Axis y;
  std::vector<Series> series;  // later ones lie on top
  std::vector<double> marks;   // dashed vertical lines
  std::string marksName;
  double barBase = 0;
  std::function<std::string(size_t item)> describe;  // in a few lines; may be empty

  bool isScatter() const;  // nothing stands on barBase
};

}  // namespace quantscope
