#pragma once

#include "core/precision/island.h"
#include "core/study/diagnose/graph_outline.h"
#include "ui/widgets/pane.h"

class QComboBox;
class QLabel;

namespace quantscope {

class Document;

// Under float16: the float32 islands, why the selected node or island is in one, and a way to overrule that.
class IslandBar : public Pane {
 public:
  // `goTo` gets the result of a node that the graph should show.
  IslandBar(Document& document, const std::function<void(const std::string& result)>& goTo);

  void setNode(const GraphOutline::Node* node);  // may be null

 private:
  void refresh() override;
  std::span<const Island> islands() const;
  const Island* findIsland() const;  // that holds the node; may be null
  void choose(int row);

  Document& document_;
  QComboBox* islands_;
  QComboBox* precision_;
  QLabel* reason_;
  std::optional<Island::Node> node_;  // its reason is unused
};

}  // namespace quantscope
