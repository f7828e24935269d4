#include "ui/plots/plot.h"

#include <qcustomplot.h>

#include <cmath>
#include <limits>

#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr double kReachPixels = 14;
constexpr double kLogFloor = 0.5;  // under the least count, so that a bin of one still shows

bool isScattered(const Series& series) {
  return series.look >= Look::Dots;
}

bool isBars(const Series& series) {
  return series.look == Look::Bars || series.look == Look::FaintBars;
}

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

void dressAxis(QCPAxis& axis, const QString& label, bool logarithmic, const QWidget& host) {
  const QPalette& palette = host.palette();
  const QColor faint = colourOf(Ink::Faint, palette);
  const QFont font = scaledFont(host.font(), 0.88);
  axis.setLabel(label);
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
  axis.setNumberFormat("g");
  axis.setNumberPrecision(9);  // so that counts of millions are not written with an exponent
  axis.grid()->setPen(QPen(palette.color(QPalette::Midlight), 0));
  axis.grid()->setZeroLinePen(Qt::NoPen);
  axis.setScaleType(logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
  axis.setTicker(QSharedPointer<QCPAxisTicker>(logarithmic ? new QCPAxisTickerLog : new QCPAxisTicker));
  axis.ticker()->setTickCount(4);
}

// Whether a label under this point would run into the next one's.
bool hasPointJustBelow(const Series& series, size_t index, const QCustomPlot& canvas) {
  constexpr double kNear = 0.15;  // of an axis
  for (size_t other = 0; other < series.x.size(); ++other) {
    const double drop = (series.y[index] - series.y[other]) / canvas.yAxis->range().size();
    const double apart = std::abs(series.x[index] - series.x[other]) / canvas.xAxis->range().size();
    if (apart < kNear && drop < kNear && (drop > 0 || (drop == 0 && other > index))) return true;
  }
  return false;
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

Plot::Plot() : canvas_(new QCustomPlot(this)) {
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(canvas_);
  canvas_->setMinimumSize(120, 90);
  canvas_->setLocale(QLocale::c());
  canvas_->setFocusPolicy(Qt::ClickFocus);
  canvas_->setInteractions(QCP::iRangeDrag | QCP::iRangeZoom);
  canvas_->setPlottingHint(QCP::phCacheLabels, false);  // cached labels blur on dense screens
  canvas_->setAutoAddPlottableToLegend(false);
  canvas_->axisRect()->setMinimumMargins({4, 8, 10, 2});
  canvas_->axisRect()->insetLayout()->setMargins({2, 0, 0, 2});
  canvas_->legend->setBorderPen(Qt::NoPen);
  canvas_->legend->setIconSize(15, 14);
  canvas_->legend->setRowSpacing(-3);
  canvas_->legend->setMargins({4, 1, 4, 1});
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
    canvas_->setCursor(point && chart_.click ? Qt::PointingHandCursor : Qt::ArrowCursor);
    const QString text = point && chart_.describe ? chart_.describe(*point) : QString();
    QToolTip::showText(event->globalPosition().toPoint(), asTooltip(text), canvas_);
  });
  connect(canvas_, &QCustomPlot::mouseRelease, this, [this](QMouseEvent* event) {
    if (event->button() != Qt::LeftButton) return;
    if ((event->pos() - pressedAt_).manhattanLength() >= QApplication::startDragDistance()) {
      zoomed_ = true;
    } else if (const auto point = pointNear(event->position()); point && chart_.click) {
      chart_.click(*point);
    }
  });
}

QWidget* Plot::canvas() const {
  return canvas_;
}

void Plot::setChart(Chart chart) {
  zoomed_ = zoomed_ && chart.subject == chart_.subject;
  chart_ = std::move(chart);
  std::ranges::for_each(chart_.series, [](Series& series) { series.labels.resize(series.x.size()); });
  logScale_->setEnabled(chart_.logAxis != Chart::LogAxis::None);
  redraw();
}

void Plot::changeEvent(QEvent* event) {
  if (event->type() == QEvent::PaletteChange) redraw();
}

bool Plot::isLog(Chart::LogAxis axis) const {
  return logScale_->isChecked() && chart_.logAxis == axis;
}

void Plot::redraw() {
  canvas_->clearPlottables();
  canvas_->clearItems();
  canvas_->setBackground(palette().base());
  dressAxes();
  for (const Series& series : chart_.series) addSeries(series);
  if (!zoomed_) showAll();
  addAnnotations();
  canvas_->legend->setVisible(canvas_->legend->itemCount() > 0);
  canvas_->replot(QCustomPlot::rpQueuedReplot);
}

void Plot::dressAxes() {
  dressAxis(*canvas_->xAxis, chart_.xLabel, isLog(Chart::LogAxis::X), *this);
  dressAxis(*canvas_->yAxis, chart_.yLabel, isLog(Chart::LogAxis::Y), *this);
  if (chart_.wholeX) {
    auto ticker = QSharedPointer<QCPAxisTickerFixed>::create();
    ticker->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
    ticker->setTickCount(8);
    canvas_->xAxis->setTicker(ticker);
  }
  canvas_->yAxis->setRangeReversed(chart_.reversedY);
  for (QCPAxis* axis : {canvas_->xAxis, canvas_->yAxis}) axis->setVisible(!chart_.series.empty());
  const bool scattered = std::ranges::any_of(chart_.series, isScattered);
  const Qt::Orientations free = scattered ? Qt::Horizontal | Qt::Vertical : Qt::Orientations(Qt::Horizontal);
  canvas_->axisRect()->setRangeDrag(free);
  canvas_->axisRect()->setRangeZoom(free);
  canvas_->axisRect()->insetLayout()->setInsetAlignment(
      0, Qt::AlignRight | (scattered ? Qt::AlignBottom : Qt::AlignTop));
  canvas_->legend->setFont(scaledFont(font(), 0.88));
  canvas_->legend->setTextColor(palette().color(QPalette::Text));
  canvas_->legend->setBrush(withAlpha(palette().color(QPalette::Base), 0.75));
}

void Plot::addSeries(const Series& series) {
  if (series.x.empty()) return;
  const double strength = (chart_.stale ? 0.45 : 1) * (series.look == Look::FaintBars ? 0.35 : 1);
  const QColor colour = withAlpha(colourOf(series.ink, palette()), strength);
  const QVector<double> xs(series.x.begin(), series.x.end());
  QVector<double> ys(series.y.begin(), series.y.end());
  const bool logY = isLog(Chart::LogAxis::Y);
  if (logY) std::ranges::for_each(ys, [](double& y) { y = std::max(y, kLogFloor); });
  QCPAbstractPlottable* plottable = nullptr;
  if (isBars(series)) {
    auto* bars = new DenseBars(canvas_->xAxis, canvas_->yAxis);
    const double base = logY ? kLogFloor : chart_.barBase;
    for (double& y : ys) y -= base;  // a bar's value is its length
    bars->setData(xs, ys);
    bars->setWidth(series.barWidth);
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
    graph->setLineStyle(isScattered(series) ? QCPGraph::lsNone : QCPGraph::lsStepCenter);
    if (isScattered(series))
      graph->setScatterStyle(scatterStyle(series.look, colour, palette().color(QPalette::Base)));
    if (series.look == Look::Area) graph->setBrush(withAlpha(colour, 0.22 * strength));
    plottable = graph;
  }
  plottable->setName(series.name);
  if (!series.name.isEmpty()) plottable->addToLegend();
}

void Plot::addAnnotations() {
  const QColor faint = colourOf(Ink::Faint, palette());
  const auto write = [&](const QString& text, Qt::Alignment alignment) {
    auto* item = new QCPItemText(canvas_);
    item->setText(text);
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
  for (const Series& series : chart_.series) {
    for (size_t index = 0; index < series.x.size(); ++index) {
      if (series.labels[index].isEmpty()) continue;
      const bool above = hasPointJustBelow(series, index, *canvas_);
      write(series.labels[index], Qt::AlignLeft | (above ? Qt::AlignBottom : Qt::AlignTop))
          ->position->setCoords(series.x[index], series.y[index]);
    }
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
  const bool logY = isLog(Chart::LogAxis::Y);
  bool grounded = false;
  for (const Series& series : chart_.series) {
    const double half = isBars(series) ? series.barWidth / 2 : 0;
    for (const double x : series.x) {
      include(across, x - half);
      include(across, x + half);
    }
    for (const double y : series.y) include(up, logY ? std::max(y, kLogFloor) : y);
    grounded = grounded || isBars(series) || series.look == Look::Area;
  }
  if (!across || !up) return;
  for (const double mark : chart_.marks) include(across, mark);
  if (grounded) include(up, logY ? kLogFloor : chart_.barBase);
  const bool scattered = std::ranges::any_of(chart_.series, isScattered);
  const bool hangsDown = !chart_.reversedY && up->lower < chart_.barBase;
  const double foot = !grounded ? 0.16 : hangsDown ? 0.05 : 0;
  canvas_->xAxis->setRange(padded(*across, 0.03, scattered ? 0.3 : 0.03, isLog(Chart::LogAxis::X)));
  canvas_->yAxis->setRange(chart_.reversedY ? padded(*up, 0.1, foot, logY) : padded(*up, foot, 0.1, logY));
}

QPoint Plot::positionOf(ChartPoint point) const {
  const Series& series = chart_.series.at(point.series);
  return QPointF(canvas_->xAxis->coordToPixel(series.x.at(point.index)),
                 canvas_->yAxis->coordToPixel(series.y.at(point.index)))
      .toPoint();
}

std::optional<ChartPoint> Plot::pointNear(QPointF position) const {
  if (!canvas_->axisRect()->rect().contains(position.toPoint())) return std::nullopt;
  std::optional<ChartPoint> nearest;
  double least = std::numeric_limits<double>::infinity();
  for (size_t which = 0; which < chart_.series.size(); ++which) {
    const Series& series = chart_.series[which];
    for (size_t index = 0; index < series.x.size(); ++index) {
      const double centre = canvas_->xAxis->coordToPixel(series.x[index]);
      const double above =
          isScattered(series) ? canvas_->yAxis->coordToPixel(series.y[index]) - position.y() : 0;
      const double distance = std::hypot(centre - position.x(), above);
      const double halfBar =
          isBars(series) ? canvas_->xAxis->coordToPixel(series.x[index] + series.barWidth / 2) - centre : 0;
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
