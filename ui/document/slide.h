#pragma once

#include "core/search/ladder.h"
#include "core/study/forecast.h"
#include "ui/document/document.h"

namespace quantscope {

// The budget slider's ladder, and the rung that the user holds. Holding one changes no plan and starts no
// job: the views show the rung in the plan's place until it is let go.
class Slide : public QObject {
  Q_OBJECT

 public:
  explicit Slide(Document& document);

  const Ladder* ladder() const { return ladder_.get(); }  // null until it is priced
  Forecast forecastAt(size_t rung) const;
  size_t position() const;  // the rung that is held, or else the one nearest to the plan's size

  bool isHeld() const { return held_.has_value(); }
  const LayerCosts& heldCosts() const { return heldCosts_; }
  const Scheme* heldScheme(size_t layer) const;  // null unless a held rung sets it
  std::optional<Forecast> forecast() const;      // of the rung that is held, or that the plan was let go at

  void hold(size_t rung);
  void letGo();  // one undo step
  void abandon();

 Q_SIGNALS:
  void ladderChanged();
  void moved();

 private:
  void price();

  Document& document_;
  std::shared_ptr<const Ladder> ladder_;
  Plan basis_;  // of the ladder
  std::optional<size_t> held_;
  LayerCosts heldCosts_;
  SharedPlan made_;  // by letting go, at these bytes of the budget
  double madeBytes_ = 0;
};

}  // namespace quantscope
