#include "ui/document/jobs.h"

#include <QCoreApplication>
#include <algorithm>
#include <utility>

namespace quantscope {
namespace {

// A new job need not wait for the one that it replaced, yet a held key cannot pile up threads.
constexpr int kThreadsPerKind = 2;

bool has(const std::vector<JobKind>& kinds, JobKind kind) {
  return std::ranges::count(kinds, kind) > 0;
}

}  // namespace

struct Jobs::Ticket {
  uint64_t number = 0;
  std::stop_source stop;
  std::mutex mutex;
  Activity activity;
};

Jobs::~Jobs() {
  for (auto& [kind, lane] : lanes_) {
    if (lane.current && kind != JobKind::SavePlan) lane.current->stop.request_stop();
  }
}

void Jobs::start(JobKind kind, std::string stage, Work work) {
  for (const JobRule& rule : jobTable()) {
    if (rule.kind == kind || has(rule.givesWayTo, kind)) drop(rule.kind);
  }
  Lane& lane = lanes_[kind];
  lane.current = std::make_shared<Ticket>();
  lane.current->number = ++lastNumber_;
  lane.current->activity.stage = std::move(stage);
  lane.waiting = std::move(work);
  launch(kind);
  Q_EMIT started(kind);
}

void Jobs::drop(JobKind kind) {
  Lane& lane = lanes_[kind];
  if (const auto ticket = std::exchange(lane.current, nullptr)) ticket->stop.request_stop();
  if (lane.waiting) workers_.discard(std::exchange(lane.waiting, nullptr));
}

void Jobs::cancelAll() {
  for (auto& [kind, lane] : lanes_) {
    if (lane.current) lane.current->stop.request_stop();
  }
}

void Jobs::offerTurn(JobKind kind) {
  const JobRule& rule = ruleOf(kind);
  const auto runs = [this](JobKind other) { return isRunning(other); };
  if (phase_ < rule.turn || runs(kind) || std::ranges::any_of(rule.givesWayTo, runs) ||
      std::ranges::any_of(rule.waitsFor, runs))
    return;
  if (const auto& starter = lanes_[kind].starter) starter();
}

void Jobs::outdate(Change change) {
  phase_ = Phase::None;
  for (const JobRule& rule : jobTable()) {
    if (change >= rule.outdatedBy) drop(rule.kind);
  }
}

bool Jobs::reach(Phase phase) {
  if (phase <= phase_) return false;
  phase_ = phase;
  for (const JobRule& rule : jobTable()) {
    if (rule.turn == phase) offerTurn(rule.kind);
  }
  return true;
}

void Jobs::followSelection() {
  for (const JobRule& rule : jobTable()) {
    if (!rule.followsSelection) continue;
    drop(rule.kind);
    lanes_[rule.kind].starter();
  }
}

bool Jobs::isRunning(JobKind kind) const {
  const auto found = lanes_.find(kind);
  return found != lanes_.end() && found->second.current;
}

bool Jobs::isIdle() const {
  return std::ranges::none_of(lanes_, [](const auto& entry) { return entry.second.current != nullptr; });
}

std::optional<Activity> Jobs::activity() const {
  for (const auto& [kind, lane] : lanes_) {
    if (!lane.current) continue;
    if (lane.current->stop.stop_requested()) return Activity{"Stopping"};
    const std::scoped_lock lock(lane.current->mutex);
    return lane.current->activity;
  }
  return std::nullopt;
}

void Jobs::launch(JobKind kind) {
  Lane& lane = lanes_[kind];
  if (!lane.waiting || lane.threads >= kThreadsPerKind) return;
  ++lane.threads;
  workers_.run([this, kind, ticket = lane.current, work = std::exchange(lane.waiting, nullptr)] {
    execute(kind, ticket, work);
  });
}

void Jobs::execute(JobKind kind, const std::shared_ptr<Ticket>& ticket, const Work& work) {
  const uint64_t number = ticket->number;
  const auto listen = [ticket](const std::string& stage, int64_t done, int64_t total) {
    const std::scoped_lock lock(ticket->mutex);
    ticket->activity = {stage, done, total};
  };
  const auto post = [this, kind, number](std::function<void()> result) {
    send([this, kind, number, deliver = std::move(result)] {
      if (isCurrent(kind, number)) deliver();
    });
  };
  Outcome outcome = Outcome::Failed;
  std::string failure;
  try {
    const Job job{Progress(ticket->stop.get_token(), listen), post};
    job.progress.throwIfStopped();
    work(job);
    outcome = Outcome::Done;
  } catch (const Cancelled&) {
    outcome = Outcome::Cancelled;
  } catch (const std::bad_alloc&) {
    failure = "Memory ran out. Close other programs, or use fewer or smaller samples.";
  } catch (const std::exception& error) {
    failure = error.what();
  }
  send([this, kind, number, outcome, failure] { finish(kind, number, outcome, failure); });
}

void Jobs::finish(JobKind kind, uint64_t number, Outcome outcome, const std::string& failure) {
  Lane& lane = lanes_[kind];
  --lane.threads;
  if (!isCurrent(kind, number)) {
    launch(kind);
    return;
  }
  // Even a job that got to its end must not set off the next one after a Cancel.
  const bool stopped = std::exchange(lane.current, nullptr)->stop.stop_requested();
  if (stopped && outcome == Outcome::Done) outcome = Outcome::Cancelled;
  Q_EMIT ended(kind, outcome, failure);
  if (outcome == Outcome::Cancelled) return;
  for (const JobRule& rule : jobTable()) {
    if (has(rule.reads, kind)) drop(rule.kind);
    if (has(rule.reads, kind) || has(rule.givesWayTo, kind) || has(rule.waitsFor, kind)) offerTurn(rule.kind);
  }
}

bool Jobs::isCurrent(JobKind kind, uint64_t number) const {
  return isRunning(kind) && lanes_.at(kind).current->number == number;
}

void Jobs::send(std::function<void()> message) {
  const std::scoped_lock lock(mailMutex_);
  if (mail_.empty()) QCoreApplication::postEvent(this, new QEvent(QEvent::User));
  mail_.push_back(std::move(message));
}

void Jobs::customEvent(QEvent* /*event*/) {
  std::vector<std::function<void()>> messages;
  {
    const std::scoped_lock lock(mailMutex_);
    messages.swap(mail_);
  }
  for (const auto& message : messages) message();
  workers_.discard(std::move(messages));  // a dropped result may be a whole workspace
}

}  // namespace quantscope
