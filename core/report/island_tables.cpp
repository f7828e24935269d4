#include "core/report/island_tables.h"

#include "core/report/tabulator.h"

namespace quantscope {
namespace {

using enum FigureTable::Content;

int64_t nodesIn(std::span<const Island> islands) {
  int64_t count = 0;
  for (const Island& island : islands) count += std::ssize(island.nodes);
  return count;
}

}  // namespace

std::string describe(Float32Cause cause) {
  return std::array{"chosen by you",     "would overflow", "a constant that float16 cannot hold",
                    "causes much error", "a precaution",   "not bounded by the samples",
                    "no float16 kernel", "saves casts"}
      .at(static_cast<size_t>(cause));
}

std::string describePrecision(const Report& report) {
  const std::vector<Island>& islands = report.estimate.islands;
  if (report.plan.precision == Precision::Float32) return "float32";
  if (islands.empty()) return "float16 throughout";
  return fmt::format("float16, but for {} in {}", counted(nodesIn(islands), "node"),
                     counted(std::ssize(islands), "float32 island"));
}

FigureTable islandCauseTable(std::span<const Island> islands) {
  std::map<Float32Cause, std::vector<Island>> byCause;
  for (const Island& island : islands) byCause[island.leader().reason.cause].push_back(island);
  const std::vector<std::pair<Float32Cause, std::vector<Island>>> causes(byCause.begin(), byCause.end());
  Tabulator rows(causes.size());
  rows.add("In float32", Text, [&](size_t i) { return describe(causes[i].first); });
  rows.add("Islands", Number, [&](size_t i) { return std::to_string(causes[i].second.size()); });
  rows.add("Nodes", Number, [&](size_t i) { return std::to_string(nodesIn(causes[i].second)); });
  rows.add("The first", Name, [&](size_t i) { return causes[i].second.front().leader().name; });
  rows.add("Its reason", Text, [&](size_t i) { return causes[i].second.front().leader().reason.text; });
  return rows.table;
}

FigureTable islandTable(std::span<const Island> islands) {
  Tabulator rows(islands.size());
  rows.add("Island, by its leading node", Name, [&](size_t i) { return islands[i].leader().name; });
  rows.add("Op", Text, [&](size_t i) { return islands[i].leader().op; });
  rows.add("Nodes", Number, [&](size_t i) { return std::to_string(islands[i].nodes.size()); });
  rows.add("Why it stays float32", Text, [&](size_t i) { return islands[i].leader().reason.text; });
  return rows.table;
}

}  // namespace quantscope
