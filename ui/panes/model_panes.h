#pragma once

#include "ui/widgets/pane.h"

class QLabel;
class QSpinBox;

namespace quantscope {

class Document;
class FactGrid;
class SchemeEditor;
struct Port;

QString describePorts(const std::vector<Port>& ports);  // a line for each

// What every layer gets unless it has settings of its own.
class DefaultsPane : public Pane {
 public:
  explicit DefaultsPane(Document& document);

 private:
  void refresh() override;

  Document& document_;
  SchemeEditor* editor_;
  QSpinBox* minElements_;
  QLabel* target_;
};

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
