#pragma once

#include <QDialog>

#include "core/search/tune.h"

class QComboBox;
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
  QLineEdit* addRow(QGridLayout& grid, const QString& name, const QString& label, const QString& remark,
                    QWidget* inPlaceOfLabel = nullptr);
  void addLimit(QGridLayout& grid, const Metric& metric, const QString& now);
  TuneGoal goal() const;  // throws InputError

  Document& document_;
  QComboBox* minimize_;
  std::vector<std::pair<const Metric*, QLineEdit*>> limits_;  // an empty field is no limit
  QLineEdit* command_ = nullptr;
  QComboBox* commandSide_;
  QLineEdit* weightError_ = nullptr;
  QLineEdit* seconds_ = nullptr;
  QLabel* problem_;
};

}  // namespace quantscope
