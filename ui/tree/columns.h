#pragma once

#include <QString>
#include <optional>
#include <span>
#include <string>

#include "core/plan/scheme.h"
#include "core/score/metric.h"
#include "ui/widgets/theme.h"

namespace quantscope {

class Document;
struct Scheme;

enum class Column {
  Name,
  Operator,
  Dimensions,
  Parameters,
  Values,
  Outliers,
  Sparsity,
  Suggested,  // from here on, a tensor that is never quantized shows its reason
  Bits,
  Pin,
  Activations,
  WholeScheme,
  Size,
  WeightError,
  LayerError,
  Sensitivity,
  InputSpread,
  Time,
  Kernel,
};

// How a column's numbers are pooled for a group, and written.
struct Unit {
  enum class Pooling { Sum, Least, Greatest, MeanByWeights };

  Pooling pooling;
  std::string (*write)(double value);
  const char* copiedAs;  // ends the heading on the clipboard, where numbers are bare
  std::optional<Ink> bar;
};

// One row of the column table. A column has words, or a number with a unit; with both it shows the
// words and sorts by the number.
struct ColumnInfo {
  const char* title;
  const char* meaning;
  int width;  // in digits; 0 hides the column at first
  std::string (*words)(const Document&, size_t layer) = nullptr;
  std::optional<double> (*number)(const Document&, size_t layer) = nullptr;
  const Unit* unit = nullptr;
  bool (*holds)(const Document&, size_t layer) = nullptr;  // null: never stale
};

std::span<const ColumnInfo> columnTable();  // in the order of Column
const ColumnInfo& infoOf(Column column);

struct Cell {
  QString text;
  std::optional<double> number;
  bool stale = false;
};

// For one layer, or pooled over a group's.
Cell cellOf(const Document& document, Column column, std::span<const size_t> layers);
std::optional<double> numberOf(const Document& document, Column column, std::span<const size_t> layers);
QString tooltipOf(const Document& document, Column column, size_t layer);

MetricValue steadyFigure(
    const Document& document);  // the whole plan's, by which layers' sensitivities are given

// What the layer really gets once that is known, and until then what is asked for. While the slider is held,
// what it would get there.
Scheme shownScheme(const Document& document, size_t layer);

}  // namespace quantscope
