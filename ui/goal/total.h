#pragma once

#include <QWidget>

#include "core/report/chart.h"
#include "core/score/goal_check.h"

class QHBoxLayout;

namespace quantscope {

class ElidedLabel;

// A large figure between its caption and a footnote, above the controls of its goal and how it stands.
class Total : public QWidget {
 public:
  struct Mark {
    QString words;  // colour is never the only sign
    std::optional<Ink> ink;
    QString why;

    static Mark of(const GoalCheck::Part& part);
  };

  struct Text {
    QString caption;
    QString value;
    QStringList footnotes;
    QString meaning;
    bool isStale = false;
    Mark mark;
  };

  Total(const QString& name, const std::vector<QWidget*>& controls);

  void setText(const Text& text);

 private:
  ElidedLabel* caption_;
  ElidedLabel* value_;
  ElidedLabel* footnote_;
  ElidedLabel* mark_;
};

}  // namespace quantscope
