#pragma once

#include <QWidget>
#include <functional>

#include "core/study/diagnose/outlier_map.h"

namespace quantscope {

class Document;

// An outlier map as a row for each layer: its name, its channels, and the widest one's spread. Put it in a
// scroll area.
class HeatMap : public QWidget {
 public:
  using OnClick = std::function<void(size_t layer, size_t channel)>;

  HeatMap(Document& document, OnClick onClick);

  void showMap(OutlierMap::Of of, bool worstFirst);
  std::optional<QPoint> positionOf(size_t layer, size_t channel) const;

 protected:
  bool event(QEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  const OutlierMap::Row* rowAt(int place) const;  // null past the end
  int rowHeight() const;
  QRect stripAt(int place) const;
  size_t channelAt(const OutlierMap::Row& row, int x) const;

  Document& document_;
  OnClick onClick_;
  OutlierMap::Of of_ = OutlierMap::Of::Activations;
  std::vector<size_t> order_;  // of the map's rows
};

}  // namespace quantscope
