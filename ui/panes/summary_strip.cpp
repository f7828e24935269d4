#include "ui/panes/summary_strip.h"

#include <QBoxLayout>
#include <algorithm>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/export/verdict.h"
#include "ui/document/measurements.h"
#include "ui/document/predictions.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr const char* kUnknown = "–";

std::string basisOf(const Preview& preview) {
  const Quality& quality = preview.quality;
  if (quality.sampleCount == preview.totalSamples) return basisOf(&quality);
  return std::to_string(quality.sampleCount) + " of " +
         countedSamples(preview.totalSamples, quality.synthetic);
}

QString ratioOf(int64_t before, int64_t after) {
  const double ratio = static_cast<double>(before) / static_cast<double>(std::max<int64_t>(after, 1));
  if (ratio < 1) return "larger than before";
  return QString::number(ratio, 'f', ratio < 1.5 ? 2 : 1) + "× smaller";
}

}  // namespace

// A large figure under its caption. It has a set width, so that its neighbours hold still.
class SummaryStrip::Total : public QWidget {
 public:
  Total(const QString& name, int digits, const char* meaning)
      : caption_(new ElidedLabel), value_(new ElidedLabel), footnote_(new ElidedLabel) {
    footnote_->setObjectName(name + "Footnote");
    footnote_->setForegroundRole(QPalette::PlaceholderText);
    value_->setObjectName(name);
    value_->setFont(scaledFont(font(), 1.45, true));
    caption_->setForegroundRole(QPalette::PlaceholderText);
    setToolTip(asTooltip(meaning));
    setMinimumWidth(digits * fontMetrics().horizontalAdvance('0') * 2 / 3);
    setMaximumWidth(digits * fontMetrics().horizontalAdvance('0'));
    auto* box = new QVBoxLayout(this);
    box->setContentsMargins({});
    box->setSpacing(0);
    box->addWidget(caption_);
    box->addWidget(value_);
    box->addWidget(footnote_);
  }

  void set(const QString& caption, const QString& value, bool stale) {
    caption_->setText(caption);
    value_->setText(value);
    setStale(value_, stale);
  }

  void set(const QString& caption, const MetricValue& figure, bool stale) {
    set(caption, shown(describeChange(figure)), stale);
    setToolTip(asTooltip(shown(figure.metric->meaning) + "\n" + shown(describe(figure))));
  }

  void setFootnote(const QString& text, const char* meaning) {
    footnote_->setText(text);
    footnote_->setToolTip(asTooltip(meaning));
  }

  void dim() { setStale(value_, true); }

 private:
  QLabel* caption_;
  QLabel* value_;
  QLabel* footnote_;
};

SummaryStrip::SummaryStrip(Document& document)
    : document_(document),
      size_(new Total("totalSize", 30, glossary::kFileSize)),
      headline_(new Total("totalHeadline", 40, "")),
      second_(new Total("totalSecond", 20, "")),
      latency_(new Total("totalLatency", 22, "")),
      bits_(new Total("totalBits", 17, glossary::kBitsPerWeight)) {
  auto* box = new QHBoxLayout(this);
  box->setContentsMargins(10, 5, 10, 5);
  for (Total* total : {size_, headline_, second_, latency_, bits_})
    box->addWidget(total, total->maximumWidth());
  box->addStretch();
  box->setSizeConstraint(QLayout::SetNoConstraint);
  setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  follow(document, &Document::planChanged);
  follow(document.predictions(), &Predictions::forecastChanged);
  follow(document.measurements(), &Measurements::layersChanged, &Measurements::outputsChanged);
}

void SummaryStrip::refresh() {
  showSize();
  showQuality();
  showLatency();
  showLoading();
  fitTotals();
}

void SummaryStrip::resizeEvent(QResizeEvent* /*event*/) {
  fitTotals();
}

// The later ones give way, so that no figure is cut.
void SummaryStrip::fitTotals() {
  int room = width();
  for (Total* total : {size_, headline_, latency_, second_, bits_}) {
    room -= total->maximumWidth() * 6 / 7 + layout()->spacing();
    total->setVisible(total == size_ || total == headline_ ||
                      (room >= 0 && (total != second_ || hasSecond_)));
  }
}

void SummaryStrip::showSize() {
  const Measured<Estimate>& estimate = document_.measurements().estimate();
  const bool stale = !estimate.isFor(document_.sharedPlan());
  const int64_t before = document_.model().fileBytes;
  const auto& figures = estimate.value;
  size_->set(figures ? "File size, " + ratioOf(before, figures->fileBytes) : "File size",
             shown(formatBytes(before) + " → " + (figures ? formatBytes(figures->fileBytes) : kUnknown)),
             stale);
  if (const Forecast* forecast = stale ? document_.predictions().forecast() : nullptr)
    size_->set("Predicted size", shown(formatBytes(before) + " → ≈ " + formatBytes(forecast->fileBytes)),
               false);
  bits_->set("Bits per weight", figures ? QString::number(figures->bitsPerWeight, 'f', 2) : kUnknown, stale);
}

void SummaryStrip::showQuality() {
  const Measured<Preview>& preview = document_.measurements().preview();
  const bool stale = !preview.isFor(document_.sharedPlan());
  const Quality* quality =
      preview.value && !preview.value->quality.figures.empty() ? &preview.value->quality : nullptr;
  hasSecond_ = quality && quality->figures.size() > 1;
  if (!quality) {
    headline_->set("Quality", preview.value ? "not measured (see Outputs)" : kUnknown, true);
    return;
  }
  if (const Forecast* forecast = stale ? document_.predictions().forecast() : nullptr) {
    headline_->set("Predicted " + shown(inSentence(*forecast->steady.metric)),
                   "≈ " + shown(describeChange(forecast->steady)), false);
    headline_->setToolTip(asTooltip(glossary::kPrediction));
    second_->dim();
    return;
  }
  const MetricValue& headline = quality->figures.front();
  headline_->set((quality->ruined() ? "⚠ " : "") + QString(preview.value->isDraft ? "Draft: " : "") +
                     shown(headline.metric->title) + ", on " + shown(basisOf(*preview.value)),
                 headline, stale);
  if (preview.value->isDraft) headline_->setToolTip(asTooltip(glossary::kDraft));
  if (quality->figures.size() < 2) return;
  const MetricValue* second =
      quality->steady.metric == headline.metric ? findValue(quality->figures, kSqnr) : &quality->steady;
  if (!second || second->metric == headline.metric) second = &quality->figures[1];
  second_->set(shown(second->metric->title), *second, stale);
}

void SummaryStrip::showLatency() {
  const auto& latency = document_.measurements().latency();
  const bool known = latency.value && *latency.value;
  if (const double* ratio =
          latency.isFor(document_.sharedPlan()) ? nullptr : document_.predictions().latencyRatio()) {
    latency_->set("Predicted latency", "≈ " + shown(describeChange(MetricValue{&kLatency, *ratio, 1})),
                  false);
    latency_->setToolTip(asTooltip(glossary::kPredictedLatency));
    return;
  }
  latency_->set(known ? "Latency, " + shown(formatLatency((*latency.value)->milliseconds())) : "Latency",
                known ? shown(describeChange((*latency.value)->ratio)) : kUnknown,
                !latency.isFor(document_.sharedPlan()));
  latency_->setToolTip(
      asTooltip(shown(kLatency.meaning) + " Estimated on this machine, in the chosen runtime."));
}

void SummaryStrip::showLoading() {
  const auto& estimate = document_.measurements().estimate();
  const auto& latency = document_.measurements().latency();
  const bool isKnown =
      estimate.isFor(document_.sharedPlan()) && backendOf(findTarget(document_.plan().target)).runsHere;
  const bool isTimed = latency.isFor(document_.sharedPlan()) && *latency.value;
  size_->setFootnote(isKnown ? shown(formatBytes(estimate.value->memoryBytes)) + " in memory" : "",
                     glossary::kMemory);
  latency_->setFootnote(isTimed ? "Loads in " + shown(formatLatency((*latency.value)->loadMilliseconds)) : "",
                        glossary::kMemory);
}

}  // namespace quantscope
