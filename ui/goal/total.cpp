#include "ui/goal/total.h"

#include <QHBoxLayout>
#include <QVBoxLayout>

#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {

Total::Mark Total::Mark::of(const GoalCheck::Part& part) {
  const QString words = shown(nameOf(part.standing));
  const QString why = shown(describe(part));
  if (part.standing == Standing::Met) return {"✓ " + words, Ink::Good, why};
  if (part.standing == Standing::Missed) return {"✗ " + words, Ink::Error, why};
  if (!part.figure) return {"? " + words, std::nullopt, why};
  return {"? " + words + (part.fallsShort() ? ", outside" : ", within"), Ink::Warning, why};
}

Total::Total(const QString& name, const std::vector<QWidget*>& controls)
    : caption_(new ElidedLabel), value_(new ElidedLabel), footnote_(new ElidedLabel), mark_(new ElidedLabel) {
  caption_->setObjectName(name + "Caption");
  value_->setObjectName(name);
  footnote_->setObjectName(name + "Footnote");
  mark_->setObjectName(name + "Standing");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  footnote_->setForegroundRole(QPalette::PlaceholderText);
  value_->setFont(scaledFont(font(), 1.45, true));
  mark_->setFont(scaledFont(font(), 1, true));

  auto* goal = new QHBoxLayout;
  goal->setSpacing(5);
  for (QWidget* control : controls) goal->addWidget(control);
  goal->addWidget(mark_, 1);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  for (QWidget* line : {caption_, value_, footnote_}) box->addWidget(line);
  box->addSpacing(3);
  box->addLayout(goal);
}

void Total::setText(const Text& text) {
  caption_->setWholeText(text.caption);
  value_->setText(text.value);
  value_->setToolTip(asTooltip(text.meaning));
  footnote_->setWholeText(text.footnotes.join(" · "));
  mark_->setText(text.mark.words);
  mark_->setToolTip(asTooltip(text.mark.why));
  QPalette inked;
  if (text.mark.ink) inked.setColor(QPalette::WindowText, colourOf(*text.mark.ink, palette()));
  value_->setPalette(inked);
  mark_->setPalette(inked);
  setStale(value_, text.isStale);
  setStale(mark_, !text.mark.ink);
}

}  // namespace quantscope
