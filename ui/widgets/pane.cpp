#include "ui/widgets/pane.h"

#include <QBoxLayout>
#include <QEvent>
#include <QScrollArea>
#include <QTimer>
#include <utility>

namespace quantscope {
namespace {

constexpr int kLaterMs = 150;

}  // namespace

void Pane::invalidate() {
  if (!std::exchange(due_, true)) QMetaObject::invokeMethod(this, &Pane::refreshIfDue, Qt::QueuedConnection);
}

void Pane::invalidateLater() {
  QTimer::singleShot(kLaterMs, this, [this] { invalidate(); });
}

void Pane::changeEvent(QEvent* event) {
  QWidget::changeEvent(event);
  if (event->type() == QEvent::PaletteChange) invalidate();  // refresh() may have handed out colours
}

void Pane::showEvent(QShowEvent* /*event*/) {
  setShown(true);
  refreshIfDue();
}

void Pane::hideEvent(QHideEvent* /*event*/) {
  setShown(false);
}

void Pane::refreshIfDue() {
  if (isVisible() && std::exchange(due_, false)) refresh();
}

void addUnderBar(QWidget* pane, const std::vector<QWidget*>& controls, QWidget* stretching,
                 QWidget* content) {
  auto* bar = new QHBoxLayout;
  bar->setContentsMargins(8, 4, 8, 4);
  bar->setSpacing(8);
  for (QWidget* control : controls) bar->addWidget(control, control == stretching);
  auto* box = new QVBoxLayout(pane);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addLayout(bar);
  box->addWidget(content, 1);
}

QWidget* scrolling(QWidget* content) {
  auto* area = new QScrollArea;
  area->setWidget(content);
  area->setWidgetResizable(true);
  area->setFrameShape(QFrame::NoFrame);
  area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  area->setBackgroundRole(QPalette::Base);
  content->setBackgroundRole(QPalette::Base);
  return area;
}

}  // namespace quantscope
