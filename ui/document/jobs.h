#pragma once

#include <QObject>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "ui/document/workers.h"

namespace quantscope {

// One job of each kind is current at a time. The status bar speaks for the first that runs.
enum class JobKind {
  Open,
  Samples,
  RestoreSamples,  // for undo and redo
  LoadPlan,
  SavePlan,
  Export,
  Report,
  Tune,
  Measure,  // size, weight error and the preview
  Review,
  Refine,  // layers' own output errors, and the shares of weights and activations
  Uniform,
  Sensitivity,
  Advice,
  Detail,
  Formats,
  Inputs,
  Thumbnail,
};

enum class Outcome { Done, Cancelled, Failed };

struct Activity {
  std::string stage;
  int64_t done = 0;
  int64_t total = 0;  // 0 if unknown
};

// What a job's code has on its worker thread.
struct Job {
  Progress progress;
  // Runs a function on the GUI thread, in order, unless a newer job has replaced this one by then.
  std::function<void(std::function<void()>)> post;
};

// Numbered background jobs, of which the newest of each kind wins. Only the destructor waits.
class Jobs : public QObject {
  Q_OBJECT

 public:
  using Work = std::function<void(const Job&)>;

  ~Jobs() override;

  // `stage` is shown until the work reports its own.
  void start(JobKind kind, std::string stage, Work work);
  // Stops the current job and forgets it: nothing more of it arrives.
  void drop(JobKind kind);
  // Asks every job to stop. What they still post arrives, and they end as cancelled.
  void cancelAll();

  bool isRunning(JobKind kind) const;
  bool isIdle() const;
  std::optional<Activity> activity() const;
  Workers& workers() { return workers_; }

 Q_SIGNALS:
  void started(quantscope::JobKind kind);
  void ended(quantscope::JobKind kind, quantscope::Outcome outcome, const std::string& failure);

 protected:
  void customEvent(QEvent* event) override;

 private:
  struct Ticket;
  struct Lane {
    std::shared_ptr<Ticket> current;
    Work waiting;     // the current job's, while replaced ones still hold the lane's threads
    int threads = 0;  // at work, replaced jobs included
  };

  void launch(JobKind kind);
  void execute(JobKind kind, const std::shared_ptr<Ticket>& ticket, const Work& work);
  void finish(JobKind kind, uint64_t number, Outcome outcome, const std::string& failure);
  bool isCurrent(JobKind kind, uint64_t number) const;
  void send(std::function<void()> message);

  std::map<JobKind, Lane> lanes_;
  uint64_t lastNumber_ = 0;
  std::mutex mailMutex_;
  std::vector<std::function<void()>> mail_;
  Workers workers_;  // last, so that its threads end before the mail is destroyed
};

}  // namespace quantscope
