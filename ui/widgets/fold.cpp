#include "ui/widgets/fold.h"

#include <QObject>
#include <QSettings>
#include <QToolButton>
#include <QVBoxLayout>

namespace quantscope {

QWidget* folded(const QString& title, QWidget* content) {
  auto* heading = new QToolButton;
  heading->setObjectName("fold");
  heading->setText(title);
  heading->setAutoRaise(true);
  heading->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  heading->setIconSize({10, 10});
  heading->setArrowType(Qt::RightArrow);
  QObject::connect(heading, &QToolButton::clicked, content, [heading, content] {
    content->setVisible(content->isHidden());
    heading->setArrowType(content->isHidden() ? Qt::RightArrow : Qt::DownArrow);
  });

  auto* fold = new QWidget;
  auto* box = new QVBoxLayout(fold);
  box->setContentsMargins({});
  box->setSpacing(2);
  box->addWidget(heading, 0, Qt::AlignLeft);
  box->addWidget(content);
  content->hide();
  return fold;
}

void saveFolds(const QWidget& holder, QSettings& settings) {
  QStringList open;
  for (const QToolButton* heading : holder.findChildren<QToolButton*>("fold")) {
    if (heading->arrowType() == Qt::DownArrow) open << heading->text();
  }
  settings.setValue("folds", open);
}

void restoreFolds(const QWidget& holder, const QSettings& settings) {
  const QStringList open = settings.value("folds").toStringList();
  for (QToolButton* heading : holder.findChildren<QToolButton*>("fold")) {
    if (open.contains(heading->text())) heading->click();
  }
}

}  // namespace quantscope
