#pragma once

#include <QColor>
#include <QRectF>
#include <QString>

#include "core/study/diagnose/layer_costs.h"
#include "core/study/diagnose/layer_grid.h"
#include "ui/tree/columns.h"
#include "ui/tree/outline.h"

class QPainter;
class QPalette;

namespace quantscope {

struct MapInks {
  QColor paper;
  QColor text;
  QColor faint;
  QColor selection;

  static MapInks of(const QPalette& palette);
};

// The map of the budget, for the window and the PDF. A layer is a square in the colour of its width, whose
// area is its bytes, under a disc whose area is its error. Safe on any thread.
class MapPicture {
 public:
  struct Spot {
    enum class Kind {
      Cell,
      Lone,
      Row,
      Column,
      Stack
    };  // a lone layer is of no stack, and has its name beside it

    Kind kind;
    QRectF area;
    QString label;
    std::vector<size_t> layers;
  };

  MapPicture() = default;
  // `line` is the height of a line of text. Cells shrink to fit the room, but never past reading.
  MapPicture(const Model& model, const LayerGrid& grid, QSizeF room, double line);

  QSizeF size() const { return size_; }
  const std::vector<Spot>& spots() const { return spots_; }
  const Spot* spotAt(QPointF place) const;  // may be null

  // In the painter's font. `selection` is ascending.
  void draw(QPainter& painter, const LayerCosts& costs, const MapInks& inks, const QRectF& visible,
            std::span<const size_t> selection = {}) const;

 private:
  void addStack(const LayerGrid::Stack& stack, double width, double rowHeight);
  void addLoneLayers(const Model& model, std::span<const size_t> layers, double width);

  double line_ = 0;
  double side_ = 0;  // of the largest square
  QSizeF size_;
  std::vector<Spot> spots_;
};

std::string describeShares(const LayerCost& part, const LayerCost& all);  // "12% of bytes, 30% of error"

inline constexpr double kWidthLegendLines = 15.5;  // its length
void drawWidthLegend(QPainter& painter, const QRectF& area, const MapInks& inks);
void drawMapLegend(QPainter& painter, const QRectF& area, const MapInks& inks);

}  // namespace quantscope
