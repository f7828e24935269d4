#include "ui/plots/plot.h"

#include <qcustomplot.h>

#include <QVector>
#include <cmath>
#include <limits>

#include "ui/plots/point_labels.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr double kReachPixels = 14;
constexpr double kLogFloor = 0.5;  // under the least count, so that a bin of one still shows

template <class Base>
class UnitTicker : public Base {
 public:
  explicit UnitTicker(Axis axis) : axis_(std::move(axis)) {}

 protected:
  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override {
    return shown(axis_.tickLabel(tick));
  }
  QVector<double> createTickVector(double step, const QCPRange& range) override {
    const QVector<double> all = Base::createTickVector(step, range);
    const std::vector<double> ticks = axis_.withoutRepeats({all.begin(), all.end()});
    return {ticks.begin(), ticks.end()};
  }

  double getTickStep(const QCPRange& range) override {
    const double step = Base::getTickStep(range);
    return axis_.unit == Axis::Unit::Number ? step : std::max(std::floor(step), 1.0);
  }

 private:
  Axis axis_;
};

// Paints over the whole canvas.
class Overlay : public QCPLayerable {
 public:
  Overlay(QCustomPlot* canvas, std::function<void(QPainter&)> paint)
      : QCPLayerable(canvas, "axes"), paint_(std::move(paint)) {}

 protected:
  void applyDefaultAntialiasingHint(QCPPainter* /*painter*/) const override {}
  void draw(QCPPainter* painter) override { paint_(*painter); }

 private:
  std::function<void(QPainter&)> paint_;
};

// Where several bars share a column of pixels, it draws them as one.
class DenseBars : public QCPBars {
 public:
  using QCPBars::QCPBars;

 protected:
  void draw(QCPPainter* painter) override {
    QCPBarsDataContainer::const_iterator bar{};
    QCPBarsDataContainer::const_iterator end{};
    getVisibleDataBounds(bar, end);
    if (end - bar <= clipRect().width()) {
      QCPBars::draw(painter);
      return;
    }
    applyDefaultAntialiasingHint(painter);
    const auto columnOf = [this](const QCPBarsData& each) {
      return qFloor(keyAxis()->coordToPixel(each.key));
    };
    while (bar != end) {
      const int column = columnOf(*bar);
      QCPRange lengths(0, 0);
      for (; bar != end && columnOf(*bar) == column; ++bar) lengths.expand(bar->value);
      const QPointF from(column, valueAxis()->coordToPixel(baseValue() + lengths.lower));
      const QPointF to(column + 1, valueAxis()->coordToPixel(baseValue() + lengths.upper));
      painter->fillRect(QRectF(from, to).normalized(), brush());
    }
  }
};

QCPScatterStyle scatterStyle(Look look, const QColor& colour, const QColor& paper) {
  if (look == Look::Diamond)
    return {QCPScatterStyle::ssDiamond, QPen(colour, 2), withAlpha(colour, 0.35), 12};
  if (look == Look::Squares) return {QCPScatterStyle::ssSquare, colour, colour, 7};
  return {QCPScatterStyle::ssCircle, QPen(colour, 1.2), look == Look::HollowDots ? paper : colour, 7};
}

void dressAxis(QCPAxis& axis, const Axis& meaning, bool logarithmic, const QWidget& host) {
  const QPalette& palette = host.palette();
  const QColor faint = colourOf(Ink::Faint, palette);
  const QFont font = scaledFont(host.font(), 0.88);
  axis.setLabel(shown(meaning.title));
  axis.setRangeReversed(meaning.reversed);
  axis.setTicks(meaning.unit != Axis::Unit::Named);
  axis.setLabelFont(font);
  axis.setTickLabelFont(font);
  axis.setLabelColor(faint);
  axis.setTickLabelColor(faint);
  axis.setLabelPadding(2);
  axis.setTickLabelPadding(3);
  axis.setBasePen(palette.color(QPalette::Mid));
  axis.setTickPen(palette.color(QPalette::Mid));
  axis.setTickLength(0, 3);
  axis.setSubTicks(false);
  axis.grid()->setPen(QPen(palette.color(QPalette::Midlight), 0));
  axis.grid()->setZeroLinePen(Qt::NoPen);
  axis.setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  axis.setTicker(QSharedPointer<UnitTicker<QCPAxisTicker>>::create(meaning));
  if (logarithmic) axis.setTicker(QSharedPointer<UnitTicker<QCPAxisTickerLog>>::create(meaning));
  axis.ticker()->setTickCount(meaning.unit == Axis::Unit::Index ? 8 : 4);
}

// The range with a share of its length added at each end.
QCPRange padded(QCPRange range, double below, double above, bool logarithmic) {
  if (logarithmic) {
    const double ratio = std::max(range.upper / range.lower, 2.0);
    return {range.lower / std::pow(ratio, below), range.upper * std::pow(ratio, above)};
  }
  const double length = range.size() > 0 ? range.size() : std::max(std::abs(range.upper), 1.0);
  return {range.lower - below * length, range.upper + above * length};
}

}  // namespace

Plot::Plot(std::function<void(size_t)> onClick)
    : canvas_(new QCustomPlot(this)), onClick_(std::move(onClick)) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(canvas_);
  canvas_->setMinimumSize(120, 90);
  canvas_->setLocale(QLocale::c());
  canvas_->setFocusPolicy(Qt::ClickFocus);
  canvas_->setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
  canvas_->setPlottingHint(QCP::phCacheLabels, false);  // cached labels blur on dense screens
  canvas_->setAutoAddPlottableToLegend(false);
  canvas_->axisRect()->insetLayout()->setAutoMargins(QCP::msNone);
  canvas_->legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
  canvas_->legend->setBrush(Qt::NoBrush);
  canvas_->legend->setBorderPen(Qt::NoPen);
  canvas_->legend->setIconSize(15, 14);
  canvas_->legend->setColumnSpacing(12);
  canvas_->legend->setMargins({});
  new Overlay(canvas_, [this](QPainter& painter) {
    painter.setFont(scaledFont(font(), 0.88));
    painter.setPen(colourOf(Ink::Faint, palette()));
    drawPointLabels(painter, chart_, canvas_->axisRect()->rect(), std::bind_front(&Plot::placeOf, this));
  });
  addActions();
  followMouse();
}

void Plot::addActions() {
  const auto add = [this](const QString& text, const QKeySequence& key, const std::function<void()>& act) {
    QAction* action = canvas_->addAction(text, key);
    action->setShortcutContext(Qt::WidgetShortcut);
    connect(action, &QAction::triggered, this, act);
    return action;
  };
  const auto unzoom = [this] {
    zoomed_ = false;
    redraw();
  };
  add("Copy as Image", QKeySequence::Copy,
      [this] { QGuiApplication::clipboard()->setImage(canvas_->toPixmap(0, 0, 2).toImage()); });
  add("Show All", Qt::Key_Home, unzoom);
  logScale_ = add("Log Scale", Qt::Key_L, unzoom);
  logScale_->setCheckable(true);
  logScale_->setIconText("Log");
  logScale_->setToolTip("Logarithmic scale. The wheel zooms, a drag pans, and a double click shows all.");
  canvas_->setContextMenuPolicy(Qt::ActionsContextMenu);
  connect(canvas_, &QCustomPlot::mouseDoubleClick, this, unzoom);
}

void Plot::followMouse() {
  connect(canvas_, &QCustomPlot::mouseWheel, this, [this] { zoomed_ = true; });
  connect(canvas_, &QCustomPlot::mousePress, this, [this](QMouseEvent* event) { pressedAt_ = event->pos(); });
  connect(canvas_, &QCustomPlot::mouseMove, this, [this](QMouseEvent* event) {
    const auto point = event->buttons() == Qt::NoButton ? pointNear(event->position()) : std::nullopt;
    canvas_->setCursor(point && onClick_ ? Qt::PointingHandCursor : Qt::ArrowCursor);
    const QString text = point && chart_.describe
                             ? shownLines(chart_.describe(chart_.series[point->series].items[point->index]))
                             : QString();
    QToolTip::showText(event->globalPosition().toPoint(), asTooltip(text), canvas_);
  });
  connect(canvas_, &QCustomPlot::mouseRelease, this, [this](QMouseEvent* event) {
    if (event->button() != Qt::LeftButton) return;
    if ((event->pos() - pressedAt_).manhattanLength() >= QApplication::startDragDistance()) {
      zoomed_ = true;
    } else if (const auto point = pointNear(event->position()); point && onClick_) {
      onClick_(chart_.series[point->series].items[point->index]);
    }
  });
}

QWidget* Plot::canvas() const {
  return canvas_;
}

void Plot::setChart(Chart chart, const QString& subject, bool stale) {
  zoomed_ = std::exchange(subject_, subject) == subject && zoomed_;
  chart_ = std::move(chart);
  stale_ = stale;
  logScale_->setEnabled(chart_.x.suitsLog || chart_.y.suitsLog);
  redraw();
}

void Plot::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) redraw();
}

bool Plot::isLog(const Axis& axis) const {
  return logScale_->isChecked() && axis.suitsLog;
}

void Plot::redraw() {
  canvas_->clearPlottables();
  canvas_->clearItems();
  canvas_->setBackground(palette().base());
  dressAxes();
  for (const Series& series : chart_.series) addSeries(series);
  if (!zoomed_) showAll();
  addAnnotations();
  leaveRoom();
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

void Plot::dressAxes() {
  dressAxis(*canvas_->xAxis, chart_.x, isLog(chart_.x), *this);
  dressAxis(*canvas_->yAxis, chart_.y, isLog(chart_.y), *this);
  for (QCPAxis* axis : {canvas_->xAxis, canvas_->yAxis}) axis->setVisible(!chart_.series.empty());
  const Qt::Orientations free =
      chart_.isScatter() ? Qt::Horizontal | Qt::Vertical : Qt::Orientations(Qt::Horizontal);
  canvas_->axisRect()->setRangeDrag(free);
  canvas_->axisRect()->setRangeZoom(free);
  canvas_->legend->setFont(scaledFont(font(), 0.88));
  canvas_->legend->setTextColor(palette().color(QPalette::Text));
}

// The legend stands above the data, where it cannot be taken for a point.
void Plot::leaveRoom() {
  const int line = QFontMetrics(canvas_->legend->font()).height();
  canvas_->legend->setVisible(canvas_->legend->itemCount() > 0);
  const int above = canvas_->legend->visible() ? line + 4 : 0;
  const int below = chart_.x.unit == Axis::Unit::Named ? kNameRows * line + 6 : 2;
  canvas_->axisRect()->setMinimumMargins({4, std::max(above + 4, 8), 10, below});
  canvas_->axisRect()->insetLayout()->setMargins({0, -above, 0, 0});
}

void Plot::addSeries(const Series& series) {
  if (series.x.empty()) return;
  const double strength = (stale_ ? 0.45 : 1) * (series.look == Look::FaintBars ? 0.35 : 1);
  const QColor colour = withAlpha(colourOf(series.ink, palette()), strength);
  const QVector<double> xs(series.x.begin(), series.x.end());
  QVector<double> ys(series.y.begin(), series.y.end());
  const bool logY = isLog(chart_.y);
  if (logY) std::ranges::for_each(ys, [](double& y) { y = std::max(y, kLogFloor); });
  QCPAbstractPlottable* plottable = nullptr;
  if (series.isBars()) {
    auto* bars = new DenseBars(canvas_->xAxis, canvas_->yAxis);
    const double base = logY ? kLogFloor : chart_.barBase;
    for (double& y : ys) y -= base;  // a bar's value is its length
    bars->setData(xs, ys);
    // An area behind the bars shows between them.
    bars->setWidth(series.barWidth * (chart_.series.front().look == Look::Area ? 0.45 : 1));
    bars->setBaseValue(base);
    bars->setPen(QPen(colour, 0));  // keeps a bar visible that is narrower than a pixel
    bars->setBrush(colour);
    bars->setAntialiased(false);
    bars->setAntialiasedFill(false);
    plottable = bars;
  } else {
    QCPGraph* graph = canvas_->addGraph();
    graph->setData(xs, ys);
    graph->setPen(QPen(colour, 1));
    graph->setLineStyle(series.isMarks()            ? QCPGraph::lsNone
                        : series.look == Look::Line ? QCPGraph::lsLine
                                                    : QCPGraph::lsStepCenter);
    if (series.isMarks())
      graph->setScatterStyle(scatterStyle(series.look, colour, palette().color(QPalette::Base)));
    if (series.look == Look::Area) graph->setBrush(withAlpha(colour, 0.22 * strength));
    plottable = graph;
  }
  plottable->setName(shown(series.name));
  if (!series.name.empty()) plottable->addToLegend();
}

void Plot::addAnnotations() {
  const QColor faint = colourOf(Ink::Faint, palette());
  const auto write = [&](const std::string& text, Qt::Alignment alignment) {
    auto* item = new QCPItemText(canvas_);
    item->setText(shownLines(text));
    item->setColor(faint);
    item->setFont(scaledFont(font(), 0.88));
    item->setPositionAlignment(alignment);
    item->setPadding({6, 3, 6, 3});
    return item;
  };
  for (const double mark : chart_.marks) {
    auto* line = new QCPItemStraightLine(canvas_);
    line->point1->setCoords(mark, 1);
    line->point2->setCoords(mark, 2);
    line->setPen(QPen(colourOf(Ink::Error, palette()), 1, Qt::DashLine));
  }
  if (!chart_.marks.empty()) {
    QCPItemText* name = write(chart_.marksName, Qt::AlignLeft | Qt::AlignTop);
    name->setColor(colourOf(Ink::Error, palette()));
    name->position->setTypeY(QCPItemPosition::ptAxisRectRatio);
    name->position->setCoords(chart_.marks.front(), 0);
  }
  if (chart_.series.empty()) {
    QCPItemText* message = write(chart_.message, Qt::AlignCenter);
    message->setFont(font());
    message->setClipToAxisRect(false);
    message->position->setType(QCPItemPosition::ptViewportRatio);
    message->position->setCoords(0.5, 0.5);
  }
}

void Plot::showAll() {
  std::optional<QCPRange> across;
  std::optional<QCPRange> up;
  const auto include = [](std::optional<QCPRange>& range, double value) {
    if (std::isfinite(value)) range = range.value_or(QCPRange(value, value)).expanded({value, value});
  };
  const bool logY = isLog(chart_.y);
  const bool grounded = !chart_.isScatter();
  for (const Series& series : chart_.series) {
    const double half = series.isBars() ? series.barWidth / 2 : 0;
    for (const double x : series.x) {
      include(across, x - half);
      include(across, x + half);
    }
    for (const double y : series.y) include(up, logY ? std::max(y, kLogFloor) : y);
  }
  if (!across || !up) return;
  for (const double mark : chart_.marks) include(across, mark);
  if (grounded) include(up, logY ? kLogFloor : chart_.barBase);
  const bool hangsDown = !chart_.y.reversed && up->lower < chart_.barBase;
  const double foot = !grounded ? 0.16 : hangsDown ? 0.05 : 0;
  canvas_->xAxis->setRange(padded(*across, 0.03, chart_.isScatter() ? 0.1 : 0.03, isLog(chart_.x)));
  canvas_->yAxis->setRange(chart_.y.reversed ? padded(*up, 0.1, foot, logY) : padded(*up, foot, 0.1, logY));
}

QPointF Plot::placeOf(double x, double y) const {
  return {canvas_->xAxis->coordToPixel(x), canvas_->yAxis->coordToPixel(y)};
}

QPoint Plot::positionOf(ChartPoint point) const {
  const Series& series = chart_.series.at(point.series);
  return placeOf(series.x.at(point.index), series.y.at(point.index)).toPoint();
}

std::optional<ChartPoint> Plot::pointNear(QPointF position) const {
  if (!canvas_->axisRect()->rect().contains(position.toPoint())) return std::nullopt;
  std::optional<ChartPoint> nearest;
  double least = std::numeric_limits<double>::infinity();
  for (size_t which = 0; which < chart_.series.size(); ++which) {
    const Series& series = chart_.series[which];
    if (series.look == Look::Line) continue;
    for (size_t index = 0; index < series.x.size(); ++index) {
      const QPointF place = placeOf(series.x[index], series.y[index]);
      const double distance =
          std::hypot(place.x() - position.x(), series.isMarks() ? place.y() - position.y() : 0);
      const double halfBar =
          series.isBars() ? canvas_->xAxis->coordToPixel(series.x[index] + series.barWidth / 2) - place.x()
                          : 0;
      if (distance >= least || distance > std::max(kReachPixels, halfBar)) continue;
      least = distance;
      nearest = {which, index};
    }
  }
  return nearest;
}

void addBesidePlot(QWidget* pane, Plot* plot, const std::vector<QWidget*>& controls) {
  auto* side = new QWidget;
  side->setFixedWidth(24 * pane->fontMetrics().horizontalAdvance('0'));
  auto* column = new QVBoxLayout(side);
  column->setContentsMargins(4, 8, 8, 0);
  for (QWidget* control : controls) column->addWidget(control);
  column->addStretch();
  auto* row = new QHBoxLayout(pane);
  row->setContentsMargins({});
  row->addWidget(plot, 1);
  row->addWidget(side);
  pane->setBackgroundRole(QPalette::Base);
  pane->setAutoFillBackground(true);
}

}  // namespace quantscope
