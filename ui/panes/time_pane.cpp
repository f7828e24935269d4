#include "ui/panes/time_pane.h"

#include <fmt/format.h>

#include "core/report/charts.h"
#include "ui/document/diagnoses.h"
#include "ui/document/focus.h"
#include "ui/plots/plot.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

std::string totalOf(std::span<const LayerTime> times) {
  double total = 0;
  for (const LayerTime& time : times) total += time.milliseconds;
  return formatLatency(total);
}

}  // namespace

TimePane::TimePane(Document& document)
    : document_(document),
      plot_(new Plot([&document](size_t layer) { document.focus().reveal({layer}); })),
      caption_(paragraph()) {
  plot_->setObjectName("timePlot");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  addBesidePlot(this, plot_, {caption_});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  follow(document.diagnoses(), &Diagnoses::timesChanged);
  follow(document.focus(), &Focus::selectionChanged);
}

void TimePane::setShown(bool shown) {
  document_.diagnoses().want(JobKind::Times, this, shown);
}

void TimePane::refresh() {
  const auto& times = document_.diagnoses().times();
  if (!times.value || !*times.value) {
    const auto& preview = document_.measurements().preview().value;
    const bool fails = times.value || (preview && !preview->notRun.empty());
    caption_->clear();
    plot_->setChart({fails ? "The model does not run whole at the runtime's defaults. An export says why."
                           : "Measuring…"});
    return;
  }
  const LayerTimes& known = **times.value;
  plot_->setChart(timeChart(document_.model(), known, document_.focus().selection()),
                  fromPath(document_.model().path), !times.isFor(document_.sharedPlan()));
  caption_->setText(
      shown(fmt::format("From the runtime's profiler, on one thread: {} in float, {} under this plan. Point "
                        "at a bar for its kernels.",
                        totalOf(known.before), totalOf(known.after))));
}

}  // namespace quantscope
