#pragma once

#include <QTabWidget>
namespace quantscope {

class Document;

// The pages under the views, which concern the whole plan.
class PlanTabs : public QTabWidget {
 public:
  enum Page : int { kResult, kAdvice };

  explicit PlanTabs(Document& document);
};

}  // namespace quantscope
