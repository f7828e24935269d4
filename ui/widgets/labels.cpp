#include "ui/widgets/labels.h"

#include <QGridLayout>
#include <QPainter>

#include "ui/widgets/plain_text.h"

namespace quantscope {

QLabel* plainLabel(const QString& text) {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  return label;
}

QLabel* faintLabel(const QString& text) {
  QLabel* label = plainLabel(text);
  label->setForegroundRole(QPalette::PlaceholderText);
  return label;
}

QLabel* paragraph(const QString& text) {
  QLabel* label = plainLabel(text);
  label->setWordWrap(true);
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  QSizePolicy policy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  policy.setHeightForWidth(true);
  label->setSizePolicy(policy);
  return label;
}

void setStale(QWidget* widget, bool stale) {
  widget->setForegroundRole(stale ? QPalette::PlaceholderText : QPalette::WindowText);
}

QFont scaledFont(QFont font, double factor, bool bold) {
  if (font.pointSizeF() > 0) font.setPointSizeF(font.pointSizeF() * factor);
  font.setBold(bold);
  return font;
}

ElidedLabel::ElidedLabel() {
  setTextFormat(Qt::PlainText);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
}

void ElidedLabel::setWholeText(const QString& whole) {
  setText(whole);
  setToolTip(asTooltip(whole));
}

void ElidedLabel::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.drawText(rect(), static_cast<int>(alignment()),
                   fontMetrics().elidedText(text(), Qt::ElideMiddle, width()));
}

FactGrid::FactGrid(int columns) : grid_(new QGridLayout(this)), columns_(columns) {
  grid_->setContentsMargins({});
  grid_->setHorizontalSpacing(10);
  grid_->setVerticalSpacing(2);
  for (int column = 0; column < columns; ++column) grid_->setColumnStretch(2 * column + 1, 1);
}

void FactGrid::setFacts(const std::vector<Fact>& facts) {
  while (cells_.size() < facts.size()) {
    const auto index = static_cast<int>(cells_.size());
    const auto [name, value] = cells_.emplace_back(faintLabel(), paragraph());
    value->setWordWrap(columns_ == 1);
    grid_->addWidget(name, index / columns_, index % columns_ * 2, Qt::AlignTop);
    grid_->addWidget(value, index / columns_, index % columns_ * 2 + 1);
  }
  for (size_t index = 0; index < cells_.size(); ++index) {
    const auto [name, value] = cells_[index];
    const Fact fact = index < facts.size() ? facts[index] : Fact();
    name->setText(fact.name);
    value->setText(fact.value);
    setStale(value, fact.stale);
    for (QLabel* label : {name, value}) {
      label->setToolTip(asTooltip(fact.meaning));
      label->setVisible(index < facts.size());
    }
  }
}

}  // namespace quantscope
