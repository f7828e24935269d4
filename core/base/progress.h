#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

#include "core/base/error.h"

namespace quantscope {

// A job's line to whoever started it. The default one never stops and tells nobody.
class Progress {
 public:
  // May be called from several threads at once, and often. A total of 0 means unknown.
  using Listener = std::function<void(const std::string& stage, int64_t done, int64_t total)>;

  Progress() = default;
  explicit Progress(std::stop_token stop, Listener listener = {})
      : stop_(std::move(stop)), listener_(std::move(listener)) {}

  const std::stop_token& stopToken() const { return stop_; }

  void throwIfStopped() const {
    if (stop_.stop_requested()) throw Cancelled();
  }

  // Throws Cancelled once a stop was asked for.
  void report(const std::string& stage, int64_t done = 0, int64_t total = 0) const {
    throwIfStopped();
    if (listener_) listener_(stage, done, total);
  }

  // For inner work that should stop with the job but not speak for it.
  Progress silent() const { return Progress(stop_); }

 private:
  std::stop_token stop_;
  Listener listener_;
};

// Throws Cancelled if the job is stopped while it waits.
template <class TimedMutex>
std::unique_lock<TimedMutex> awaitLock(TimedMutex& mutex, const Progress& progress) {
  std::unique_lock lock(mutex, std::defer_lock);
  while (!lock.try_lock_for(std::chrono::milliseconds(20))) progress.throwIfStopped();
  progress.throwIfStopped();
  return lock;
}

// Counts the steps of one stage, from any thread.
class Stage {
 public:
  Stage(const Progress& progress, std::string name, int64_t total)
      : progress_(progress), name_(std::move(name)), total_(total) {
    progress_.report(name_, 0, total_);
  }

  void advance(int64_t steps = 1) { progress_.report(name_, done_ += steps, total_); }

 private:
  const Progress& progress_;
  std::string name_;
  int64_t total_;
  std::atomic<int64_t> done_ = 0;
};

}  // namespace quantscope
