#pragma once

#include <QObject>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "ui/document/job_table.h"
#include "ui/document/workers.h"

namespace quantscope {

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

// Numbered background jobs, scheduled by jobTable(). The newest of each kind wins. Only the destructor waits.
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

  // `starter` is called at each turn of its kind, and starts a job if a result is missing.
  void provide(JobKind kind, std::function<void()> starter) { lanes_[kind].starter = std::move(starter); }
  void offerTurn(JobKind kind);  // unless it runs, its phase has not come, or it has to wait
  void outdate(Change change);   // and goes back to Phase::None
  bool reach(Phase phase);       // false if it had been reached
  void followSelection();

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
    std::function<void()> starter;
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
  Phase phase_ = Phase::None;
  uint64_t lastNumber_ = 0;
  std::mutex mailMutex_;
  std::vector<std::function<void()>> mail_;
  Workers workers_;  // last, so that its threads end before the mail is destroyed
};

}  // namespace quantscope
