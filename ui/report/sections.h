#pragma once

#include "core/report/report.h"
#include "ui/report/pages.h"

// The PDF's sections. To add one, write such a function and list it in write_report.cpp.
namespace quantscope::pdf {

// summary_section.cpp
void addSummary(Pages& pages, const Report& report);
void addSettings(Pages& pages, const Report& report);

// map_section.cpp
void addMap(Pages& pages, const Report& report, double height);

// chart_sections.cpp
void addLayerCharts(Pages& pages, const Report& report);
void addUniformPlans(Pages& pages, const Report& report);
void addFrontier(Pages& pages, const Report& report);
void addSensitivity(Pages& pages, const Report& report);
void addHistograms(Pages& pages, const Report& report);

// diagnosis_sections.cpp
void addErrorPath(Pages& pages, const Report& report);
void addBrokenSamples(Pages& pages, const Report& report);
void addOutlierMap(Pages& pages, const Report& report);
void addTimes(Pages& pages, const Report& report);

// text_sections.cpp
void addMetrics(Pages& pages, const Report& report);
void addProvenance(Pages& pages, const Report& report);
void addIslandCauses(Pages& pages, const Report& report);
void addIslands(Pages& pages, const Report& report);
void startAppendix(Pages& pages, const Report& report);
void addOutputs(Pages& pages, const Report& report);
void addVerdict(Pages& pages, const Report& report);
void addAdvice(Pages& pages, const Report& report);
void addLayerTable(Pages& pages, const Report& report);
void addStatistics(Pages& pages, const Report& report);
void addActivations(Pages& pages, const Report& report);
void addGlossary(Pages& pages, const Report& report);

}  // namespace quantscope::pdf
