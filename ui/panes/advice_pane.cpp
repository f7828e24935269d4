#include "ui/panes/advice_pane.h"

#include <QBoxLayout>
#include <QPushButton>

#include "ui/document/focus.h"
#include "ui/document/measurements.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

AdvicePane::AdvicePane(Document& document) : document_(document), box_(new QVBoxLayout(this)) {
  box_->setContentsMargins(10, 8, 10, 8);
  box_->addStretch();
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::adviceChanged);
}

void AdvicePane::refresh() {
  const Measured<std::vector<Advice>>& advice = document_.measurements().advice();
  delete list_;
  list_ = new QWidget;
  auto* entries = new QVBoxLayout(list_);
  entries->setContentsMargins({});
  entries->setSpacing(10);
  if (!advice.value || advice.value->empty()) {
    entries->addWidget(faintLabel(advice.value ? "Neither the result nor any layer calls for a change."
                                               : "The plan has not been checked yet."));
  } else {
    for (const Advice& each : *advice.value) entries->addWidget(makeEntry(each));
  }
  list_->setEnabled(advice.isFor(document_.sharedPlan()));
  box_->insertWidget(0, list_);
}

QWidget* AdvicePane::makeEntry(const Advice& advice) {
  auto* entry = new QWidget;
  auto* row = new QHBoxLayout(entry);
  row->setContentsMargins({});
  QLabel* remedy = paragraph(shown(advice.remedy));
  remedy->setForegroundRole(QPalette::PlaceholderText);
  auto* words = new QVBoxLayout;
  words->setSpacing(1);
  words->addWidget(paragraph(shown(advice.message)));
  words->addWidget(remedy);
  row->addLayout(words, 1);
  if (!advice.layers.empty()) {
    auto* show = new QPushButton("Select");
    show->setToolTip("Selects the layers concerned.");
    connect(show, &QPushButton::clicked, this,
            [this, layers = advice.layers] { document_.focus().reveal(layers); });
    row->addWidget(show);
  }
  if (advice.apply) {
    auto* apply = new QPushButton("Fix");
    apply->setObjectName("fix:" + shown(advice.kind));
    apply->setToolTip(asTooltip(shown(advice.remedy)));
    connect(apply, &QPushButton::clicked, this, [this, advice] {
      document_.edit("Fix " + shown(advice.kind).replace('-', ' '), advice.apply(document_.plan()));
    });
    row->addWidget(apply);
  }
  return entry;
}

}  // namespace quantscope
