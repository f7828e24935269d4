#include "ui/tree/columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/diagnoses.h"
#include "ui/document/outliers.h"
#include "ui/document/reviews.h"
#include "ui/document/slide.h"
#include "ui/document/studies.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Number = std::optional<double>;
using Pooling = Unit::Pooling;

const Layer& layerAt(const Document& document, size_t layer) {
  return document.model().layers[layer];
}

const LayerEstimate* estimateAt(const Document& document, size_t layer) {
  const auto& estimate = document.measurements().estimate().value;
  return estimate ? &estimate->layers[layer] : nullptr;
}

std::string nameAt(const Document& document, size_t layer) {
  return layerAt(document, layer).title;
}

std::string operatorAt(const Document& document, size_t layer) {
  return layerAt(document, layer).op;
}

std::string shapeAt(const Document& document, size_t layer) {
  return formatShape(layerAt(document, layer).source.shape);
}

Number parametersAt(const Document& document, size_t layer) {
  return layerAt(document, layer).source.size();
}

template <double Statistics::* kStatistic>
Number statisticAt(const Document& document, size_t layer) {
  const LayerReview* review = document.reviews().of(layer);
  return review ? Number(review->statistics.*kStatistic) : std::nullopt;
}

std::string suggestedAt(const Document& document, size_t layer) {
  if (!layerAt(document, layer).quantizable) return layerAt(document, layer).reason;
  const Suggestion* suggestion = document.reviews().suggestionFor(layer);
  return suggestion ? nameOf(suggestion->scheme.format) : "";
}

Number suggestedBitsAt(const Document& document, size_t layer) {
  const Suggestion* suggestion = document.reviews().suggestionFor(layer);
  return suggestion ? Number(infoOf(suggestion->scheme.format).bits) : std::nullopt;
}

std::string formatAt(const Document& document, size_t layer) {
  return nameOf(shownScheme(document, layer).format);
}

Number bitsAt(const Document& document, size_t layer) {
  if (!layerAt(document, layer).quantizable) return std::nullopt;
  return infoOf(shownScheme(document, layer).format).bits;
}

std::string pinAt(const Document& document, size_t layer) {
  return document.plan().pinned.contains(layerAt(document, layer).id) ? "pinned" : "";
}

std::string activationsAt(const Document& document, size_t layer) {
  return nameOf(shownScheme(document, layer).activations);
}

std::string schemeAt(const Document& document, size_t layer) {
  return describe(shownScheme(document, layer));
}

Number bytesAt(const Document& document, size_t layer) {
  if (document.slide().heldScheme(layer)) return document.slide().heldCosts()[layer].bytes;
  const LayerEstimate* estimate = estimateAt(document, layer);
  return estimate ? Number(estimate->bytes) : std::nullopt;
}

Number weightErrorAt(const Document& document, size_t layer) {
  const LayerEstimate* estimate = estimateAt(document, layer);
  return estimate && layerAt(document, layer).quantizable ? Number(estimate->error.sqnrDb()) : std::nullopt;
}

bool estimateHolds(const Document& document, size_t layer) {
  return document.measurements().currentEstimate(layer) && !document.slide().heldScheme(layer);
}

Number layerErrorAt(const Document& document, size_t layer) {
  const auto& outputs = document.measurements().layerOutputs().value;
  return outputs && (*outputs)[layer] ? Number((*outputs)[layer]->sqnrDb()) : std::nullopt;
}

bool layerErrorHolds(const Document& document, size_t layer) {
  return document.measurements().layerOutputs().holdsFor(layerAt(document, layer), document.plan());
}

Number sensitivityAt(const Document& document, size_t layer) {
  const auto& all = document.studies().sensitivities();
  const auto found = all.find(layer);
  return found != all.end() ? Number(found->second.reached ? found->second.whole.decibels() : INFINITY)
                            : std::nullopt;
}

bool sensitivityHolds(const Document& document, size_t layer) {
  const auto& all = document.studies().sensitivities();
  const auto found = all.find(layer);
  return found == all.end() ||
         (document.studies().isCurrent(found->second) && !document.slide().heldScheme(layer));
}

Number inputSpreadAt(const Document& document, size_t layer) {
  const Outliers::Inputs& inputs = *document.outliers().inputs();
  return layer < inputs.size() && inputs[layer] ? Number(inputs[layer]->spread) : std::nullopt;
}

const LayerTime* timeOf(const Document& document, size_t layer) {
  const auto& times = document.diagnoses().times().value;
  return times && *times && layerAt(document, layer).quantizable ? &(*times)->after[layer] : nullptr;
}

Number timeAt(const Document& document, size_t layer) {
  return timeOf(document, layer) ? Number(timeOf(document, layer)->milliseconds) : std::nullopt;
}

std::string kernelAt(const Document& document, size_t layer) {
  return timeOf(document, layer) ? timeOf(document, layer)->kernel : "";
}

// A layer's kernel also depends on its neighbours.
bool timeHolds(const Document& document, size_t /*layer*/) {
  return document.diagnoses().times().isFor(document.sharedPlan());
}

constexpr Unit kFactor{Pooling::Greatest,
                       [](double value) { return fmt::format("{:.{}f}×", value, value < 10 ? 1 : 0); }, ""};
constexpr Unit kMilliseconds{Pooling::Sum, formatLatency, " (ms)"};
constexpr Unit kCount{Pooling::Sum, [](double value) { return formatCount(std::llround(value)); }, ""};
constexpr Unit kShare{Pooling::MeanByWeights, formatPercent, " (share)"};
constexpr Unit kWidth{Pooling::MeanByWeights, formatNumber, ""};
constexpr Unit kBytes{Pooling::Sum, [](double value) { return formatBytes(std::llround(value)); }, " (bytes)",
                      Ink::Size};
constexpr Unit kDecibels{Pooling::Least, formatDecibels, " (dB)", Ink::Error};

constexpr std::array<ColumnInfo, 19> kColumns{{
    {"Layer", "A stored float tensor, under the name that the file gives it.", 24, nameAt},
    {"Op", "The operator that computes with the tensor.", 8, operatorAt},
    {"Shape", "The tensor's shape as stored.", 0, shapeAt},
    {"Params", "How many values the tensor holds.", 8, nullptr, parametersAt, &kCount},
    {"Values", "A histogram from the least value to the greatest; heights are square roots.", 8},
    {"Outliers", glossary::kOutliers, 8, nullptr, statisticAt<&Statistics::outlierRatio>, &kShare},
    {"Sparsity", glossary::kSparsity, 8, nullptr, statisticAt<&Statistics::sparsity>, &kShare},
    {"Suggested",
     "The format that the error budget allots, or without samples the statistics speak for. It changes "
     "nothing until applied.",
     11, suggestedAt, suggestedBitsAt, &kWidth},
    {"Bits", "The format that the layer gets. Click it, or press a number key.", 10, formatAt, bitsAt,
     &kWidth},
    {"Pin", "The slider, Tune and the suggestions leave a pinned layer as it is.", 4, pinAt},
    {"Activations", "The type of the layer's inputs at run time.", 10, activationsAt},
    {"Scheme", "The format, with every setting that differs from its defaults.", 0, schemeAt},
    {"Size", glossary::kLayerSize, 9, nullptr, bytesAt, &kBytes, estimateHolds},
    {"Weight dB", glossary::kWeightError, 10, nullptr, weightErrorAt, &kDecibels, estimateHolds},
    {"Layer dB", glossary::kLayerError, 0, nullptr, layerErrorAt, &kDecibels, layerErrorHolds},
    {"Sensitivity", glossary::kSensitivity, 10, nullptr, sensitivityAt, &kDecibels, sensitivityHolds},
    {"Input peak", "How many times as far the input's widest channel reaches as its median one.", 10, nullptr,
     inputSpreadAt, &kFactor},
    {"Time", "On one sample, with the nodes without weights that follow. The Time tab measures it.", 9,
     nullptr, timeAt, &kMilliseconds, timeHolds},
    {"Kernel", "The runtime's kernel that takes most of that time.", 14, kernelAt, nullptr, nullptr,
     timeHolds},
}};

// What a group's quantizable layers have in common.
std::string commonWords(const Document& document, Column column, std::span<const size_t> layers) {
  const auto words = infoOf(column).words;
  if (layers.size() == 1) return words(document, layers.front());
  if (column < Column::Suggested) return {};
  std::optional<std::string> common;
  for (const size_t layer : layers) {
    if (!layerAt(document, layer).quantizable) continue;
    std::string own = words(document, layer);
    if (common && own != *common) return "mixed";
    common = std::move(own);
  }
  return common.value_or("");
}

// Rounded weights that change no output lie where the samples never go.
bool isUnreached(const Document& document, Column column, std::span<const size_t> layers, double decibels) {
  if (column != Column::LayerError && column != Column::Sensitivity) return false;
  const Number weights =
      std::isinf(decibels) && decibels > 0 ? numberOf(document, Column::WeightError, layers) : Number();
  return weights && std::isfinite(*weights);
}

}  // namespace

std::span<const ColumnInfo> columnTable() {
  return kColumns;
}

const ColumnInfo& infoOf(Column column) {
  return kColumns.at(static_cast<size_t>(column));
}

MetricValue steadyFigure(const Document& document) {
  const auto& preview = document.measurements().preview().value;
  return preview ? preview->quality.steady : MetricValue();
}

Scheme shownScheme(const Document& document, size_t layer) {
  if (const Scheme* held = document.slide().heldScheme(layer)) return *held;
  const LayerEstimate* estimate = document.measurements().currentEstimate(layer);
  return estimate ? estimate->scheme : document.plan().schemeOf(layerAt(document, layer));
}

std::optional<double> numberOf(const Document& document, Column column, std::span<const size_t> layers) {
  const ColumnInfo& info = infoOf(column);
  Number pooled;
  double weights = 0;
  for (const size_t layer : layers) {
    const Number own = info.number(document, layer);
    if (!own || std::isnan(*own)) continue;
    const double size = *parametersAt(document, layer);
    weights += size;
    if (!pooled) {
      pooled = own;
    } else if (info.unit->pooling == Pooling::MeanByWeights) {
      *pooled += (*own - *pooled) * size / std::max(weights, 1.0);
    } else if (info.unit->pooling == Pooling::Greatest) {
      pooled = std::max(*pooled, *own);
    } else {
      pooled = info.unit->pooling == Pooling::Sum ? *pooled + *own : std::min(*pooled, *own);
    }
  }
  return pooled;
}

Cell cellOf(const Document& document, Column column, std::span<const size_t> layers) {
  const ColumnInfo& info = infoOf(column);
  Cell cell;
  if (info.number) cell.number = numberOf(document, column, layers);
  if (info.words) {
    cell.text = shown(commonWords(document, column, layers));
  } else if (cell.number && isUnreached(document, column, layers, *cell.number)) {
    cell.text = "not run";
  } else if (cell.number && column == Column::Sensitivity) {
    const MetricValue like = document.studies().sensitivities().begin()->second.whole.steady;
    cell.text =
        shown(like.metric->format(like.metric->valueAt(std::pow(10, -*cell.number / 10), like.floatValue)));
    if (std::ranges::any_of(layers, [&](size_t layer) { return document.studies().isPredicted(layer); }))
      cell.text.prepend("≈");
  } else if (cell.number) {
    cell.text = shown(info.unit->write(*cell.number));
  }
  cell.stale =
      info.holds && !std::ranges::all_of(layers, [&](size_t layer) { return info.holds(document, layer); });
  return cell;
}

QString tooltipOf(const Document& document, Column column, size_t layer) {
  const Layer& stored = layerAt(document, layer);
  if (column == Column::Name) {
    QString text = shown(stored.title) + "\n" + shown(shapeAt(document, layer));
    if (stored.title != stored.id.name) text += "\nStored as " + shown(stored.id.name);
    if (!stored.id.graph.empty()) text += "\nIn " + shown(stored.id.graph);
    return stored.nodes.empty() ? text : text + "\nUsed by " + shown(listed(stored.nodes));
  }
  if (column >= Column::Suggested && !stored.quantizable) return shown(stored.reason);
  const Suggestion* suggestion = document.reviews().suggestionFor(layer);
  if (column == Column::Suggested && suggestion)
    return shown(describe(*suggestion)) + "\n" + shown(suggestion->reason);
  if (column >= Column::Time && timeOf(document, layer)) {
    const auto line = [](const LayerTime& time) {
      return shown(formatLatency(time.milliseconds) + " " + time.kernel);
    };
    return "Float: " + line((*document.diagnoses().times().value)->before[layer]) +
           "\nThis plan: " + line(*timeOf(document, layer));
  }
  if (column != Column::Bits && column != Column::WholeScheme) return infoOf(column).meaning;
  const std::string note = estimateHolds(document, layer) ? joined(estimateAt(document, layer)->notes) : "";
  return shown(schemeAt(document, layer)) + (note.empty() ? "" : "\n" + shown(note));
}

}  // namespace quantscope
