#include "ui/plots/map_picture.h"

#include <fmt/format.h>

#include <QFontMetricsF>
#include <QPainter>
#include <QPalette>
#include <QRegularExpression>
#include <cmath>
#include <ranges>

#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

using SpotKind = MapPicture::Spot::Kind;

// In lines of text.
constexpr double kNameColumn = 10;
constexpr double kShareColumn = 7.4;
constexpr double kNarrowestCell = 1.1;
constexpr double kWidestCell = 4.5;
constexpr double kLoneWidth = 17;
constexpr double kLoneHeight = 2.3;

constexpr QColor kActivationInk(0xd6, 0x2f, 0x9b);

void writeIn(QPainter& painter, const QRectF& area, const QString& text, const QColor& ink,
             Qt::Alignment alignment = Qt::AlignLeft) {
  painter.setPen(ink);
  painter.drawText(area, static_cast<int>(alignment | Qt::AlignVCenter) | Qt::TextDontClip,
                   QFontMetricsF(painter.font()).elidedText(text, Qt::ElideLeft, area.width()));
}

QRectF squareAround(QPointF centre, double side) {
  return {centre - QPointF(side, side) / 2, QSizeF(side, side)};
}

// `bytes` and `loss` are shares of the largest mark's.
void drawLayerMark(QPainter& painter, QPointF centre, double side, const LayerCost& cost, double bytes,
                   double loss, const MapInks& inks) {
  constexpr double kLeastSide = 0.2;  // so that its colour shows
  const double excess = std::max({1.0, bytes, loss > 0 ? loss : 0});
  const QRectF square = squareAround(centre, side * std::max(std::sqrt(bytes / excess), kLeastSide));
  const QRectF disc = squareAround(centre, loss > 0 ? 0.86 * side * std::sqrt(loss / excess) : 0);
  const QColor colour = colourOfWidth(infoOf(cost.format).bits, inks.paper);
  painter.setPen(Qt::NoPen);
  if (bytes > 0) painter.fillRect(square, colour);
  if (disc.isEmpty()) return;
  painter.setBrush(withAlpha(inks.text, 0.85));
  painter.drawEllipse(disc);
  painter.setBrush(kActivationInk);
  painter.drawPie(disc, 90 * 16, qRound(360 * 16 * cost.activationLoss / cost.loss()));
  if (bytes > 0 && square.width() < 0.75 * disc.width())
    painter.fillRect(square, colour);  // or it would be hidden
}

std::string shareOf(double part, double all) {
  if (!(all > 0)) return "–";
  return part > 0 && part < 0.005 * all ? "<1%" : fmt::format("{:.0f}%", 100 * part / all);
}

}  // namespace

MapInks MapInks::of(const QPalette& palette) {
  return {palette.color(QPalette::Base), palette.color(QPalette::Text),
          palette.color(QPalette::PlaceholderText), palette.color(QPalette::Highlight)};
}

MapPicture::MapPicture(const Model& model, const LayerGrid& grid, QSizeF room, double line)
    : line_(line), size_(room.width(), 0) {
  const double loneColumns = std::max(1.0, std::floor(room.width() / (kLoneWidth * line)));
  double spare = room.height() - std::ceil(grid.others.size() / loneColumns) * kLoneHeight * line;
  double rows = 0;
  double columns = 1;
  for (const LayerGrid::Stack& stack : grid.stacks) {
    spare -= 1.7 * line;
    rows += static_cast<double>(stack.kinds.size());
    columns = std::max(columns, static_cast<double>(stack.blocks.size()));
  }
  const double width = std::clamp((room.width() - (kNameColumn + kShareColumn) * line) / columns,
                                  kNarrowestCell * line, kWidestCell * line);
  // A map that must scroll anyway may as well be legible.
  const double fitting = spare / std::max(rows, 1.0);
  const double rowHeight =
      std::min({fitting < kNarrowestCell * line ? 1.7 * line : fitting, 1.3 * width, 3 * line});
  side_ = 0.94 * (grid.stacks.empty() ? kLoneHeight * line : std::min(width, rowHeight));
  for (const LayerGrid::Stack& stack : grid.stacks) addStack(stack, width, rowHeight);
  addLoneLayers(model, grid.others, room.width());
}

void MapPicture::addStack(const LayerGrid::Stack& stack, double width, double rowHeight) {
  const double left = kNameColumn * line_;
  const double top = size_.height() + 1.3 * line_;
  const double right = left + width * static_cast<double>(stack.blocks.size()) + kShareColumn * line_;
  const size_t whole = spots_.size();
  spots_.push_back({SpotKind::Stack,
                    {0, size_.height(), right, 1.3 * line_},
                    shown(stack.title).remove(QRegularExpression("\\.$"))});
  for (size_t kind = 0; kind < stack.kinds.size(); ++kind)
    spots_.push_back(
        {SpotKind::Row, {0, top + rowHeight * kind, right, rowHeight}, shown(stack.kinds[kind])});
  const size_t firstColumn = spots_.size();
  for (size_t block = 0; block < stack.blocks.size(); ++block)
    spots_.push_back({SpotKind::Column,
                      {left + width * block, size_.height(), width, 1.3 * line_},
                      shown(stack.blocks[block])});
  for (const auto& [place, layer] : stack.cells) {
    const auto [kind, block] = place;
    for (const size_t holder : {whole, whole + 1 + kind, firstColumn + block})
      spots_[holder].layers.push_back(layer);
    spots_.push_back(
        {SpotKind::Cell, {left + width * block, top + rowHeight * kind, width, rowHeight}, {}, {layer}});
  }
  size_ = {std::max(size_.width(), right),
           top + rowHeight * static_cast<double>(stack.kinds.size()) + 0.4 * line_};
}

void MapPicture::addLoneLayers(const Model& model, std::span<const size_t> layers, double width) {
  const auto columns = static_cast<size_t>(std::max(1.0, width / (kLoneWidth * line_)));
  const QSizeF each(width / static_cast<double>(columns), kLoneHeight * line_);
  const double top = size_.height();
  for (size_t i = 0; i < layers.size(); ++i) {
    const size_t row = i / columns;
    spots_.push_back({SpotKind::Lone,
                      {QPointF(each.width() * (i % columns), top + each.height() * row), each},
                      shown(model.layers[layers[i]].title).remove(QRegularExpression("\\.weight$")),
                      {layers[i]}});
    size_.setHeight(spots_.back().area.bottom());
  }
}

// Cells lie over their rows, and columns over their stack's heading.
const MapPicture::Spot* MapPicture::spotAt(QPointF place) const {
  for (const Spot& spot : spots_ | std::views::reverse) {
    if (spot.area.contains(place)) return &spot;
  }
  return nullptr;
}

void MapPicture::draw(QPainter& painter, const LayerCosts& costs, const MapInks& inks, const QRectF& visible,
                      std::span<const size_t> selection) const {
  const LayerCost all = sumOf(costs);
  // An embedding would dwarf the blocks, so they set the scale. A lone layer has its figures in words.
  const SpotKind leading =
      !spots_.empty() && spots_.front().kind == SpotKind::Stack ? SpotKind::Cell : SpotKind::Lone;
  double mostBytes = 1;
  double mostLoss = 0;
  for (const Spot& spot : spots_) {
    if (spot.kind == leading) mostBytes = std::max(mostBytes, costs[spot.layers.front()].bytes);
    if (spot.kind == leading) mostLoss = std::max(mostLoss, costs[spot.layers.front()].loss());
  }
  // But a layer whose shares are equal must not look harmful for want of worse ones: its disc is half as
  // wide.
  mostLoss = std::max(mostLoss, 3 * all.loss() * mostBytes / std::max(all.bytes, 1.0));

  painter.setRenderHint(QPainter::Antialiasing);
  for (const Spot& spot : spots_) {
    if (!spot.area.intersects(visible)) continue;
    const QRectF& area = spot.area;
    const LayerCost sum = sumOf(costs, spot.layers);
    const QRectF name(0.4 * line_, area.top(), (kNameColumn - 0.7) * line_, area.height());
    const auto writeShares = [&](const std::string& bytes, const std::string& error, const QColor& ink) {
      const QRectF last(area.right() - 3.6 * line_, area.top(), 3.2 * line_, area.height());
      writeIn(painter, last.translated(-3.4 * line_, 0), shown(bytes), ink, Qt::AlignRight);
      writeIn(painter, last, shown(error), ink, Qt::AlignRight);
    };
    if (spot.kind == SpotKind::Stack) {
      painter.fillRect(area, withAlpha(inks.faint, 0.12));
      writeIn(painter, name, spot.label, inks.text);
      writeShares("bytes", "error", inks.faint);
    } else if (spot.kind == SpotKind::Row) {
      writeIn(painter, name, spot.label, inks.text);
      writeShares(shareOf(sum.bytes, all.bytes), shareOf(sum.loss(), all.loss()), inks.text);
    } else if (spot.kind == SpotKind::Column) {
      writeIn(painter, area.adjusted(-line_, 0, line_, 0), spot.label, inks.faint, Qt::AlignHCenter);
    } else {
      if (std::ranges::binary_search(selection, spot.layers.front())) painter.fillRect(area, inks.selection);
      const bool isLone = spot.kind == SpotKind::Lone;
      const QPointF centre = isLone ? QPointF(area.left() + 1.5 * line_, area.center().y()) : area.center();
      const double side = isLone ? 0.94 * area.height() : side_;
      const double scale = std::pow(side_ / side, 2);
      drawLayerMark(painter, centre, side, costs[spot.layers.front()], scale * sum.bytes / mostBytes,
                    scale * sum.loss() / mostLoss, inks);
      if (!isLone) continue;
      const QRectF first(area.left() + 3 * line_, area.center().y() - line_, area.width() - 3.2 * line_,
                         line_);
      writeIn(painter, first, spot.label, inks.text);
      writeIn(painter, first.translated(0, line_), shown(describeShares(sum, all)), inks.faint);
    }
  }
}

std::string describeShares(const LayerCost& part, const LayerCost& all) {
  const std::string bytes = shareOf(part.bytes, all.bytes) + " of bytes";
  return all.loss() > 0 ? fmt::format("{}, {} of error", bytes, shareOf(part.loss(), all.loss())) : bytes;
}

void drawWidthLegend(QPainter& painter, const QRectF& area, const MapInks& inks) {
  constexpr std::array kBits{1, 2, 3, 4, 5, 6, 7, 8, 16, 32};
  QRectF chip(area.topLeft(), QSizeF(area.width() / (kBits.size() + 1.5), area.height()));
  for (const int bits : kBits) {
    painter.fillRect(chip, colourOfWidth(bits, inks.paper));
    writeIn(painter, chip.adjusted(-chip.width(), 0, chip.width(), 0), QString::number(bits), inks.text,
            Qt::AlignHCenter);
    chip.translate(chip.width(), 0);
  }
  writeIn(painter, QRectF(chip.topLeft(), area.bottomRight() + QPointF(chip.width(), 0)), " bits",
          inks.faint);
}

void drawMapLegend(QPainter& painter, const QRectF& area, const MapInks& inks) {
  const QFontMetricsF metrics(painter.font());
  const double line = metrics.height();
  painter.setRenderHint(QPainter::Antialiasing);
  QRectF rest = area;
  const auto add = [&](const LayerCost& cost, const QString& text) {
    drawLayerMark(painter, {rest.left() + line / 2, rest.center().y()}, 0.9 * line, cost, cost.bytes,
                  cost.loss(), inks);
    rest.setLeft(rest.left() + 1.2 * line);
    painter.setPen(inks.faint);
    painter.drawText(rest, Qt::AlignVCenter, text);
    rest.setLeft(rest.left() + metrics.horizontalAdvance(text) + line);
  };
  add({Format::Int8, 1}, "bytes");
  add({Format::Int8, 0, 1}, "error of weights");
  add({Format::Int8, 0, 0, 1}, "error of activations");
  painter.drawText(rest, Qt::AlignVCenter, "A large bare square is waste, and a large disc is harm.");
}

}  // namespace quantscope
