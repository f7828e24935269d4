#pragma once

#include <QWidget>

#include "core/study/diagnose/answers.h"

class QLabel;
class QTextEdit;

namespace quantscope {

// One model's answer: its text with the first difference marked, or its classes, beside a large picture with
// its boxes or its mask.
class AnswerPanel : public QWidget {
 public:
  AnswerPanel(const QString& name, Answer Answers::* own);

  void showAnswers(const QString& title, std::shared_ptr<const Answers> answers);  // which may be null

 private:
  class Picture;

  void showText();

  Answer Answers::* own_;
  std::shared_ptr<const Answers> answers_;
  QLabel* title_;
  Picture* picture_;
  QTextEdit* text_;
};

}  // namespace quantscope
