#include "ui/views/heat_map.h"

#include <QHelpEvent>
#include <QPainter>
#include <QToolTip>
#include <numeric>

#include "core/base/units.h"
#include "ui/document/focus.h"
#include "ui/document/outliers.h"
#include "ui/plots/pictures.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr int kReachPixels = 6;  // a lone channel may be thinner than a pixel
constexpr int kPixelsACell = 3;

}  // namespace

HeatMap::HeatMap(Document& document, OnClick onClick) : document_(document), onClick_(std::move(onClick)) {
  setObjectName("heatMap");
  setCursor(Qt::PointingHandCursor);
}

void HeatMap::showMap(OutlierMap::Of of, bool worstFirst) {
  of_ = of;
  const OutlierMap* map = document_.outliers().map(of);
  order_.resize(map ? map->rows.size() : 0);
  std::iota(order_.begin(), order_.end(), 0);
  if (map && worstFirst) {
    std::vector<double> spreads(order_.size());
    std::ranges::transform(map->rows, spreads.begin(), &OutlierMap::Row::spread);
    std::ranges::stable_sort(order_, std::greater(), [&](size_t row) { return spreads[row]; });
  }
  setMinimumHeight(static_cast<int>(order_.size()) * rowHeight());
  update();
}

const OutlierMap::Row* HeatMap::rowAt(int place) const {
  const OutlierMap* map = document_.outliers().map(of_);
  return map && place >= 0 && place < std::ssize(order_) && order_[place] < map->rows.size()
             ? &map->rows[order_[place]]
             : nullptr;
}

int HeatMap::rowHeight() const {
  return fontMetrics().height() + 3;
}

QRect HeatMap::stripAt(int place) const {
  const int left = width() * 9 / 25;
  return {left, place * rowHeight() + 1, width() - left - 8 * fontMetrics().horizontalAdvance('0'),
          rowHeight() - 2};
}

// Beside the strip, the widest of all.
size_t HeatMap::channelAt(const OutlierMap::Row& row, int x) const {
  const QRect strip = stripAt(0);
  if (x < strip.left() || x > strip.right()) return row.widest();
  const auto channels = std::ssize(row.reaches);
  const auto under = [&](int pixel) {
    return std::clamp<int64_t>((pixel - strip.left()) * channels / strip.width(), 0, channels - 1);
  };
  return strip.width() >= channels * kReachPixels
             ? under(x)
             : row.widest(under(x - kReachPixels), under(x + kReachPixels) + 1);
}

std::optional<QPoint> HeatMap::positionOf(size_t layer, size_t channel) const {
  for (int place = 0; const OutlierMap::Row* row = rowAt(place); ++place) {
    if (row->layer != layer) continue;
    const QRect strip = stripAt(place);
    return QPoint(strip.left() + qRound((channel + 0.5) * strip.width() / row->reaches.size()),
                  strip.center().y());
  }
  return {};
}

bool HeatMap::event(QEvent* event) {
  const auto* help = event->type() == QEvent::ToolTip ? static_cast<QHelpEvent*>(event) : nullptr;
  const OutlierMap::Row* row = help ? rowAt(help->y() / rowHeight()) : nullptr;
  if (!row) return QWidget::event(event);
  const size_t channel = channelAt(*row, help->x());
  QToolTip::showText(
      help->globalPos(),
      asTooltip(
          shown(document_.model().layers[row->layer].title) + QString("\nChannel %1 reaches ").arg(channel) +
          shown(formatNumber(row->reaches[channel]) + "; the median channel " + formatNumber(row->median))),
      this);
  return true;
}

void HeatMap::mousePressEvent(QMouseEvent* event) {
  if (const OutlierMap::Row* row = rowAt(event->pos().y() / rowHeight()))
    onClick_(row->layer, channelAt(*row, event->pos().x()));
}

void HeatMap::paintEvent(QPaintEvent* event) {
  QPainter painter(this);
  for (int place = event->rect().top() / rowHeight(); place * rowHeight() <= event->rect().bottom();
       ++place) {
    const OutlierMap::Row* row = rowAt(place);
    if (!row) break;
    const QRect strip = stripAt(place);
    const QRect name(8, strip.top(), strip.left() - 16, strip.height());
    if (std::ranges::binary_search(document_.focus().selection(), row->layer))
      painter.fillRect(0, strip.top() - 1, width(), rowHeight(),
                       withAlpha(palette().color(QPalette::Highlight), 0.7));
    painter.fillRect(strip, palette().base());
    painter.drawImage(strip, heatStrip(*row, strip.width() / kPixelsACell, colourOf(Ink::Error, palette())));
    painter.drawText(name, Qt::AlignVCenter,
                     fontMetrics().elidedText(shown(document_.model().layers[row->layer].title),
                                              Qt::ElideLeft, name.width()));
    painter.drawText(QRect(0, strip.top(), width() - 6, strip.height()), Qt::AlignVCenter | Qt::AlignRight,
                     QString::number(row->spread(), 'f', row->spread() < 10 ? 1 : 0) + "×");
  }
  const auto& chosen = document_.outliers().channel();
  if (const auto spot =
          chosen && chosen->of == of_ ? positionOf(chosen->layer, chosen->channel) : std::nullopt)
    painter.drawRect(spot->x() - 4, spot->y() - rowHeight() / 2 + 1, 8, rowHeight() - 2);
}

}  // namespace quantscope
