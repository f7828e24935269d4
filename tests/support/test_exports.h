#pragma once

#include "core/project/carry_out.h"

namespace quantscope::test {

struct Exported {
  Layout::Files files;
  Estimate estimate;
  Verdict verdict;
};

inline Exported exportModel(const Workspace& workspace, const Plan& plan, const std::filesystem::path& path,
                            Verification verification, const Progress& progress = {}) {
  Project project = Project::of({std::shared_ptr<void>(), &workspace}, plan);
  const ModelResult result =
      carryOut(project, {.verification = verification}, fileLayout(project, path).get(), progress).front();
  return {result.files, result.report.estimate, *result.report.verdict()};
}

inline TuneGoal maxSize(int64_t bytes) {
  return {{{&kMegabytes, Limit::Side::AtMost, static_cast<double>(bytes) / 1e6}}};
}

inline TuneGoal minSqnr(double decibels) {
  return {{{&kSqnr, Limit::Side::AtLeast, decibels}}, TuneGoal::Minimize::FloatWork};
}

}  // namespace quantscope::test
