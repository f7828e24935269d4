#pragma once

#include <QWidget>

class QSettings;
class QSplitter;
class QTabWidget;

namespace quantscope {

class Document;

// The selection's settings, above the plots and figures of one layer.
class Inspector : public QWidget {
 public:
  explicit Inspector(Document& document);

  void saveState(QSettings& settings) const;
  void restoreState(const QSettings& settings);

 private:
  QSplitter* splitter_;
  QTabWidget* figures_;
};

}  // namespace quantscope
