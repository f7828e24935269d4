#include "ui/goal/budget_slider.h"

#include <QPainter>
#include <QPolygonF>
#include <QSignalBlocker>
#include <QStyle>

#include "core/report/chart.h"
#include "ui/document/document.h"
#include "ui/document/predictions.h"
#include "ui/document/results.h"
#include "ui/document/slide.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr int kKeyPauseMs = 500;

}  // namespace

BudgetSlider::BudgetSlider(Document& document) : QSlider(Qt::Horizontal), document_(document) {
  setAccessibleName("Budget");
  setToolTip(asTooltip(
      "Gives every layer that is not pinned the width that leaves the least error at that size. The curve is "
      "the predicted error, and the dashed line your goal's size. Letting go measures the plan."));
  setFixedHeight(2 * fontMetrics().height() - 4);
  setEnabled(false);
  pause_.setSingleShot(true);
  pause_.setInterval(kKeyPauseMs);

  Slide& slide = document.slide();
  connect(this, &QSlider::valueChanged, this, [this, &slide](int rung) {
    slide.hold(rung);
    if (!isSliderDown()) pause_.start();
  });
  connect(this, &QSlider::sliderPressed, &pause_, &QTimer::stop);
  connect(this, &QSlider::sliderReleased, &slide, &Slide::letGo);
  connect(&pause_, &QTimer::timeout, &slide, &Slide::letGo);
  connect(&slide, &Slide::ladderChanged, this, &BudgetSlider::follow);
  connect(&slide, &Slide::moved, this, &BudgetSlider::follow);
  connect(&document.results(), &Results::changed, this, &BudgetSlider::follow);
  connect(&document.predictions(), &Predictions::forecastChanged, this, &BudgetSlider::follow);
}

void BudgetSlider::follow() {
  const Slide& slide = document_.slide();
  if (slide.isHeld()) return;
  const int last = slide.ladder() ? static_cast<int>(slide.ladder()->rungs().size()) - 1 : 0;
  const QSignalBlocker quiet(this);
  setEnabled(last > 0);
  setRange(0, last);
  setPageStep(std::max(last / 10, 1));
  if (last > 0) setValue(static_cast<int>(slide.position()));
  update();
}

void BudgetSlider::keyPressEvent(QKeyEvent* event) {
  if (event->key() == Qt::Key_Escape) {
    document_.slide().abandon();
  } else if (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter) {
    document_.slide().letGo();
  } else {
    QSlider::keyPressEvent(event);
  }
}

// A wheel that merely passes over it must not replace the plan.
void BudgetSlider::wheelEvent(QWheelEvent* event) {
  event->ignore();
}

int BudgetSlider::placeOf(size_t rung) const {
  const int handle = style()->pixelMetric(QStyle::PM_SliderLength, nullptr, this);
  return handle / 2 + QStyle::sliderPositionFromValue(0, maximum(), static_cast<int>(rung), width() - handle);
}

void BudgetSlider::paintEvent(QPaintEvent* event) {
  const Slide& slide = document_.slide();
  if (slide.ladder() && maximum() > 0) {
    const std::vector<Ladder::Rung>& rungs = slide.ladder()->rungs();
    // Five orders of magnitude, under which no loss matters.
    const double least = std::max(1e-5 * rungs.front().loss, 1e-12);
    const auto orderOf = [least](double loss) { return std::log(std::max(loss, least)); };
    const double lowest = orderOf(rungs.back().loss);
    const double span = std::max(orderOf(rungs.front().loss) - lowest, 1e-9);
    QPolygonF curve{QPointF(placeOf(0), height())};
    for (size_t rung = 0; rung < rungs.size(); ++rung)
      curve << QPointF(placeOf(rung), (height() - 1) * (1 - (orderOf(rungs[rung].loss) - lowest) / span));
    curve << QPointF(placeOf(rungs.size() - 1), height());
    QPainter painter(this);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(Qt::NoPen);
    painter.setBrush(withAlpha(colourOf(Ink::Error, palette()), 0.22));
    painter.drawPolygon(curve);

    const GoalCheck::Part* size = document_.results().totals().goal.on(kMegabytes);
    const auto fits = [&](size_t rung) {
      return size->limit.allows(static_cast<double>(slide.forecastAt(rung).fileBytes) / 1e6);
    };
    if (size && fits(0)) {
      size_t last = 0;
      while (last + 1 < rungs.size() && fits(last + 1)) ++last;
      const int place = placeOf(last);
      painter.setPen(QPen(colourOf(Ink::Good, palette()), 2, Qt::DotLine));
      painter.drawLine(place, 0, place, height());
    }
  }
  QSlider::paintEvent(event);
}

}  // namespace quantscope
