#include "ui/widgets/glyphs.h"

#include <QGuiApplication>
#include <QIconEngine>
#include <QPainter>
#include <QPalette>
#include <vector>

namespace quantscope {
namespace {

constexpr double kGrid = 16;

using Strokes = std::vector<QList<QPointF>>;

const Strokes& strokesOf(Glyph glyph) {
  // In the order of Glyph.
  static const std::vector<Strokes> kDrawings{
      {{{1.5, 13.5}, {1.5, 2.5}, {6, 2.5}, {7.5, 4.5}, {13.5, 4.5}, {13.5, 7.5}},
       {{1.5, 13.5}, {3.5, 7.5}, {15, 7.5}, {13, 13.5}, {1.5, 13.5}}},
      {{{8, 2}, {14.5, 5}, {8, 8}, {1.5, 5}, {8, 2}},
       {{1.5, 8}, {8, 11}, {14.5, 8}},
       {{1.5, 11}, {8, 14}, {14.5, 11}}},
      {{{5.5, 2.5}, {2.5, 5.5}, {5.5, 8.5}},
       {{2.5, 5.5}, {10, 5.5}, {12.5, 6.7}, {13.5, 9.5}, {12.5, 12.3}, {10, 13.5}, {6, 13.5}}},
      {{{10.5, 2.5}, {13.5, 5.5}, {10.5, 8.5}},
       {{13.5, 5.5}, {6, 5.5}, {3.5, 6.7}, {2.5, 9.5}, {3.5, 12.3}, {6, 13.5}, {10, 13.5}}},
      {{{8, 1.5}, {9.8, 6.2}, {14.5, 8}, {9.8, 9.8}, {8, 14.5}, {6.2, 9.8}, {1.5, 8}, {6.2, 6.2}, {8, 1.5}}},
      {{{2, 3.5}, {14, 3.5}},
       {{2, 8.5}, {14, 8.5}},
       {{2, 13.5}, {14, 13.5}},
       {{10.5, 1.5}, {10.5, 5.5}},
       {{5.5, 6.5}, {5.5, 10.5}},
       {{9.5, 11.5}, {9.5, 15}}},
      {{{2.5, 9.5}, {2.5, 13.5}, {13.5, 13.5}, {13.5, 9.5}}, {{8, 10}, {8, 2}}, {{5, 5}, {8, 2}, {11, 5}}},
  };
  return kDrawings.at(static_cast<size_t>(glyph));
}

class GlyphEngine : public QIconEngine {
 public:
  explicit GlyphEngine(Glyph glyph) : glyph_(glyph) {}

  QIconEngine* clone() const override { return new GlyphEngine(glyph_); }

  void paint(QPainter* painter, const QRect& area, QIcon::Mode mode, QIcon::State /*state*/) override {
    const auto group = mode == QIcon::Disabled ? QPalette::Disabled : QPalette::Active;
    painter->save();
    painter->setRenderHint(QPainter::Antialiasing);
    painter->translate(area.topLeft());
    painter->scale(area.width() / kGrid, area.height() / kGrid);
    painter->setPen(QPen(QGuiApplication::palette().color(group, QPalette::ButtonText), 1.1, Qt::SolidLine,
                         Qt::RoundCap, Qt::RoundJoin));
    for (const QList<QPointF>& stroke : strokesOf(glyph_)) painter->drawPolyline(QPolygonF(stroke));
    painter->restore();
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap result(size);
    result.fill(Qt::transparent);
    QPainter painter(&result);
    paint(&painter, result.rect(), mode, state);
    return result;
  }

 private:
  Glyph glyph_;
};

}  // namespace

QIcon iconOf(Glyph glyph) {
  return QIcon(new GlyphEngine(glyph));
}

}  // namespace quantscope
