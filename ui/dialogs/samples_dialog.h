#pragma once

#include <QDialog>
#include <QTimer>

#include "core/plan/data_settings.h"

class QGridLayout;
class QLabel;
class QLineEdit;

namespace quantscope {

class Document;
class ImageOptions;

// Chooses samples, labels, input shapes and image preprocessing. It stays open until the samples have
// been found usable, and deletes itself on closing.
class SamplesDialog : public QDialog {
 public:
  SamplesDialog(Document& document, QWidget* parent);

  void accept() override;
  void reject() override;

 private:
  QLayout* makeFields();
  QLineEdit* addPath(QGridLayout& grid, const QString& name, const QString& placeholder, bool mayBeFolder);
  void browse(QLineEdit* field, bool forFolder);
  void setSettings(const DataSettings& settings);
  DataSettings settings() const;  // throws InputError
  void loadThumbnail();
  void tell(const QString& message);

  Document& document_;
  QLineEdit* samples_ = nullptr;
  QLineEdit* evaluation_ = nullptr;
  QLineEdit* labels_ = nullptr;
  QLineEdit* shapes_ = nullptr;
  ImageOptions* images_;
  QLabel* message_;
  QTimer typingPause_;
};

}  // namespace quantscope
