#include "ui/views/broken_list.h"

#include <QCheckBox>
#include <QHeaderView>
#include <QPixmap>
#include <QSignalBlocker>
#include <QTreeWidget>
#include <QTreeWidgetItem>
#include <QVBoxLayout>

#include "core/report/chart.h"
#include "ui/document/diagnoses.h"
#include "ui/document/document.h"
#include "ui/plots/pictures.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

constexpr QSize kImageSize(48, 36);

}  // namespace

BrokenList::BrokenList(Document& document, const std::function<void(int64_t)>& open)
    : document_(document), flipped_(new QCheckBox), caption_(new ElidedLabel), list_(new QTreeWidget) {
  flipped_->setObjectName("flipped");
  flipped_->setToolTip("Lists only the samples whose answer is no longer the float model's.");
  caption_->setFont(scaledFont(font(), 1, true));
  list_->setObjectName("brokenSamples");
  list_->setColumnCount(2);
  list_->setHeaderHidden(true);
  list_->setRootIsDecorated(false);
  list_->setFrameShape(QFrame::NoFrame);
  list_->setAlternatingRowColors(true);
  list_->setIconSize(kImageSize);
  list_->header()->setStretchLastSection(false);
  list_->header()->setSectionResizeMode(0, QHeaderView::Stretch);
  list_->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(2);
  for (QWidget* part : std::initializer_list<QWidget*>{caption_, flipped_, list_}) box->addWidget(part);

  Diagnoses& diagnoses = document.diagnoses();
  connect(flipped_, &QCheckBox::toggled, &diagnoses, &Diagnoses::listOnlyFlipped);
  connect(list_, &QTreeWidget::itemSelectionChanged, this, [this, &diagnoses, open] {
    const auto chosen = list_->selectedItems();
    if (chosen.empty()) return;
    const int64_t sample = chosen.front()->data(0, Qt::UserRole).toLongLong();
    diagnoses.traceSample(sample);
    open(sample);
  });
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
  follow(diagnoses, &Diagnoses::brokenChanged, &Diagnoses::fileChanged);
}

void BrokenList::selectNone() {
  list_->clearSelection();
}

void BrokenList::setShown(bool shown) {
  document_.diagnoses().want(JobKind::Broken, this, shown);
}

void BrokenList::refresh() {
  const auto& broken = document_.diagnoses().broken();
  describeList();
  list_->setEnabled(broken.isFor(document_.sharedPlan()));
  if (std::exchange(listed_, broken.value) == broken.value) return;
  const QSignalBlocker quiet(list_);
  list_->clear();
  if (!listed_) return;
  for (const Answers& sample : *listed_) addRow(sample);
}

void BrokenList::describeList() {
  const Diagnoses& diagnoses = document_.diagnoses();
  const Quality* quality = diagnoses.quality();
  const auto& preview = document_.measurements().preview().value;
  flipped_->setText(
      "Only changed answers" +
      (quality ? QString(" (%1)").arg(std::ranges::count(quality->samples, true, &Quality::Sample::flipped))
               : ""));
  if (!quality || !diagnoses.broken().isFor(document_.sharedPlan())) {
    caption_->setText(preview && !preview->notRun.empty() ? "The model cannot be run"
                                                          : "Finding what broke…");
    return;
  }
  caption_->setText((diagnoses.broken().value->empty() ? "None of " : "The worst of ") +
                    shown(basisOf(quality)));
}

void BrokenList::addRow(const Answers& sample) {
  const QString about = shown(sample.name) + "\n" + shown(sample.context);
  auto* row =
      new QTreeWidgetItem(list_, {about, shown(formatValue(*sample.figure.metric, sample.figure.value)) +
                                             (sample.flipped ? "\nchanged" : "\n")});
  row->setData(0, Qt::UserRole, qlonglong{sample.index});
  row->setToolTip(0, asTooltip(about));
  row->setToolTip(1, shown(sample.figure.metric->title));
  row->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
  if (sample.flipped) row->setForeground(1, colourOf(Ink::Error, palette()));
  QImage image =
      imageOf(sample.thumbnail, kImageSize * devicePixelRatioF(), colourOf(Ink::Original, palette()));
  image.setDevicePixelRatio(devicePixelRatioF());
  if (!image.isNull()) row->setData(0, Qt::DecorationRole, QPixmap::fromImage(image));
}

}  // namespace quantscope
