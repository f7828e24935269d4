#pragma once

#include <QTabWidget>

namespace quantscope {

class Commands;
class Document;
class TreePane;

// The large views, of which the layer tree is the first.
class ModelViews : public QTabWidget {
 public:
  ModelViews(Document& document, const Commands& commands, TreePane* tree);
};

}  // namespace quantscope
