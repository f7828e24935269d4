#pragma once

#include <QString>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "core/study/diagnose/graph_outline.h"

namespace quantscope {

class Document;

// What the document knows of a graph's nodes, for drawing. It holds until the document changes.
class GraphLooks {
 public:
  enum class Colouring { Width, Sensitivity, Error, Time };

  struct Look {
    QString title;
    QString figure;
    std::optional<double> heat;  // the greater, the stronger its colour
    std::optional<double> bits;  // in its place, where all its layers have one width
    bool selected = false;
    int float32Nodes = 0;  // under float16
  };

  GraphLooks(const Document& document, const GraphOutline& outline, Colouring colouring);

  Look of(GraphOutline::Member member) const;
  std::vector<size_t> layersOf(GraphOutline::Member member) const;  // ascending
  bool isOnIntegers(size_t node) const;

 private:
  void addWidth(Look& look, std::span<const size_t> layers) const;
  void addError(Look& look, GraphOutline::Member member) const;

  const Document& document_;
  const GraphOutline& outline_;
  Colouring colouring_;
  std::unordered_set<std::string_view> inFloat32_;         // results
  std::unordered_map<std::string_view, double> decibels_;  // by tensor
};

}  // namespace quantscope
