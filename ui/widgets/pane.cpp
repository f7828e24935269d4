#include "ui/widgets/pane.h"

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
  refreshIfDue();
}

void Pane::refreshIfDue() {
  if (isVisible() && std::exchange(due_, false)) refresh();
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
