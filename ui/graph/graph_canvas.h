#pragma once

#include <QGraphicsView>
#include <functional>

#include "core/study/diagnose/graph_layout.h"
#include "ui/graph/graph_looks.h"

namespace quantscope {

// Draws one block of the graph, with a minimap. The wheel zooms and a drag pans.
class GraphCanvas : public QGraphicsView {
 public:
  using OnMember = std::function<void(GraphOutline::Member)>;

  GraphCanvas(OnMember onClick, OnMember onDoubleClick);

  void showLayout(const GraphLayout& layout);
  // Colours span the heats on show.
  void paintLooks(const GraphLooks& looks, std::optional<GraphOutline::Member> current);
  void bringIntoView(GraphOutline::Member member);
  void zoom(double factor);

  // For a member on show.
  std::optional<QPoint> positionOf(GraphOutline::Member member) const;
  std::optional<GraphLooks::Look> lookOf(GraphOutline::Member member) const;
  QStringList integerMarks() const;

 protected:
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;

 private:
  class Box;
  class Link;
  class Minimap;

  const Box* boxAt(QPoint position) const;
  const Box* boxOf(GraphOutline::Member member) const;

  OnMember onClick_;
  OnMember onDoubleClick_;
  Minimap* minimap_ = nullptr;
  std::vector<Box*> boxes_;
  std::vector<Link*> links_;
  QPoint pressedAt_;
};

}  // namespace quantscope
