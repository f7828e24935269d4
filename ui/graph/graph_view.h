#pragma once

#include <memory>

#include "core/study/diagnose/graph_outline.h"
#include "ui/widgets/pane.h"

class QComboBox;
class QLineEdit;
class QToolButton;

namespace quantscope {

class Document;
class ElidedLabel;
class GraphCanvas;
class IslandBar;

// The model's graph, one block at a time. Its selection is the document's, and it edits nodes without
// weights.
class GraphView : public Pane {
 public:
  explicit GraphView(Document& document);

  const GraphOutline* outline() const { return outline_.get(); }
  GraphCanvas& canvas() const { return *canvas_; }
  void focusSearch();

 private:
  using Member = GraphOutline::Member;

  void refresh() override;
  void setShown(bool shown) override;
  void addKeys();
  void open(size_t block);
  void goTo(size_t node);
  void goToMakerOf(const std::string& result);
  void goUp();
  void select(Member member);
  void followSelection();
  void findNext();
  void showPlace();
  void showActivations();
  void setActivations(int row);
  const GraphOutline::Node* editableNode() const;

  Document& document_;
  GraphCanvas* canvas_;
  IslandBar* islands_;
  QToolButton* up_;
  ElidedLabel* place_;
  QComboBox* activations_;
  QComboBox* colouring_;
  QLineEdit* search_;
  std::shared_ptr<const GraphOutline> outline_;
  size_t block_ = 0;
  std::optional<Member> current_;
  bool selecting_ = false;
};

}  // namespace quantscope
