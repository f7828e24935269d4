#pragma once

#include "ui/widgets/pane.h"

namespace quantscope {

class Document;
class FactGrid;
struct Port;

QString describePorts(const std::vector<Port>& ports);  // a line for each

// The file and its graph.
class FactsPane : public Pane {
 public:
  explicit FactsPane(Document& document);

 private:
  void refresh() override;

  Document& document_;
  FactGrid* facts_;
};

}  // namespace quantscope
