#pragma once

#include <QTimer>
#include <span>

#include "core/advise/suggestion.h"
#include "ui/document/document.h"

namespace quantscope {

// Each layer's statistics and suggestion, which depend on the model and not on the plan.
class Reviews : public QObject {
  Q_OBJECT

 public:
  using List = std::vector<std::shared_ptr<const LayerReview>>;

  explicit Reviews(Document& document);

  const List& all() const { return reviews_; }  // null where a layer's turn has not come
  const LayerReview* of(size_t layer) const { return reviews_[layer].get(); }
  // For the present plan, and by the error budget once that is known. Null before its review.
  const Suggestion* suggestionFor(size_t layer) const;
  bool hasEverySuggestion() const { return awaitedSuggestions_ == 0; }

  void prefer(std::span<const size_t> layers);  // these are reviewed next
  void resume();

 Q_SIGNALS:
  void changed();  // once for many layers

 private:
  class Queue;
  // A suggestion with what it followed from, so that an edit costs only its own layers'.
  struct Remembered {
    std::tuple<Scheme, Scheme, std::string, std::shared_ptr<const Suggestions>> basis;
    Suggestion suggestion;
  };

  void restart();
  void take(size_t layer, const std::shared_ptr<const LayerReview>& review);
  void announceSoon();

  Document& document_;
  List reviews_;
  mutable std::map<size_t, Remembered> suggestions_;
  size_t awaitedSuggestions_ = 0;
  std::shared_ptr<Queue> queue_;
  QTimer batch_;
};

}  // namespace quantscope
