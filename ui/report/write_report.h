#pragma once

#include <filesystem>

#include "core/report/csv.h"
#include "core/report/report.h"

namespace quantscope {

// Builds the report and writes it atomically: a PDF or a CSV, by the path's extension. Safe on a
// worker thread; needs a QGuiApplication (an offscreen one will do) for the PDF's fonts.
void writeReport(const Workspace& workspace, const Plan& plan, Findings findings,
                 const std::filesystem::path& path, const Progress& progress = {},
                 CsvForm form = CsvForm::Whole);

// The two steps apart, to write one report in several forms. Both throw InputError for another extension.
ReportDepth reportDepthFor(const std::filesystem::path& path);
void writeReport(const Report& report, const std::filesystem::path& path, const Progress& progress = {},
                 CsvForm form = CsvForm::Whole);

}  // namespace quantscope
