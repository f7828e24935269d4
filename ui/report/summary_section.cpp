#include <fmt/format.h>

#include <QDate>
#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/base/version.h"
#include "core/model/model_traits.h"
#include "core/plan/target.h"
#include "ui/report/sections.h"
#include "ui/widgets/plain_text.h"

namespace quantscope::pdf {
namespace {

struct Grade {
  double leastDb;
  const char* words;
  QColor colour;
};

constexpr std::array<Grade, 4> kGrades{{
    {40, "which is negligible for most uses", kGreen},
    {25, "which is small", kGreen},
    {15, "which can be noticed: check the task's own measure before release", kOrange},
    {-std::numeric_limits<double>::infinity(), "which is large: results are likely to suffer", kOrange},
}};

// The figures of the first page: the exported file's where there is one, and else the preview's.
struct Headline {
  explicit Headline(const Report& report)
      : verdict(report.verdict()),
        floatBytes(report.model->fileBytes),
        bytes(verdict ? verdict->bytes : report.estimate.fileBytes),
        quality(report.quality()),
        goal(report.goal()) {
    if (quality && quality->figures.empty()) quality = nullptr;
    if (const MetricValue first = report.metrics().front();
        first.metric != &kSqnr && first.metric != &kMegabytes && first.metric != &kLatency)
      task = first;
    if (verdict && verdict->decibelsLostToOptimizations(*report.model) > kToleratedLossDb)
      worseWhenOptimizedDb = verdict->optimized->sqnrDb();
  }

  double compression() const { return static_cast<double>(floatBytes) / static_cast<double>(bytes); }
  std::optional<double> latencyRatio() const { return verdict ? verdict->latencyRatio() : std::nullopt; }
  const Grade& grade() const {
    return *std::ranges::find_if(kGrades,
                                 [&](const Grade& grade) { return !(quality->sqnrDb() < grade.leastDb); });
  }

  const Verdict* verdict;
  int64_t floatBytes;
  int64_t bytes;
  const Quality* quality;
  GoalCheck goal;
  std::optional<MetricValue> task;  // the headline, where that says more than the SQNR
  std::optional<double> worseWhenOptimizedDb;
};

std::string errorInWords(double decibels) {
  const double percent = 100 * std::pow(10, -decibels / 20);
  if (percent >= 99.5) return "as much as the output itself, or more";
  return percent < 0.01 ? "less than 0.01%" : fmt::format("{:.2g}%", percent);
}

std::string sizeSentence(const Headline& headline) {
  const double ratio = headline.compression();
  const std::string sizes =
      fmt::format("{} becomes {}", formatBytes(headline.floatBytes), formatBytes(headline.bytes));
  return ratio >= 1.05  ? fmt::format("This plan makes the model {:.1f} times smaller: {}.", ratio, sizes)
         : ratio > 0.99 ? fmt::format("This plan hardly changes the model's size: {}.", sizes)
                        : fmt::format("This plan makes the model larger: {}.", sizes);
}

std::string errorSentences(const Headline& headline) {
  if (!headline.quality) return " The model was not run, so nothing is known of the effect on its results.";
  const Quality& quality = *headline.quality;
  const std::string samples = basisOf(&quality);
  std::string text;
  if (const std::optional<MetricValue>& task = headline.task) {
    const std::string interval = describeInterval(*task);
    text =
        fmt::format(" On {} its {} is {}, where the original has {}{}.", samples, inSentence(*task->metric),
                    formatValue(*task->metric, task->value), formatValue(*task->metric, task->floatValue),
                    interval.empty() ? "" : "; on more samples, expect " + interval);
  } else if (quality.sqnrDb() == std::numeric_limits<double>::infinity()) {
    text = fmt::format(" On {} its output is exactly the original's.", samples);
  } else {
    text = fmt::format(" On {} its output differs from the original's by {}, {}.", samples,
                       errorInWords(quality.sqnrDb()), headline.grade().words);
  }
  if (quality.ruined() && headline.task)
    text += " It does its task far worse, and should not be used as it is.";
  if (quality.synthetic)
    text += " Synthetic inputs are random numbers, so real data may behave quite differently.";
  return text;
}

std::string fileSentences(const Headline& headline) {
  if (!headline.verdict) return " These figures are a preview: no exported file was checked for this report.";
  if (!headline.verdict->passed())
    return " The exported file failed its verification and should not be used.";
  if (!headline.verdict->unoptimized) return " The file was exported, but not run.";
  if (headline.worseWhenOptimizedDb) {
    return fmt::format(
        " The exported file does worse at the runtime's default settings, where it differs by {}.",
        errorInWords(*headline.worseWhenOptimizedDb));
  }
  const std::string verified = " The exported file was reopened, run and found to behave as previewed";
  const std::optional<double> ratio = headline.latencyRatio();
  if (!ratio) return verified + ".";
  return verified + (*ratio < 0.9    ? fmt::format("; it runs {:.1f} times as fast.", 1 / *ratio)
                     : *ratio > 1.15 ? fmt::format("; it is slower, taking {:.1f} times as long.", *ratio)
                                     : "; its speed is about the same.");
}

void addConclusion(Pages& pages, const Headline& headline) {
  constexpr double kInset = 130;
  const Standing standing = headline.goal.standing();
  const bool hasGoal = !headline.goal.parts.empty();
  const std::string text = (hasGoal ? fmt::format("The goal is {}. ", nameOf(standing)) : "") +
                           sizeSentence(headline) + errorSentences(headline) + fileSentences(headline);
  const bool failed = (headline.verdict && !headline.verdict->passed()) || headline.worseWhenOptimizedDb ||
                      (headline.quality && headline.quality->ruined());
  const QColor accent = failed || standing == Standing::Missed ? kOrange
                        : hasGoal && standing == Standing::Met ? kGreen
                        : headline.quality && !headline.quality->synthetic
                            ? (headline.task ? kBlue : headline.grade().colour)
                            : kGrey;
  const QStringList lines = kLead.wrapped(shown(text), Pages::kWidth - 2.5 * kInset);
  pages.place(lines.size() * kLead.lineHeight() + 2 * kInset, [=](QPainter& painter, const QRectF& area) {
    painter.fillRect(area, kShade);
    painter.fillRect(QRectF(area.topLeft(), QSizeF(35, area.height())), accent);
    kLead.draw(painter, area.adjusted(1.5 * kInset, kInset, 0, 0), lines);
  });
}

struct Tile {
  std::string title;
  std::string after;
  std::string before;
};

std::vector<Tile> tilesOf(const Headline& headline, const Report& report) {
  std::vector<Tile> tiles{
      {"File size", formatBytes(headline.bytes), "before: " + formatBytes(headline.floatBytes)}};
  const Quality* quality = headline.quality;
  if (quality && quality->steady.metric != &kSqnr &&
      (!headline.task || headline.task->metric != quality->steady.metric)) {
    tiles.push_back({std::string(quality->steady.metric->title),
                     formatValue(*quality->steady.metric, quality->steady.value),
                     describeInterval(quality->steady)});
  } else {
    tiles.push_back({"Output SQNR", quality ? formatDecibels(quality->sqnrDb()) : "unknown",
                     quality ? "higher is better" : "the model was not run"});
  }
  if (const std::optional<MetricValue>& task = headline.task) {
    tiles.insert(tiles.begin() + 1,
                 {std::string(task->metric->title), formatValue(*task->metric, task->value),
                  "before: " + formatValue(*task->metric, task->floatValue)});
  }
  if (const std::optional<double> ratio = headline.latencyRatio()) {
    const Latency& latency = *headline.verdict->latency;
    tiles.push_back(
        {headline.verdict->promptLatency ? "Speed of one token" : "Speed", describeSpeed(*ratio),
         formatLatency(latency.floatMilliseconds) + " → " + formatLatency(latency.milliseconds())});
  } else {
    tiles.push_back(
        {"Bits a weight", fmt::format("{:.1f}", report.estimate.bitsPerWeight), "scales included"});
  }
  return tiles;
}

void drawTiles(QPainter& painter, const QRectF& area, const std::vector<Tile>& tiles) {
  constexpr double kGap = 90;
  constexpr Type kFigure{165, true, kBlue};
  QRectF box(area.topLeft(), QSizeF((area.width() + kGap) / tiles.size() - kGap, area.height()));
  for (const Tile& tile : tiles) {
    painter.setPen(QPen(kGrey, 6));
    painter.setBrush(Qt::NoBrush);
    painter.drawRoundedRect(box, 30, 30);
    const QRectF line(box.left(), box.center().y(), box.width(), 0);
    kBodyBold.draw(painter, line.translated(0, -180), shown(tile.title), Qt::AlignHCenter);
    kFigure.draw(painter, line, shown(tile.after), Qt::AlignHCenter);
    kCaption.draw(painter, line.translated(0, 180), shown(tile.before), Qt::AlignHCenter);
    box.translate(box.width() + kGap, 0);
  }
}

Facts settingsOf(const Report& report) {
  Facts facts = planFacts(report);
  const Target& target = findTarget(report.plan.target);
  const Scheme& scheme = report.plan.defaults;
  if (!usesDefaultScheme(report)) return facts;
  if (scheme == target.defaults) facts.front().second += fmt::format(" ({})", target.description);
  if (infoOf(scheme.format).hasScale()) {
    facts.insert(
        facts.begin() + 2,
        {"Grid", fmt::format("{}, scales by {}, {} range, {} rounding",
                             scheme.isSymmetric() ? "symmetric" : "asymmetric", nameOf(scheme.granularity),
                             nameOf(scheme.weightRange()), nameOf(scheme.rounding))});
  }
  return facts;
}

// As many as the first page has room for; a later section has them all.
void addConcerns(Pages& pages, const Report& report) {
  constexpr int kLines = 2;
  const double needed = (kLines + 2) * kBody.lineHeight();
  Diagnostics all = report.verdict() ? report.verdict()->failures : Diagnostics();
  append(all, report.warnings);
  std::vector<std::string> concerns = messagesOf(all);
  for (const Advice& advice : report.advice) concerns.push_back(advice.message);
  if (concerns.empty() || pages.roomLeft() < needed + 500) return;
  pages.heading("To keep in mind", {}, 0);
  size_t shown = 0;
  for (; shown < std::min<size_t>(concerns.size(), 3) && pages.roomLeft() > needed; ++shown)
    pages.bullet(concerns[shown], kLines);
  if (shown < concerns.size()) {
    pages.paragraph(fmt::format("“Advice and warnings” has {} more.", concerns.size() - shown), kCaption);
  }
}

}  // namespace

void addSummary(Pages& pages, const Report& report) {
  const Headline headline(report);
  pages.paragraph(kTitle.elided(shown(titleOfModel(report.model->path)), Pages::kWidth).toStdString(),
                  kTitle);
  pages.paragraph(fmt::format("Quantization report  ·  {}  ·  Quantscope {}",
                              QDate::currentDate().toString(Qt::ISODate).toStdString(), kVersion),
                  {kLead.size, false, kMuted});
  pages.space(40);
  addConclusion(pages, headline);
  pages.space(90);
  pages.place(580, [tiles = tilesOf(headline, report)](QPainter& painter, const QRectF& area) {
    drawTiles(painter, area, tiles);
  });
  pages.space(110);
  pages.facts(outcomeFacts(report));
  constexpr double kConcernsHeight = 950;
  const bool hasConcerns = !report.warnings.empty() || !report.advice.empty();
  pages.heading("Where the bytes and the error are", {}, 0);
  addMap(pages, report, std::max(pages.roomLeft() - (hasConcerns ? kConcernsHeight : 0), 1500.0));
  addConcerns(pages, report);
  pages.breakPage();
}

void addSettings(Pages& pages, const Report& report) {
  pages.heading("Model", {}, 0);
  pages.facts(modelFacts(*report.model));
  pages.heading("Settings and samples", {}, 0);
  pages.facts(settingsOf(report));
}

}  // namespace quantscope::pdf
