#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/figure_tables.h"

namespace quantscope {

// Builds a table column by column, over the indices that make its rows.
class Tabulator {
 public:
  using enum FigureTable::Content;

  explicit Tabulator(std::vector<size_t> rows) : rows_(std::move(rows)) {}
  explicit Tabulator(size_t count, const std::function<bool(size_t)>& include = {}) {
    for (size_t i = 0; i < count; ++i) {
      if (!include || include(i)) rows_.push_back(i);
    }
  }

  void add(std::string title, FigureTable::Content content, const std::function<std::string(size_t)>& cell) {
    FigureTable::Column column{std::move(title), content, {}};
    for (const size_t row : rows_) column.cells.push_back(printable(cell(row)));
    if (!std::ranges::all_of(column.cells, &std::string::empty)) table.columns.push_back(std::move(column));
  }

  void addIdentity(const Model& model) {
    add("Layer", Name, [&](size_t i) { return qualifiedName(model, i); });
    add("Op", Text, [&](size_t i) { return model.layers[i].op; });
  }

  void addStatistics(const std::function<const Statistics&(size_t)>& of) {
    const auto brief = [](double value) { return fmt::format("{:.3g}", value); };
    add("Min", Number, [&](size_t i) { return brief(of(i).min); });
    add("Max", Number, [&](size_t i) { return brief(of(i).max); });
    add("Std", Number, [&](size_t i) { return brief(of(i).standardDeviation); });
    add("Kurtosis", Number, [&](size_t i) { return fmt::format("{:.1f}", of(i).kurtosis); });
    add("Outliers", Number, [&](size_t i) { return formatPercent(of(i).outlierRatio); });
    add("Sparsity", Number, [&](size_t i) { return formatPercent(of(i).sparsity); });
  }

  FigureTable table;

 private:
  std::vector<size_t> rows_;
};

}  // namespace quantscope
