#pragma once

#include <QDialog>

#include "core/search/tune.h"

class QButtonGroup;
class QGridLayout;
class QLabel;
class QLineEdit;

namespace quantscope {

class Document;

// Asks for a goal and starts the search, which then runs in the background. Deletes itself on closing.
class TuneDialog : public QDialog {
 public:
  TuneDialog(Document& document, QWidget* parent);

  void accept() override;

 private:
  void addGoal(QGridLayout& grid, TuneGoal::Kind kind, const QString& label, const QString& value,
               const QString& unit);
  TuneGoal goal() const;  // throws InputError

  Document& document_;
  QButtonGroup* kinds_;
  std::vector<QLineEdit*> limits_;  // in the order of TuneGoal::Kind
  QLabel* problem_;
};

}  // namespace quantscope
