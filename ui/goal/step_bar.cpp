#include "ui/goal/step_bar.h"

#include <QHBoxLayout>
#include <QLabel>
#include <QPushButton>

#include "core/base/units.h"
#include "ui/document/document.h"
#include "ui/document/measurements.h"
#include "ui/document/results.h"
#include "ui/document/slide.h"
#include "ui/goal/budget_slider.h"
#include "ui/goal/width_legend.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// In the order of NextStep::Kind.
constexpr std::array kStepLabels{"",           "Give it samples…", "Set a goal",      "Tune to the goal",
                                 "Run it now", "Read the advice",  "Read the result", "Export…"};

}  // namespace

StepBar::StepBar(Document& document, std::function<void(NextStep::Kind)> take)
    : document_(document),
      smallest_(faintLabel()),
      largest_(faintLabel()),
      reason_(new ElidedLabel),
      next_(new QPushButton) {
  const int digit = fontMetrics().horizontalAdvance('0');
  smallest_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  for (QLabel* end : {smallest_, largest_}) end->setFixedWidth(8 * digit);
  reason_->setObjectName("nextStep");
  reason_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  next_->setObjectName("takeStep");
  next_->setFixedWidth(18 * digit);
  QSizePolicy steady = next_->sizePolicy();
  steady.setRetainSizeWhenHidden(true);
  next_->setSizePolicy(steady);
  connect(next_, &QPushButton::clicked, this,
          [this, take = std::move(take)] { take(document_.results().nextStep().kind); });

  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(10, 1, 10, 3);
  row->addWidget(plainLabel("Budget"));
  row->addWidget(smallest_);
  row->addWidget(new BudgetSlider(document), 2);
  row->addWidget(largest_);
  row->addWidget(new WidthLegend);
  row->addWidget(reason_, 1);
  row->addWidget(next_);

  follow(document.results(), &Results::changed);
  follow(document.measurements(), &Measurements::adviceChanged);
  follow(document.slide(), &Slide::ladderChanged, &Slide::moved);
  follow(document.jobs(), &Jobs::started, &Jobs::ended);
}

void StepBar::refresh() {
  const Slide& slide = document_.slide();
  const auto sizeAt = [&](size_t rung) { return shown(formatBytes(slide.forecastAt(rung).fileBytes)); };
  smallest_->setText(slide.ladder() ? sizeAt(0) : "");
  largest_->setText(slide.ladder() ? sizeAt(slide.ladder()->rungs().size() - 1) : "");
  const NextStep step = document_.results().nextStep();
  reason_->setText(shown(step.reason));
  next_->setText(kStepLabels.at(static_cast<size_t>(step.kind)));
  next_->setVisible(step.kind != NextStep::Kind::Wait);
}

}  // namespace quantscope
