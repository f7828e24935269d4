#include "app/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "app/arguments.h"
#include "core/base/parse.h"
#include "core/base/stall.h"

namespace quantscope::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

FILE* results = stdout;

size_t widthOf(int descriptor) {
  winsize size{};
  return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

class ProgressBar {
 public:
  void show(const std::string& stage, int64_t done, int64_t total) {
    const std::scoped_lock lock(mutex_);
    // A new stage is always shown, since it may be long and say nothing more.
    if (stage == stage_ && Clock::now() < nextDraw_) return;
    stage_ = stage;
    nextDraw_ = Clock::now() + 100ms;
    std::string line = printable(stage);
    if (total > 0) {
      constexpr int64_t kCells = 24;
      const int64_t percent = std::clamp<int64_t>(100 * done / total, 0, 100);
      line =
          fmt::format("[{:<{}}] {:>3}% {}", std::string(percent * kCells / 100, '='), kCells, percent, line);
    }
    const size_t width = widthOf(STDERR_FILENO);
    draw(fmt::format("{:.{}}", line, width > 1 ? width - 1 : 79));
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    if (drawn_ > 0) draw("");
  }

 private:
  // Spaces wipe what was there, so any terminal will do.
  void draw(const std::string& line) {
    std::fputs(fmt::format("\r{:<{}}\r", line, drawn_).c_str(), stderr);
    drawn_ = line.size();
  }

  std::mutex mutex_;
  std::string stage_;
  Clock::time_point nextDraw_;
  size_t drawn_ = 0;
};

ProgressBar& progressBar() {
  static auto* const bar = new ProgressBar;  // outlives the thread that watches for stalls
  return *bar;
}

// Says which step is slow, so that a Loop that never ends is not taken for a hang of ours.
class StallWatch {
 public:
  void note(const std::string& stage) {
    const std::scoped_lock lock(mutex_);
    stage_ = stage;
    since_ = Clock::now();
  }

  [[noreturn]] void watch() {
    for (std::set<std::string> told;;) {
      std::this_thread::sleep_for(1s);
      const std::scoped_lock lock(mutex_);
      if (!stage_.empty() && Clock::now() - since_ > kStallTime && told.insert(stage_).second)
        tell("note", describeStall(stage_));
    }
  }

 private:
  std::mutex mutex_;
  std::string stage_;
  Clock::time_point since_;
};

// A handler may run on any thread, a library's too, and may do no more than post a semaphore.
std::stop_token stopOnSignals() {
  static sem_t requests;
  sem_init(&requests, 0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // Under nohup, a hangup stays ignored.
    if (std::signal(signal, [](int) { sem_post(&requests); }) == SIG_IGN && signal == SIGHUP)
      std::signal(signal, SIG_IGN);
  }
  const std::stop_source source;
  std::thread([source] {
    const auto awaitRequest = [] {
      while (sem_wait(&requests) != 0) continue;
    };
    awaitRequest();
    source.request_stop();
    // Whoever insists gets out at once, but `timeout` and others send one request twice.
    for (const Clock::time_point patience = Clock::now() + 1s; Clock::now() < patience;) awaitRequest();
    std::_Exit(static_cast<int>(Status::Interrupted));
  }).detach();
  return source.get_token();
}

}  // namespace

Progress terminalProgress() {
  // A file-size limit then fails the write, which cleans up, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const auto stalls = std::make_shared<StallWatch>();
  std::thread([stalls] { stalls->watch(); }).detach();
  return Progress(stopOnSignals(), [stalls, draws = isatty(STDERR_FILENO)](const std::string& stage,
                                                                           int64_t done, int64_t total) {
    stalls->note(stage);
    if (draws) progressBar().show(stage, done, total);
  });
}

void reserveStandardOutput() {
  if (FILE* copy = fdopen(dup(STDOUT_FILENO), "w")) {
    results = copy;
    dup2(STDERR_FILENO, STDOUT_FILENO);
  }
}

void print(std::string_view text) {
  progressBar().clear();
  if (std::fwrite(text.data(), 1, text.size(), results) != text.size() || std::fflush(results) != 0) {
    throw Error(fmt::format("Writing the result failed: {}.", std::generic_category().message(errno)));
  }
}

void tell(std::string_view kind, std::string_view message) {
  progressBar().clear();
  std::vector<std::string> lines;
  for (const std::string_view line : split(trimmed(message), "\n")) lines.push_back(printable(line));
  // Further lines are indented, so that text from a file cannot pose as a message of ours.
  std::fputs(fmt::format("{}: {}\n", kind, fmt::join(lines, "\n  ")).c_str(), stderr);
}

void tellEach(std::string_view kind, const Diagnostics& diagnostics, const std::string& prefix) {
  for (const Diagnostic& diagnostic : diagnostics) tell(kind, prefix + diagnostic.message);
}

size_t terminalWidth() {
  return widthOf(fileno(results));
}

}  // namespace quantscope::cli
