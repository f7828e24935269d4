#include "ui/document/slide.h"

#include "core/base/units.h"
#include "core/plan/edits.h"
#include "core/study/error_budget.h"
#include "ui/document/measurements.h"
#include "ui/document/predictions.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

Slide::Slide(Document& document) : document_(document) {
  const auto forget = [this] {
    document_.jobs().workers().discard(std::exchange(ladder_, nullptr));
    held_.reset();
    Q_EMIT ladderChanged();
  };
  connect(&document, &Document::modelChanged, this, forget);
  connect(&document, &Document::targetChanged, this, forget);
  connect(&document, &Document::planChanged, this, [this, forget] {
    if (ladder_ && Ladder::basisOf(document_.model(), document_.plan()) != basis_) forget();
  });
  document.jobs().provide(JobKind::Ladder, [this] { price(); });
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind, Outcome outcome) {
    // For the edits made meanwhile.
    if (kind == JobKind::Ladder && outcome == Outcome::Done) document_.jobs().offerTurn(kind);
  });
}

void Slide::price() {
  if (held_ || !document_.predictions().budget()) return;
  Plan basis = Ladder::basisOf(document_.model(), document_.plan());
  if (ladder_ && basis == basis_) return;
  const auto work = [this, workspace = document_.workspace(), basis = std::move(basis)](const Job& job) {
    job.post([this, basis, made = std::make_shared<const Ladder>(*workspace, basis, job.progress)]() mutable {
      if (held_ || basis != Ladder::basisOf(document_.model(), document_.plan())) return;
      ladder_.swap(made);
      std::swap(basis_, basis);
      Q_EMIT ladderChanged();
    });
  };
  document_.jobs().start(JobKind::Ladder, "Pricing every width", work);
}

Forecast Slide::forecastAt(size_t rung) const {
  const Predictions& predictions = document_.predictions();
  Forecast result = predictions.latestForecast();
  result.fileBytes = std::llround(ladder_->rungs()[rung].bytes + result.overheadBytes);
  result.steady = predictions.budget()->valueOf(result.scale * ladder_->rungs()[rung].loss);
  return result;
}

size_t Slide::position() const {
  if (held_) return *held_;
  if (made_ == document_.sharedPlan()) return ladder_->rungNearest(madeBytes_);
  const auto& estimate = document_.measurements().estimate().value;
  return ladder_->rungNearest(static_cast<double>(estimate ? estimate->fileBytes : 0) -
                              document_.predictions().latestForecast().overheadBytes);
}

const Scheme* Slide::heldScheme(size_t layer) const {
  const bool isFree = held_ && !document_.plan().pinned.contains(document_.model().layers[layer].id);
  return isFree ? ladder_->schemeAt(*held_, layer) : nullptr;
}

std::optional<Forecast> Slide::forecast() const {
  if (!ladder_ || (!held_ && made_ != document_.sharedPlan())) return {};
  return forecastAt(position());
}

void Slide::hold(size_t rung) {
  if (!ladder_ || held_ == rung) return;
  held_ = rung;
  heldCosts_ = ladder_->costsAt(rung);
  Q_EMIT moved();
}

void Slide::letGo() {
  if (!held_) return;
  const size_t rung = *std::exchange(held_, std::nullopt);
  madeBytes_ = ladder_->rungs()[rung].bytes;
  document_.edit("Slide to " + shown(formatBytes(forecastAt(rung).fileBytes)),
                 ladder_->planAt(rung, document_.plan()));
  made_ = document_.sharedPlan();
  abandon();
}

void Slide::abandon() {
  held_.reset();
  document_.jobs().offerTurn(JobKind::Ladder);
  Q_EMIT moved();
}

}  // namespace quantscope
