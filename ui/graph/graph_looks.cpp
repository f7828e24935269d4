#include "ui/graph/graph_looks.h"

#include <cmath>
#include <ranges>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/diagnoses.h"
#include "ui/document/focus.h"
#include "ui/tree/columns.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

using Member = GraphOutline::Member;

constexpr double kExactDb = 110;

}  // namespace

GraphLooks::GraphLooks(const Document& document, const GraphOutline& outline, Colouring colouring)
    : document_(document), outline_(outline), colouring_(colouring) {
  if (const auto& estimate = document.measurements().estimate().value;
      estimate && !document.diagnoses().compared()) {
    for (const Island& island : estimate->islands) {
      for (const Island::Node& node : island.nodes) inFloat32_.insert(node.result);
    }
  }
  const auto& path = document.diagnoses().path().value;
  if (colouring != Colouring::Error || !path) return;
  for (const ErrorPath::Point& point : path->points) decibels_[point.tensor] = point.error.sqnrDb();
}

std::vector<size_t> GraphLooks::layersOf(Member member) const {
  std::vector<size_t> layers;
  for (const size_t node : member.isBlock ? std::span(outline_.blocks[member.index].nodes)
                                          : std::span<const size_t>(&member.index, 1))
    std::ranges::copy(outline_.nodes[node].layers, std::back_inserter(layers));
  std::ranges::sort(layers);
  layers.erase(std::ranges::unique(layers).begin(), layers.end());
  return layers;
}

GraphLooks::Look GraphLooks::of(Member member) const {
  Look look;
  if (member.isBlock) {
    const GraphOutline::Block& block = outline_.blocks[member.index];
    look = {shown(block.title), shown(counted(std::ssize(block.nodes), "node"))};
  } else if (const GraphOutline::Node& node = outline_.nodes[member.index];
             node.kind != GraphOutline::Node::Kind::Operator) {
    look = {shown(node.name), shown(lowercase(node.op))};
  } else {
    look.title = node.layers.empty()
                     ? shown(node.op)
                     : shown(document_.model().layers[node.layers.front()].title).remove(".weight");
  }
  for (const size_t node : member.isBlock ? std::span(outline_.blocks[member.index].nodes)
                                          : std::span<const size_t>(&member.index, 1))
    look.float32Nodes += outline_.nodes[node].kind == GraphOutline::Node::Kind::Operator &&
                         inFloat32_.contains(outline_.nodes[node].result);
  const std::vector<size_t> layers = layersOf(member);
  look.selected = std::ranges::any_of(
      layers, [&](size_t layer) { return std::ranges::binary_search(document_.focus().selection(), layer); });
  if (colouring_ == Colouring::Error) {
    addError(look, member);
  } else if (colouring_ == Colouring::Width) {
    addWidth(look, layers);
  } else if (const Cell cell = cellOf(
                 document_, colouring_ == Colouring::Time ? Column::Time : Column::Sensitivity, layers);
             cell.number) {
    look.figure = cell.text;
    look.heat = colouring_ == Colouring::Time ? *cell.number : -std::min(*cell.number, kExactDb);
  }
  if (!member.isBlock && !layers.empty())
    look.figure = (shown(outline_.nodes[member.index].op) + " · " + look.figure).trimmed();
  return look;
}

void GraphLooks::addWidth(Look& look, std::span<const size_t> layers) const {
  if (layers.empty()) return;
  const ComparedFile* file = document_.diagnoses().compared();
  double bits = 32;
  if (file) {
    for (const size_t layer : layers) {
      const QuantizedLayer* stored = file->ofFloatLayer[layer];
      const QString format = stored ? shown(stored->format) : "float";
      look.figure = layer == layers.front() || look.figure == format ? format : "mixed";
      if (stored) bits = std::min(bits, stored->bits);
    }
  } else {
    const Cell cell = cellOf(document_, Column::Bits, layers);
    look.figure = cell.text;
    bits = cell.number.value_or(bits);
  }
  if (look.figure != "mixed") look.bits = bits - 1e-9;
}

// A block has the error that leaves it.
void GraphLooks::addError(Look& look, Member member) const {
  const auto nodes = member.isBlock ? std::span(outline_.blocks[member.index].nodes)
                                    : std::span<const size_t>(&member.index, 1);
  for (const size_t node : std::views::reverse(nodes)) {
    const auto found = decibels_.find(outline_.nodes[node].result);
    if (found == decibels_.end() || found->second > kExactDb) continue;
    look.figure = shown(formatDecibels(found->second));
    look.heat = -std::max(found->second, -kExactDb);
    return;
  }
}

bool GraphLooks::isOnIntegers(size_t node) const {
  const GraphOutline::Node& own = outline_.nodes[node];
  if (const ComparedFile* file = document_.diagnoses().compared()) {
    return std::ranges::any_of(own.layers, [&](size_t layer) {
      return file->ofFloatLayer[layer] && file->ofFloatLayer[layer]->activations != "float";
    });
  }
  const auto& estimate = document_.measurements().estimate().value;
  if (!estimate || own.kind != GraphOutline::Node::Kind::Operator) return false;
  return estimate->integerResults.contains(own.result) ||
         std::ranges::any_of(own.layers, [&](size_t layer) { return estimate->layers[layer].integerKernel; });
}

}  // namespace quantscope
