#include "ui/window/status_line.h"

#include <QBoxLayout>
#include <QProgressBar>
#include <QToolButton>

#include "core/base/stall.h"
#include "core/base/text.h"
#include "core/model/model_traits.h"
#include "core/runtime/runtime.h"
#include "ui/document/measurements.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// Polling spares the event loop a flood of reports, and a quick job never makes the bar flash.
constexpr int kPollMs = 120;
constexpr int kBarSteps = 1000;

std::string describe(const Samples& samples) {
  return counted(samples.count(), "sample") + " from " + samples.origin;
}

}  // namespace

StatusLine::StatusLine(Document& document)
    : document_(document),
      stage_(new ElidedLabel),
      bar_(new QProgressBar),
      cancel_(new QToolButton),
      resume_(new QToolButton),
      samples_(new ElidedLabel) {
  setSizeGripEnabled(false);
  bar_->setTextVisible(false);
  bar_->setFixedSize(140, 10);
  cancel_->setText("Cancel");
  resume_->setText("Resume");
  samples_->setObjectName("measured on");
  samples_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  samples_->setForegroundRole(QPalette::PlaceholderText);
  auto* line = new QWidget;
  line->setFixedHeight(cancel_->sizeHint().height());
  auto* row = new QHBoxLayout(line);
  row->setContentsMargins(8, 0, 8, 0);
  for (QWidget* widget : std::initializer_list<QWidget*>{cancel_, resume_, bar_}) row->addWidget(widget);
  row->addWidget(stage_, 1);
  row->addWidget(samples_, 1);
  addPermanentWidget(line, 1);

  poll_.setInterval(kPollMs);
  connect(&poll_, &QTimer::timeout, this, &StatusLine::refresh);
  connect(&document.jobs(), &Jobs::started, this, [this] {
    cancelled_ = false;
    if (!poll_.isActive()) poll_.start();
  });
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind /*kind*/, Outcome outcome) {
    cancelled_ = cancelled_ || outcome == Outcome::Cancelled;
  });
  connect(cancel_, &QToolButton::clicked, &document.jobs(), &Jobs::cancelAll);
  connect(resume_, &QToolButton::clicked, &document, &Document::resume);
  connect(&document, &Document::workspaceChanged, this, &StatusLine::describeSamples);
  refresh();
}

void StatusLine::refresh() {
  const std::optional<Activity> activity = document_.jobs().activity();
  bar_->setVisible(activity.has_value());
  cancel_->setVisible(activity.has_value());
  resume_->setVisible(!activity && cancelled_ && document_.isOpen());
  if (!activity) {
    poll_.stop();
    latest_.clear();
    stage_->setWholeText(cancelled_ ? "Cancelled" : document_.isOpen() ? "Ready" : "");
    return;
  }
  const auto& [stage, done, total] = *activity;
  const QString text = shown(stage) + (total > 0 ? QString(": %1 of %2").arg(done).arg(total) : "…");
  if (std::exchange(latest_, text) != text) unchanged_.start();
  stage_->setWholeText(unchanged_.hasExpired(std::chrono::milliseconds(kStallTime).count())
                           ? shown(describeStall(stage, mayLoop_))
                           : text + shown(timeLeft_.after(stage, done, total)));
  bar_->setRange(0, total > 0 ? kBarSteps : 0);
  if (total > 0)
    bar_->setValue(static_cast<int>(kBarSteps * static_cast<double>(done) / static_cast<double>(total)));
}

void StatusLine::describeSamples() {
  mayLoop_ = holdsALoop(document_.model());
  const auto& [calibration, evaluation] = document_.workspace()->data();
  std::string text = describe(*evaluation);
  if (evaluation->synthetic) {
    text = "No samples: synthetic inputs stand in";
  } else if (calibration != evaluation) {
    text = "Calibrates on " + calibration->origin + ", measures on " + text;
  }
  if (Runtime::currentChoice() != RuntimeChoice()) text += " · " + describe(Runtime::current().info());
  if (!evaluation->synthetic) text += " · Preprocessing: " + evaluation->preprocessing;
  samples_->setWholeText(shown(text));
}

}  // namespace quantscope
