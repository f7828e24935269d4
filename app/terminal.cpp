#include "app/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "app/arguments.h"
#include "core/base/parse.h"
#include "core/base/process.h"
#include "core/base/stall.h"
#include "core/base/time_left.h"

namespace quantscope::cli {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

FILE* results = stdout;
std::atomic<bool> mayLoop = false;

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
          fmt::format("[{:<{}}] {:>3}% {}", std::string(percent * kCells / 100, '='), kCells, percent, line) +
          timeLeft_.after(stage, done, total);
    }
    const size_t width = columnsOf(stderr);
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
  TimeLeft timeLeft_;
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
        tell("note", describeStall(stage_, mayLoop));
    }
  }

 private:
  std::mutex mutex_;
  std::string stage_;
  Clock::time_point since_;
};

}  // namespace

Progress terminalProgress(bool alwaysDraws) {
  const auto stalls = std::make_shared<StallWatch>();
  std::thread([stalls] { stalls->watch(); }).detach();
  return Progress(stopOnSignals(static_cast<int>(Status::Interrupted)),
                  [stalls, draws = alwaysDraws || isTerminal(stderr)](const std::string& stage, int64_t done,
                                                                      int64_t total) {
                    stalls->note(stage);
                    if (draws) progressBar().show(stage, done, total);
                  });
}

void expectALoop() {
  mayLoop = true;
}

void reserveStandardOutput() {
  results = takeStandardOutput();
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
  return columnsOf(results);
}

}  // namespace quantscope::cli
