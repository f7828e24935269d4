#include "ui/panes/summary_strip.h"

#include <QBoxLayout>
#include <algorithm>

#include "core/base/units.h"
#include "core/export/verdict.h"
#include "ui/document/measurements.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr const char* kUnknown = "–";

std::string basisOf(const Preview& preview) {
  const Quality& quality = preview.quality;
  const std::string all = countedSamples(preview.totalSamples, quality.synthetic);
  return quality.sampleCount < preview.totalSamples ? std::to_string(quality.sampleCount) + " of " + all
                                                    : all;
}

QString ratioOf(int64_t before, int64_t after) {
  const double ratio = static_cast<double>(before) / static_cast<double>(std::max<int64_t>(after, 1));
  if (ratio < 1) return "larger than before";
  return QString::number(ratio, 'f', ratio < 1.5 ? 2 : 1) + "× smaller";
}

// The output that does worst on a figure; null if none has it.
const OutputQuality* lowest(const Quality& quality, std::optional<double> OutputQuality::* figure) {
  const OutputQuality* found = nullptr;
  for (const OutputQuality& output : quality.outputs) {
    if (output.*figure && (found == nullptr || output.*figure < found->*figure)) found = &output;
  }
  return found;
}

}  // namespace

// A large figure under its caption. It has a set width, so that its neighbours hold still.
class SummaryStrip::Total : public QWidget {
 public:
  Total(const QString& name, int digits, const char* meaning)
      : caption_(new ElidedLabel), value_(new ElidedLabel) {
    value_->setObjectName(name);
    value_->setFont(scaledFont(font(), 1.45, true));
    caption_->setForegroundRole(QPalette::PlaceholderText);
    setToolTip(asTooltip(meaning));
    QSizePolicy policy = sizePolicy();
    policy.setRetainSizeWhenHidden(true);
    setSizePolicy(policy);
    setMaximumWidth(digits * fontMetrics().horizontalAdvance('0'));
    auto* box = new QVBoxLayout(this);
    box->setContentsMargins({});
    box->setSpacing(0);
    box->addWidget(caption_);
    box->addWidget(value_);
  }

  void set(const QString& caption, const QString& value, bool stale) {
    caption_->setText(caption);
    value_->setText(value);
    setStale(value_, stale);
  }

 private:
  QLabel* caption_;
  QLabel* value_;
};

SummaryStrip::SummaryStrip(Document& document)
    : document_(document),
      size_(new Total("totalSize", 30, glossary::kFileSize)),
      bits_(new Total("totalBits", 17, glossary::kBitsPerWeight)),
      error_(new Total("totalError", 42, glossary::kModelError)),
      agreement_(new Total("totalAgreement", 19, glossary::kTop1)),
      accuracy_(new Total("totalAccuracy", 28, glossary::kAccuracy)) {
  auto* box = new QHBoxLayout(this);
  box->setContentsMargins(10, 5, 10, 5);
  for (Total* total : {size_, bits_, error_, agreement_, accuracy_})
    box->addWidget(total, total->maximumWidth());
  box->addStretch();
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::layersChanged, &Measurements::outputsChanged);
}

void SummaryStrip::refresh() {
  showSize();
  showQuality();
}

void SummaryStrip::showSize() {
  const Measured<Estimate>& estimate = document_.measurements().estimate();
  const bool stale = !estimate.isFor(document_.sharedPlan());
  const int64_t before = document_.model().fileBytes;
  const auto& figures = estimate.value;
  size_->set(figures ? "File size, " + ratioOf(before, figures->fileBytes) : "File size",
             shown(formatBytes(before) + " → " + (figures ? formatBytes(figures->fileBytes) : kUnknown)),
             stale);
  bits_->set("Bits per weight", figures ? QString::number(figures->bitsPerWeight, 'f', 2) : kUnknown, stale);
}

void SummaryStrip::showQuality() {
  const Measured<Preview>& preview = document_.measurements().preview();
  const bool stale = !preview.isFor(document_.sharedPlan());
  const bool wasRun = preview.value && preview.value->notRun.empty();
  if (wasRun) {
    error_->set("Model output error, on " + shown(basisOf(*preview.value)),
                shown(formatDecibels(preview.value->quality.sqnrDb())), stale);
  } else {
    error_->set("Model output error", preview.value ? "not run (see Outputs)" : kUnknown, true);
  }
  const OutputQuality* agreeing =
      wasRun ? lowest(preview.value->quality, &OutputQuality::top1Agreement) : nullptr;
  agreement_->setVisible(agreeing != nullptr);
  if (agreeing) agreement_->set("Top-1 agreement", shown(formatPercent(*agreeing->top1Agreement)), stale);
  const OutputQuality* labelled = wasRun ? lowest(preview.value->quality, &OutputQuality::accuracy) : nullptr;
  accuracy_->setVisible(labelled != nullptr);
  if (labelled) {
    accuracy_->set("Accuracy",
                   shown(formatPercent(labelled->floatAccuracy.value_or(0)) + " → " +
                         formatPercent(*labelled->accuracy)),
                   stale);
  }
}

}  // namespace quantscope
