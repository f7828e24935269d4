#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/score/metric.h"
#include "core/score/task/box_matching.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

constexpr DetectionRule kForPrecision{0.001F, true};  // Ultralytics' defaults for validation
constexpr int kMostOfAClass = 100;                    // in one picture, as in COCO
constexpr int kRecallSteps = 100;

// One sample's part in the curves of all samples.
struct MatchedPictures {
  std::vector<int64_t> truths;  // the class of each labelled object
  std::vector<BoxMatch> expected;
  std::vector<BoxMatch> actual;
};

std::vector<BoxMatch> matchOutputs(const Observation& seen, std::span<const Tensor> outputs,
                                   std::span<const Detection> truths) {
  std::vector<Detection> found;
  std::map<std::pair<int64_t, int64_t>, int> counts;
  for (const Detection& detection : detectionsOf(*seen.task.boxes, outputs, kForPrecision)) {
    if (detection.item < std::ssize(seen.frames) &&
        ++counts[{detection.item, detection.label}] <= kMostOfAClass)
      found.push_back(inPicture(detection, seen.frames[detection.item]));
  }
  return matchBoxes(truths, found);
}

Metric::Sums readMatches(const Observation& seen) {
  if (!seen.task.boxes || seen.frames.empty()) return {};
  MatchedPictures matched;
  std::vector<Detection> truths;
  for (int64_t item = 0; item < std::ssize(seen.labels); ++item) {
    for (const LabelledBox& box : std::get<LabelledBoxes>(seen.labels[item])) {
      truths.push_back({.box = box.corners, .label = box.label, .item = item, .isCrowd = box.isCrowd});
      if (!box.isCrowd) matched.truths.push_back(box.label);
    }
  }
  matched.expected = matchOutputs(seen, seen.expected, truths);
  matched.actual = matchOutputs(seen, seen.actual, truths);
  const size_t bytes = (matched.expected.size() + matched.actual.size()) * sizeof(BoxMatch);
  return {.labelled = true, .records = SampleRecords::of(std::move(matched), bytes)};
}

// The detections of one model in all samples, by class and with the surest first.
class PrecisionCurves {
 public:
  PrecisionCurves(std::span<const Metric::Sums> samples, std::vector<BoxMatch> MatchedPictures::* side) {
    for (size_t sample = 0; sample < samples.size(); ++sample) {
      const auto& matched = samples[sample].records.as<MatchedPictures>();
      for (const int64_t label : matched.truths) classes_[label].truths.push_back(sample);
      for (const BoxMatch& match : matched.*side) classes_[match.label].matches.emplace_back(match, sample);
    }
    std::erase_if(classes_, [](const auto& entry) { return entry.second.truths.empty(); });
    for (auto& [label, own] : classes_)
      std::ranges::stable_sort(own.matches, std::greater(),
                               [](const auto& match) { return match.first.score; });
  }

  // Over the first levels, and the classes that the samples which count show.
  double meanPrecision(size_t levels, const SampleFilter& counts) const {
    Share mean;
    for (const auto& [label, own] : classes_) {
      const int64_t truths = std::ranges::count_if(own.truths, counts);
      std::vector<BoxMatch> matches;
      for (const auto& [match, sample] : own.matches) {
        if (counts(sample)) matches.push_back(match);
      }
      for (size_t level = 0; level < levels && truths > 0; ++level) {
        mean.part += averagePrecision(precisionsAtHits(matches, level), truths);
        ++mean.whole;
      }
    }
    return mean.part / mean.whole;
  }

 private:
  struct OfClass {
    std::vector<size_t> truths;  // the sample of each
    std::vector<std::pair<BoxMatch, size_t>> matches;
  };

  static double averagePrecision(const std::vector<double>& precisions, int64_t truths) {
    double sum = 0;
    size_t hit = 0;
    for (int step = 0; step <= kRecallSteps; ++step) {
      // In floating point, to round as pycocotools does.
      while (static_cast<double>(hit + 1) / static_cast<double>(truths) < step * (1.0 / kRecallSteps)) ++hit;
      if (hit < precisions.size()) sum += precisions[hit];
    }
    return sum / (kRecallSteps + 1);
  }

  std::map<int64_t, OfClass> classes_;
};

template <size_t kLevels>
std::pair<Mean, double> poolMatches(std::span<const Metric::Sums> samples) {
  const PrecisionCurves actual(samples, &MatchedPictures::actual);
  return {jackknife(samples.size(),
                    [&](const SampleFilter& counts) { return actual.meanPrecision(kLevels, counts); }),
          PrecisionCurves(samples, &MatchedPictures::expected).meanPrecision(kLevels, [](size_t) {
            return true;
          })};
}

std::string formatPrecision(double value) {
  return fmt::format("{:.3f}", value);
}

}  // namespace

const Metric kMap{
    .name = "map",
    .title = "mAP",
    .meaning = "COCO's mean average precision against the labelled boxes, over IoUs of 0.5 to 0.95.",
    .read = readMatches,
    .pool = poolMatches<kOverlapLevels>,
    .standIn = &kBoxAgreement,
    .guess = loseHalfOfTheChanges,
    .format = formatPrecision,
    .response = Metric::Response::Flips,
    .most = 1,
};

const Metric kMap50{
    .name = "map50",
    .title = "mAP at 0.5",
    .meaning = "COCO's mean average precision against the labelled boxes, at an IoU of 0.5.",
    .read = readMatches,
    .pool = poolMatches<1>,
    .standIn = &kBoxAgreement,
    .guess = loseHalfOfTheChanges,
    .format = formatPrecision,
    .response = Metric::Response::Flips,
    .most = 1,
};

}  // namespace quantscope
