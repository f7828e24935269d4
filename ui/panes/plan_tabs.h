#pragma once

#include <QTabWidget>

namespace quantscope {

class Document;

// The pages under the tree, which concern the whole plan.
class PlanTabs : public QTabWidget {
 public:
  PlanTabs(Document& document, QAction* tune);
};

}  // namespace quantscope
