#include "ui/inspector/width_buttons.h"

#include <QHBoxLayout>
#include <QKeySequence>
#include <QToolButton>

#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {

WidthButtons::WidthButtons(const std::function<void(const Width&)>& choose) {
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins({});
  row->setSpacing(2);
  row->addWidget(faintLabel("Bits"));
  row->addSpacing(6);
  for (const Width& width : kWidths) {
    QToolButton* button = buttons_.emplace_back(new QToolButton);
    button->setObjectName(QString("bits%1").arg(width.bits));
    button->setText(QString::number(width.bits));
    button->setToolTip(shown(nameOf(width.format)) + ". Key: " + QKeySequence(width.key).toString());
    button->setCheckable(true);
    button->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    button->setMinimumWidth(fontMetrics().horizontalAdvance("000"));
    connect(button, &QToolButton::clicked, this, [choose, width] { choose(width); });
    row->addWidget(button, 1);
  }
}

void WidthButtons::showSchemes(const std::vector<Scheme>& schemes) {
  for (size_t index = 0; index < kWidths.size(); ++index) {
    const int bits = kWidths.at(index).bits;
    const bool chosen = std::ranges::all_of(
        schemes, [&](const Scheme& scheme) { return infoOf(scheme.format).bits == bits; });
    QPalette colours;
    if (chosen) colours.setColor(QPalette::Button, colourOfWidth(bits, palette().color(QPalette::Base)));
    buttons_[index]->setPalette(colours);
    buttons_[index]->setChecked(chosen);
  }
}

}  // namespace quantscope
