#pragma once

#include <filesystem>

#include "core/plan/data_settings.h"

namespace quantscope {

// What the window opens with. Empty paths mean none.
struct Launch {
  std::filesystem::path model;
  std::filesystem::path plan;
  DataSettings data;    // laid over the plan's
  bool sample = false;  // the bundled sample, in place of `model`
};

// Creates the QApplication, shows the window, and returns the exit status once it closes.
int runWindow(int& argc, char** argv, const Launch& launch);

}  // namespace quantscope
