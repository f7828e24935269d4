#pragma once

#include <QPointF>
#include <vector>

#include "core/study/diagnose/graph_outline.h"

namespace quantscope {

// One block of an outline as Graphviz places it, from left to right, in points.
struct GraphLayout {
  static constexpr double kBoxWidth = 126;
  static constexpr double kBoxHeight = 40;

  struct Box {
    GraphOutline::Member member;
    bool isOutside = false;  // a node of another block, which feeds this one or reads from it
    QPointF centre;
  };
  struct Edge {
    size_t from = 0;  // nodes of the outline; of several edges between two boxes, the first's
    size_t to = 0;
    std::vector<QPointF> curve;  // the control points of cubic Bézier pieces
  };

  size_t block = 0;
  std::vector<Box> boxes;
  std::vector<Edge> edges;
};

// Runs the program `dot`. Throws Error if that is missing or fails.
GraphLayout layOutBlock(const GraphOutline& outline, size_t block, const Progress& progress = {});

}  // namespace quantscope
