#include "ui/tree/layer_delegate.h"

#include <QPainter>
#include <algorithm>
#include <cmath>

#include "ui/document/reviews.h"
#include "ui/document/slide.h"
#include "ui/tree/layer_model.h"

namespace quantscope {
namespace {

void paintHistogram(QPainter& painter, const QRectF& area, const Histogram& histogram, const QColor& colour) {
  const size_t bins = histogram.counts.size();
  const size_t bars = std::min(bins, static_cast<size_t>(std::max(area.width() / 2, 0.0)));
  if (bars == 0) return;
  std::vector<double> heights(bars);
  for (size_t bar = 0; bar < bars; ++bar) {
    const size_t first = bar * bins / bars;
    const size_t end = (bar + 1) * bins / bars;
    for (size_t bin = first; bin < end; ++bin) heights[bar] += static_cast<double>(histogram.counts[bin]);
    heights[bar] = std::sqrt(heights[bar] / static_cast<double>(end - first));
  }
  const double tallest = std::ranges::max(heights);
  const double width = area.width() / static_cast<double>(bars);
  QPolygonF outline{area.bottomLeft()};
  for (size_t bar = 0; bar < bars; ++bar) {
    const double top =
        area.bottom() - (heights[bar] > 0 ? std::max(1.0, area.height() * heights[bar] / tallest) : 0);
    outline << QPointF(area.left() + bar * width, top) << QPointF(area.left() + (bar + 1) * width, top);
  }
  painter.setBrush(colour);
  painter.drawPolygon(outline << area.bottomRight());
}

// Opaque, so that it does not turn muddy on a selected row.
QColor tint(Ink ink, float strength, const QPalette& palette) {
  const QColor colour = colourOf(ink, palette);
  const QColor paper = palette.color(QPalette::Base);
  return QColor::fromRgbF(std::lerp(paper.redF(), colour.redF(), strength),
                          std::lerp(paper.greenF(), colour.greenF(), strength),
                          std::lerp(paper.blueF(), colour.blueF(), strength));
}

void paintPin(QPainter& painter, const QPointF& centre, const QColor& colour) {
  painter.translate(centre);
  painter.rotate(35);
  painter.setBrush(colour);
  painter.drawPolygon(
      QPolygonF({{-3, -6}, {3, -6}, {2, -1}, {4.5, 2}, {0.7, 2}, {0, 7.5}, {-0.7, 2}, {-4.5, 2}, {-2, -1}}));
}

}  // namespace

LayerDelegate::LayerDelegate(const Document& document, const LayerModel& model, QObject* parent)
    : QStyledItemDelegate(parent), document_(document), model_(model) {}

QSize LayerDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const {
  return {option.fontMetrics.horizontalAdvance(model_.cellAt(index).text) + 28,
          option.fontMetrics.height() + 7};
}

void LayerDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option,
                          const QModelIndex& index) const {
  const auto column = static_cast<Column>(index.column());
  const Row& row = model_.rowAt(index);
  if (column >= Column::Suggested && model_.isKept(row)) return;
  const QRectF area = QRectF(option.rect).adjusted(4, 3, -2, -3);
  const Cell& cell = model_.cellAt(index);
  painter->save();
  painter->setRenderHint(QPainter::Antialiasing);
  painter->setPen(Qt::NoPen);
  if (column == Column::Values) {
    if (const LayerReview* review = row.isGroup() ? nullptr : document_.reviews().of(row.layer))
      paintHistogram(*painter, area, review->statistics.histogram,
                     withAlpha(colourOf(Ink::Original, option.palette), 0.7));
  } else if (column == Column::Pin) {
    const double strength = cell.text == "pinned" ? 1 : cell.text.isEmpty() ? 0.13 : 0.5;
    paintPin(*painter, area.center(), withAlpha(option.palette.color(QPalette::Text), strength));
  } else if (column == Column::Bits) {
    paintFormat(*painter, option, index);
  } else {
    if (const Unit* unit = infoOf(column).unit; unit && unit->bar) {
      painter->setBrush(tint(*unit->bar, cell.stale ? 0.14F : 0.38F, option.palette));
      painter->drawRoundedRect(
          QRectF(area.topLeft(), QSizeF(area.width() * model_.barAt(index), area.height())), 2, 2);
    }
    paintText(*painter, option, index);
  }
  painter->restore();
}

void LayerDelegate::paintText(QPainter& painter, const QStyleOptionViewItem& option,
                              const QModelIndex& index) const {
  const auto column = static_cast<Column>(index.column());
  const Row& row = model_.rowAt(index);
  const Cell& cell = model_.cellAt(index);
  const bool isFollowed =
      column == Column::Suggested &&
      cell.text == model_.cellAt(index.siblingAtColumn(static_cast<int>(Column::Bits))).text;
  const bool faint = cell.stale || isFollowed || model_.isKept(row);
  QFont font = option.font;
  font.setBold(row.isGroup() && column == Column::Name);
  const QRect area = option.rect.adjusted(4, 0, -4, 0);
  painter.setFont(font);
  painter.setPen(option.palette.color(faint ? QPalette::PlaceholderText : QPalette::Text));
  // Names differ at both ends, except where a generated one follows that of its module.
  const bool keepsEnd = column == Column::Name && !cell.text.contains(" · ");
  painter.drawText(
      area, index.data(Qt::TextAlignmentRole).toInt(),
      QFontMetrics(font).elidedText(cell.text, keepsEnd ? Qt::ElideMiddle : Qt::ElideRight, area.width()));
}

void LayerDelegate::paintFormat(QPainter& painter, const QStyleOptionViewItem& option,
                                const QModelIndex& index) const {
  const Cell& cell = model_.cellAt(index);
  if (cell.text.isEmpty()) return;
  const Row& row = model_.rowAt(index);
  const QRectF area = QRectF(option.rect).adjusted(3, 2, -3, -2);
  painter.setBrush(cell.text == "mixed" ? tint(Ink::Faint, 0.1F, option.palette)
                                        : colourOfWidth(cell.number.value_or(32) - 1e-9,
                                                        option.palette.color(QPalette::Base)));
  painter.drawRoundedRect(area, 4, 4);
  const QPointF arrow(area.right() - 8, area.center().y());
  painter.setBrush(colourOf(Ink::Faint, option.palette));
  painter.drawPolygon(
      QPolygonF({arrow + QPointF(-3, -1.5), arrow + QPointF(3, -1.5), arrow + QPointF(0, 2)}));
  // An asterisk marks a layer that gets other than was asked for, or a safeguard; the tooltip says why.
  const Layer* layer =
      row.isGroup() || document_.slide().isHeld() ? nullptr : &document_.model().layers[row.layer];
  const bool differs =
      layer && (document_.plan().safeguardOf(*layer) ||
                shownScheme(document_, row.layer).format != document_.plan().schemeOf(*layer).format);
  painter.setPen(option.palette.color(QPalette::Text));
  painter.drawText(area.adjusted(5, 0, -10, 0), Qt::AlignVCenter, differs ? cell.text + "*" : cell.text);
}

}  // namespace quantscope
