#pragma once

#include "app/arguments.h"

// Each subcommand lies in the file of its name.
namespace quantscope::cli {

Status runInspect(const Arguments& arguments, const Progress& progress);
Status runQuantize(const Arguments& arguments, const Progress& progress);
Status runSensitivity(const Arguments& arguments, const Progress& progress);
Status runTune(const Arguments& arguments, const Progress& progress);
Status runCompare(const Arguments& arguments, const Progress& progress);
Status runReport(const Arguments& arguments, const Progress& progress);
Status runRecord(const Arguments& arguments, const Progress& progress);

// Tells of the error, and returns the exit status that it stands for.
Status explainFailure(const std::exception& error, const std::string& prefix = {});

}  // namespace quantscope::cli
