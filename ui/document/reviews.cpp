#include "ui/document/reviews.h"

#include <algorithm>
#include <utility>

#include "ui/document/measurements.h"
#include "ui/document/predictions.h"

namespace quantscope {
namespace {

constexpr int kBatchMs = 60;

}  // namespace

// The order of work, which the window changes while the job runs.
class Reviews::Queue {
 public:
  Queue(const Model& model, const List& known) : taken_(known.size()) {
    for (size_t layer = 0; layer < known.size(); ++layer) {
      taken_[layer] = known[layer] != nullptr;
      if (!taken_[layer]) rest_.push_back(layer);
    }
    std::ranges::stable_partition(rest_, [&](size_t layer) { return model.layers[layer].quantizable; });
  }

  int64_t size() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(taken_, false);
  }

  void prefer(std::span<const size_t> layers) {
    const std::scoped_lock lock(mutex_);
    preferred_.assign(layers.begin(), layers.end());
    wake_.notify_all();
  }

  // While paused, only preferred layers are handed out.
  void pause(bool paused) {
    const std::scoped_lock lock(mutex_);
    paused_ = paused;
    wake_.notify_all();
  }

  // None once all are taken, or on a stop.
  std::optional<size_t> next(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto ready = [this] { return hasMore(preferred_) || !paused_ || !hasMore(rest_); };
    if (!wake_.wait(lock, stop, ready) || !hasMore(rest_)) return std::nullopt;
    const size_t layer = (hasMore(preferred_) ? preferred_ : rest_).front();
    taken_[layer] = true;
    return layer;
  }

 private:
  bool hasMore(std::deque<size_t>& layers) {
    while (!layers.empty() && taken_[layers.front()]) layers.pop_front();
    return !layers.empty();
  }

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::vector<bool> taken_;
  std::deque<size_t> preferred_;
  std::deque<size_t> rest_;
  bool paused_ = false;
};

Reviews::Reviews(Document& document) : document_(document) {
  batch_.setSingleShot(true);
  batch_.setInterval(kBatchMs);
  connect(&batch_, &QTimer::timeout, this, &Reviews::changed);
  connect(&document, &Document::modelChanged, this, &Reviews::restart);
  connect(&document.predictions(), &Predictions::suggestionsChanged, this, &Reviews::changed);

  // An edit's figures go first; those of a model that has just been opened do not.
  connect(&document, &Document::planChanged, this,
          [this] { queue_->pause(document_.measurements().estimate().value != nullptr); });
  connect(&document.measurements(), &Measurements::unhurried, this, [this] { queue_->pause(false); });
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind) {
    if (kind != JobKind::Review) return;
    batch_.stop();
    Q_EMIT changed();
  });
}

const Suggestion* Reviews::suggestionFor(size_t layer) const {
  if (!reviews_[layer]) return nullptr;
  const Plan& plan = document_.plan();
  const Layer& stored = document_.model().layers[layer];
  const auto& allotted = document_.predictions().suggestions();
  const decltype(Remembered::basis) basis{plan.schemeOf(stored), plan.defaults, plan.target, allotted};
  Remembered& known = suggestions_[layer];
  if (known.basis != basis)
    known = {basis, suggestScheme(stored, *reviews_[layer], plan,
                                  layer < allotted->size() ? (*allotted)[layer] : std::nullopt)};
  return &known.suggestion;
}

void Reviews::prefer(std::span<const size_t> layers) {
  if (queue_) queue_->prefer(layers);
}

void Reviews::restart() {
  const std::vector<Layer>& layers = document_.model().layers;
  document_.jobs().workers().discard(std::exchange(reviews_, List(layers.size())));
  suggestions_.clear();
  awaitedSuggestions_ = std::ranges::count(layers, true, &Layer::quantizable);
  resume();
}

void Reviews::resume() {
  queue_ = std::make_shared<Queue>(document_.model(), reviews_);
  document_.jobs().start(
      JobKind::Review, "Reading weights",
      [this, queue = queue_, model = document_.workspace()->sharedModel()](const Job& job) {
        Stage stage(job.progress, "Reading weights", queue->size());
        while (const std::optional<size_t> layer = queue->next(job.progress.stopToken())) {
          auto review = std::make_shared<const LayerReview>(reviewLayer(model->layers[*layer]));
          job.post([this, layer, review] { take(*layer, review); });
          stage.advance();
        }
      });
}

void Reviews::take(size_t layer, const std::shared_ptr<const LayerReview>& review) {
  reviews_[layer] = review;
  if (document_.model().layers[layer].quantizable) --awaitedSuggestions_;
  announceSoon();
}

void Reviews::announceSoon() {
  if (!batch_.isActive()) batch_.start();
}

}  // namespace quantscope
