#pragma once

#include <QWidget>
#include <optional>

#include "ui/plots/chart.h"

class QCustomPlot;

namespace quantscope {

// Draws a chart. The wheel zooms, a drag pans, a double click shows all again; Ctrl+C copies an image.
class Plot : public QWidget {
 public:
  Plot();

  void setChart(Chart chart);
  const Chart& chart() const { return chart_; }
  QAction* logScale() const { return logScale_; }
  QWidget* canvas() const;
  QPoint positionOf(ChartPoint point) const;  // on the canvas

 protected:
  void changeEvent(QEvent* event) override;

 private:
  void addActions();
  void followMouse();
  void redraw();
  void dressAxes();
  void addSeries(const Series& series);
  void addAnnotations();
  void showAll();
  bool isLog(Chart::LogAxis axis) const;
  std::optional<ChartPoint> pointNear(QPointF position) const;

  QCustomPlot* canvas_;
  QAction* logScale_ = nullptr;
  Chart chart_;
  bool zoomed_ = false;
  QPoint pressedAt_;
};

// Fills a pane with a plot, and a narrow column of controls on its right.
void addBesidePlot(QWidget* pane, Plot* plot, const std::vector<QWidget*>& controls);

}  // namespace quantscope
