#pragma once

#include <QElapsedTimer>
#include <QStatusBar>
#include <QTimer>

#include "core/base/time_left.h"

class QProgressBar;
class QToolButton;

namespace quantscope {

class Document;
class ElidedLabel;

// What the jobs are doing, with Cancel, and which samples are in use.
class StatusLine : public QStatusBar {
 public:
  explicit StatusLine(Document& document);

 private:
  void refresh();
  void describeSamples();

  Document& document_;
  ElidedLabel* stage_;
  QProgressBar* bar_;
  QToolButton* cancel_;
  QToolButton* resume_;
  ElidedLabel* samples_;
  bool cancelled_ = false;
  bool mayLoop_ = false;
  TimeLeft timeLeft_;
  QString latest_;
  QElapsedTimer unchanged_;
  QTimer poll_;
};

}  // namespace quantscope
