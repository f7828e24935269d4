#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/data_flags.h"
#include "app/judging_flags.h"
#include "app/plan_flags.h"
#include "app/runtime_flags.h"
#include "core/project/layout.h"
#include "core/project/try_out.h"
#include "core/search/tune.h"

namespace quantscope::cli {

enum class Status { Done = 0, NotMet = 1, Unusable = 2, Failed = 3, Interrupted = 130 };

// What `record` runs, and how much it keeps of each model's feeds.
struct Recording {
  std::filesystem::path folder;
  std::vector<std::string> command;
  int64_t mostFeeds = 2000;
  int64_t mostBytes = 2'000'000'000;
};

// The command line, parsed. Each subcommand reads the part that it declares.
struct Arguments {
  using Command = Status (*)(const Arguments&, const Progress&);

  Command command = nullptr;  // none: the window
  std::vector<std::filesystem::path> models;
  PlanFlags plan;
  DataFlags data;
  RuntimeChoice runtime;

  Recording recording;
  JudgingFlags judging;
  TuneGoal goal;  // but for its limits and command, which are in `judging`

  std::filesystem::path exportTo;
  LayoutKind layout = LayoutKind::Same;

  std::vector<std::filesystem::path> reports;
  std::vector<TryInput> tries;

  int threads = 0;     // 0: all cores
  int64_t memory = 0;  // 0: the usual budget
  bool json = false;
  bool progress = false;
  bool noVerify = false;
  bool noComparison = false;
  bool shortCsv = false;
  bool requireGoal = false;
  bool noCache = false;
  bool explain = false;
  bool all = false;
  bool reasons = false;
  bool spared = false;
  bool sensitivity = false;
  bool predict = false;
  bool sample = false;
};

// None if help or the version was asked for, and has been printed. Throws InputError.
std::optional<Arguments> parseArguments(int argc, char** argv);

}  // namespace quantscope::cli
