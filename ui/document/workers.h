#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace quantscope {

// Threads for the window's jobs. A task never queues behind another: if no thread is idle, one is
// added. The heavy loops inside a task still share the process's thread budget.
class Workers {
 public:
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();  // waits for every task

  // The task, and all that it captured, is also destroyed on the worker. It must not throw.
  void run(std::function<void()> task);

  // For a value that may take long to free.
  template <class Value>
  void discard(Value value) {
    run([doomed = std::move(value)] { static_cast<void>(doomed); });
  }

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace quantscope
