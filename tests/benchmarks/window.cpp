// Times the real window: window [MODEL [SAMPLES [TARGET]]]. Without a display it draws offscreen.

#include <fmt/format.h>

#include <QApplication>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QScrollBar>
#include <QSlider>
#include <QTabWidget>
#include <QTemporaryDir>
#include <QTreeView>
#include <QWindow>
#include <algorithm>
#include <atomic>
#include <ctime>
#include <fstream>
#include <numeric>
#include <thread>

#include "core/base/clock.h"
#include "core/plan/edits.h"
#include "ui/document/edits.h"
#include "ui/document/exports.h"
#include "ui/document/focus.h"
#include "ui/document/predictions.h"
#include "ui/document/slide.h"
#include "ui/widgets/plain_text.h"
#include "ui/window/main_window.h"

using namespace quantscope;

namespace {

constexpr size_t kMostEdits = 12;
constexpr int kPauseMs = 2000;      // between a figure and the next edit
constexpr size_t kEditsInARow = 6;  // after which the user waits for all that follows
constexpr int kScrollSteps = 50;

double millisecondsOf(const QElapsedTimer& clock) {
  return static_cast<double>(clock.nsecsElapsed()) / 1e6;
}

void waitUntil(const std::function<bool()>& condition) {
  while (!condition()) QApplication::processEvents(QEventLoop::WaitForMoreEvents);
}

// Mapped files do not count: the system drops their pages when it needs room.
class HeapWatch {
 public:
  int64_t takePeakBytes() { return peak_.exchange(0); }

 private:
  std::atomic<int64_t> peak_ = 0;
  std::jthread watcher_{[this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      std::ifstream status("/proc/self/status");
      std::string word;
      while (status >> word && word != "RssAnon:") {
      }
      if (int64_t kibibytes = 0; status >> kibibytes) peak_ = std::max(peak_.load(), kibibytes * 1024);
    }
  }};
};

// Finds the longest gap between the ticks of a timer that wants to fire every millisecond, and reports it
// with the peak heap.
class StallWatch {
 public:
  StallWatch() {
    timer_.setTimerType(Qt::PreciseTimer);
    QObject::connect(&timer_, &QTimer::timeout, [this] { tick(); });
    timer_.start(1);
    sinceTick_.start();
  }

  void restart() {
    tick();
    longest_ = busiest_ = 0;
  }

  void report(std::string_view phase) {
    tick();
    fmt::print("{:<42}{:>27.1f} ms ({:.1f} ms of CPU), heap {} MB\n", fmt::format("Longest stall, {}", phase),
               std::exchange(longest_, 0), std::exchange(busiest_, 0), heap_.takePeakBytes() / 1'000'000);
  }

 private:
  void tick() {
    longest_ = std::max(longest_, millisecondsOf(sinceTick_));
    const double worked = threadMilliseconds();
    busiest_ = std::max(busiest_, worked - std::exchange(workedAtTick_, worked));
    sinceTick_.start();
  }

  HeapWatch heap_;
  QTimer timer_;
  QElapsedTimer sinceTick_;
  double workedAtTick_ = threadMilliseconds();
  double longest_ = 0;
  double busiest_ = 0;
};

void report(std::string_view what, std::vector<double> times) {
  if (times.empty()) return;
  std::ranges::sort(times);
  fmt::print("{:<42}median {:>6.1f}, worst {:>6.1f} ms\n", what, times[times.size() / 2], times.back());
}

// With the latency. The studies that follow are left running, as they would be under a user's next edit.
void waitForFigures(Document& document) {
  using enum JobKind;
  waitUntil([&] {
    return std::ranges::none_of(std::array{Open, Review, Allot, Measure, Refine, Latency},
                                [&](JobKind kind) { return document.jobs().isRunning(kind); });
  });
}

void pause() {
  QEventLoop loop;
  QTimer::singleShot(kPauseMs, &loop, &QEventLoop::quit);
  loop.exec();
}

void timeEdits(Document& document) {
  std::vector<size_t> all(document.model().layers.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<size_t> layers = quantizableAmong(document.model(), all);
  const Measurements& figures = document.measurements();
  std::vector<double> toPrediction;
  std::vector<double> toWeightError;
  std::vector<double> toOutputError;
  std::vector<double> processorTimes;
  for (size_t index = 0; index < layers.size(); index += (layers.size() - 1) / kMostEdits + 1) {
    if (index > 0 && toOutputError.size() % kEditsInARow == 0) waitForFigures(document);
    const std::clock_t start = std::clock();
    document.focus().reveal({layers[index]});
    pause();
    const bool isNarrow =
        document.plan().schemeOf(document.model().layers[layers[index]]).format == Format::Int4;
    QElapsedTimer clock;
    clock.start();
    setFormat(document, document.focus().selection(), isNarrow ? Format::Int8 : Format::Int4);
    const size_t edits = toWeightError.size() + 1;
    // Either figure may come first.
    const auto hasCome = [&](const auto& figure, std::vector<double>& times) {
      const bool isIn = figure.isFor(document.sharedPlan()) || !document.jobs().isRunning(JobKind::Measure);
      if (isIn && times.size() < edits) times.push_back(millisecondsOf(clock));
      return isIn;
    };
    waitUntil([&] {
      if (toPrediction.size() < edits &&
          (document.predictions().forecast() || figures.preview().isFor(document.sharedPlan())))
        toPrediction.push_back(millisecondsOf(clock));
      const bool hasWeightError = hasCome(figures.estimate(), toWeightError);
      return hasCome(figures.preview(), toOutputError) && hasWeightError;
    });
    processorTimes.push_back(1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  waitForFigures(document);
  report("Edit to predicted size and error", toPrediction);
  report("Edit to weight error", toWeightError);
  report("Edit to first output error", toOutputError);
  report("Edit and its pause, CPU", processorTimes);
}

double timeWithRepaint(QWidget& widget, const std::function<void()>& act) {
  const double before = threadMilliseconds();
  act();
  widget.repaint();
  return threadMilliseconds() - before;
}

void timeTree(Document& document, const MainWindow& window) {
  const auto views = window.findChildren<QTreeView*>();
  QTreeView& tree = **std::ranges::find(views, "Layers", &QWidget::accessibleName);
  QScrollBar& bar = *tree.verticalScrollBar();
  std::vector<double> times;
  for (int step = 0; step <= kScrollSteps; ++step)
    times.push_back(
        timeWithRepaint(*tree.viewport(), [&] { bar.setValue(bar.maximum() * step / kScrollSteps); }));
  report("Scroll and repaint, CPU", std::exchange(times, {}));

  auto* filter = window.findChild<QLineEdit*>("filter");
  const QString name = shown(document.model().layers.back().id.name);
  for (qsizetype length = name.size(); length >= 0; --length)
    times.push_back(timeWithRepaint(*tree.viewport(), [&] { filter->setText(name.left(length)); }));
  report("Filter keystroke and repaint, CPU", times);
  const auto editAll = [&] { setFormat(document, document.focus().selection(), Format::Int6); };
  report("Select all, then edit all, CPU", {timeWithRepaint(*tree.viewport(), [&] { tree.selectAll(); }),
                                            timeWithRepaint(*tree.viewport(), editAll)});
}

// A step is from the hand's move until all that follows it has been painted.
void timeSlider(Document& document, MainWindow& window) {
  waitUntil([&] { return !document.jobs().isRunning(JobKind::Ladder); });
  QSlider& slider = *window.findChild<QSlider*>();
  auto& views = *window.findChild<QTabWidget*>("modelViews");
  for (const int tab : {1, 0}) {
    views.setCurrentIndex(tab);
    QApplication::processEvents();
    slider.setSliderDown(true);
    std::vector<double> times;
    for (int rung = slider.maximum(); rung >= 0; --rung) {
      QElapsedTimer clock;
      clock.start();
      slider.setValue(rung);
      QApplication::processEvents();  // the panes refresh
      QApplication::processEvents();  // and are painted
      times.push_back(millisecondsOf(clock));
    }
    document.slide().abandon();
    slider.setSliderDown(false);
    report(fmt::format("Slider, {} steps over the {}", times.size(), views.tabText(tab).toStdString()),
           times);
  }
}

// Each pair of views stays open while its figures arrive, and then follows an edit.
void visitViews(Document& document, const MainWindow& window, StallWatch& stalls) {
  auto& upper = *window.findChild<QTabWidget*>("modelViews");
  auto& lower = *window.findChild<QTabWidget*>("planTabs");
  const auto waitForViews = [&] {
    using enum JobKind;
    QApplication::processEvents();
    waitUntil([&] {
      return std::ranges::none_of(
          std::array{Measure, Graph, Path, Broken, Difference, Latency, Times, Outliers},
          [&](JobKind kind) { return document.jobs().isRunning(kind); });
    });
  };
  for (int tab = 1; tab < upper.count() && upper.isTabVisible(tab); ++tab) {
    upper.setCurrentIndex(tab);
    lower.setCurrentIndex(tab % lower.count());
    waitForViews();
    document.undoStack().undo();
    waitForViews();
    stalls.report((upper.tabText(tab) + ", " + lower.tabText(lower.currentIndex())).toStdString());
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (qEnvironmentVariableIsEmpty("DISPLAY") && qEnvironmentVariableIsEmpty("WAYLAND_DISPLAY"))
    qputenv("QT_QPA_PLATFORM", "offscreen");
  const QApplication application(argc, argv);
  const QTemporaryDir scratch;
  Document document;
  MainWindow window(document, scratch.path());
  window.setWindowState(Qt::WindowNoState);
  window.resize(1366, 768);
  window.show();
  waitUntil([&] { return window.windowHandle()->isExposed(); });
  window.repaint();
  QObject::connect(&document, &Document::noticed, [](const Notice& notice) {
    if (notice.severity == Notice::Severity::Error) fmt::print(stderr, "{}\n", notice.text);
  });

  StallWatch stalls;
  QElapsedTimer clock;
  clock.start();
  document.open(argc > 1 ? OpenRequest{argv[1], {}, {argc > 2 ? argv[2] : ""}} : bundledSample());
  waitUntil([&] { return !document.jobs().isRunning(JobKind::Open); });
  if (!document.isOpen() || document.model().layers.empty()) return 2;
  fmt::print("{}: {} nodes, {} float tensors\n", document.model().path.string(), document.model().nodeCount,
             document.model().layers.size());
  fmt::print("{:<42}{:>27.1f} ms\n", "Open to tree", millisecondsOf(clock));
  if (argc > 3) document.edit("Target", withTarget(document.plan(), findTarget(argv[3])));
  waitForFigures(document);
  stalls.report("opening");

  timeSlider(document, window);
  timeTree(document, window);
  document.undoStack().undo();
  waitForFigures(document);
  stalls.restart();
  timeEdits(document);
  stalls.report("editing");
  visitViews(document, window, stalls);

  document.exports().writeModel(toPath(scratch.filePath("quantized.onnx")));
  waitUntil([&] { return !document.jobs().isRunning(JobKind::Export); });
  stalls.report("exporting");
}
