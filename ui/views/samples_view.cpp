#include "ui/views/samples_view.h"

#include <QCheckBox>
#include <QHeaderView>
#include <QTreeWidget>

#include "core/base/text.h"
#include "ui/document/diagnoses.h"
#include "ui/plots/pictures.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope {
namespace {

enum Place { kSample, kExpected, kActual, kFigure };

constexpr QSize kImageSize(112, 84);
constexpr int kLongestText = 160;  // characters

QString textOf(const Answer& answer) {
  QStringList lines;
  for (const std::string& line : answer.lines) lines << shown(line);
  return lines.join('\n');
}

QString wordsOf(const std::vector<std::string>& tokens) {
  QString text;
  const bool marksStarts = std::ranges::any_of(
      tokens, [](const std::string& token) { return token.starts_with("Ġ") || token.starts_with("▁"); });
  for (const std::string& token : tokens) text += (marksStarts ? "" : " ") + shown(token);
  text = text.replace(u'Ġ', ' ').replace(u'▁', ' ').replace(" ##", "").trimmed();
  return text.size() > kLongestText ? text.left(kLongestText) + "…" : text;
}

}  // namespace

SamplesView::SamplesView(Document& document)
    : document_(document), flipped_(new QCheckBox), caption_(new ElidedLabel), list_(new QTreeWidget) {
  flipped_->setObjectName("flipped");
  flipped_->setToolTip("Lists only the samples whose answer is no longer the float model's.");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  list_->setObjectName("brokenSamples");
  list_->setHeaderLabels({"Sample", "Float model", "Quantized", ""});
  list_->setRootIsDecorated(false);
  list_->setFrameShape(QFrame::NoFrame);
  list_->setAlternatingRowColors(true);
  list_->setWordWrap(true);
  list_->setIconSize(kImageSize);
  list_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
  list_->header()->setStretchLastSection(false);
  list_->header()->setSectionResizeMode(QHeaderView::Stretch);
  list_->header()->setSectionResizeMode(kFigure, QHeaderView::ResizeToContents);
  addUnderBar(this, {flipped_, caption_}, caption_, list_);

  Diagnoses& diagnoses = document.diagnoses();
  connect(flipped_, &QCheckBox::toggled, &diagnoses, &Diagnoses::listOnlyFlipped);
  connect(list_, &QTreeWidget::itemSelectionChanged, this, [this, &diagnoses] {
    if (const auto chosen = list_->selectedItems(); !chosen.empty())
      diagnoses.traceSample(chosen.front()->data(kSample, Qt::UserRole).toLongLong());
  });
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
  follow(diagnoses, &Diagnoses::brokenChanged, &Diagnoses::fileChanged);
}

void SamplesView::setShown(bool shown) {
  document_.diagnoses().want(JobKind::Broken, this, shown);
}

void SamplesView::refresh() {
  const auto& broken = document_.diagnoses().broken();
  describeList();
  list_->setEnabled(broken.isFor(document_.sharedPlan()));
  if (std::exchange(listed_, broken.value) == broken.value) return;
  const QSignalBlocker quiet(list_);
  list_->clear();
  if (!listed_) return;
  for (const BrokenSample& sample : *listed_) addRow(sample);
}

void SamplesView::describeList() {
  const Diagnoses& diagnoses = document_.diagnoses();
  const Quality* quality = diagnoses.quality();
  const auto& preview = document_.measurements().preview().value;
  flipped_->setText(quality ? QString("Only the flipped (%1)")
                                  .arg(std::ranges::count(quality->samples, true, &Quality::Sample::flipped))
                            : "Only the flipped");
  if (!quality || !diagnoses.broken().isFor(document_.sharedPlan())) {
    caption_->setText(preview && !preview->notRun.empty()
                          ? "The model cannot be run. The Outputs tab says why."
                          : "Measuring…");
    return;
  }
  list_->headerItem()->setText(kActual, diagnoses.compared()
                                            ? shown(diagnoses.compared()->model->path.filename().string())
                                            : "This plan");
  list_->headerItem()->setText(kFigure, shown(quality->steady.metric->title));
  const size_t count = diagnoses.broken().value->size();
  const QString all = shown(basisOf(quality));
  caption_->setText(
      count == 0
          ? "None of " + all + " has changed that much."
          : QString("The worst %1 of %2. Select one to see its error along the model.").arg(count).arg(all));
}

void SamplesView::addRow(const BrokenSample& sample) {
  QStringList about{shown(sample.name)};
  if (!sample.context.starts_with("…") && !sample.thumbnail.tokens.empty())
    about << wordsOf(sample.thumbnail.tokens);
  if (!sample.context.empty()) about << shown(sample.context);
  auto* row = new QTreeWidgetItem(list_, {about.join('\n'), textOf(sample.expected), textOf(sample.actual),
                                          shown(formatValue(*sample.figure.metric, sample.figure.value)) +
                                              (sample.flipped ? "\nflipped" : "")});
  row->setData(kSample, Qt::UserRole, qlonglong{sample.index});
  row->setTextAlignment(kFigure, Qt::AlignRight | Qt::AlignVCenter);
  if (sample.flipped) row->setForeground(kFigure, colourOf(Ink::Error, palette()));
  const auto addImage = [&](Place place, Ink ink, std::span<const Detection> boxes) {
    QImage image =
        imageOf(sample.thumbnail, kImageSize * devicePixelRatioF(), colourOf(ink, palette()), boxes);
    image.setDevicePixelRatio(devicePixelRatioF());
    if (!image.isNull()) row->setData(place, Qt::DecorationRole, QPixmap::fromImage(image));
  };
  if (sample.expected.boxes.empty() && sample.actual.boxes.empty()) {
    addImage(kSample, Ink::Quantized, {});
  } else {
    addImage(kExpected, Ink::Good, sample.expected.boxes);
    addImage(kActual, Ink::Error, sample.actual.boxes);
  }
  const auto& path = document_.diagnoses().path().value;
  row->setSelected(path && path->sample == sample.index);
}

}  // namespace quantscope
