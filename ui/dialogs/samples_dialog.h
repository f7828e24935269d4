#pragma once

#include <QDialog>
#include <QTimer>

#include "core/data/samples.h"

class QGridLayout;
class QLabel;
class QLineEdit;
class QProgressBar;

namespace quantscope {

class Document;
class ThumbnailView;
class ImageOptions;

// Chooses samples and labels, offers the settings of their kind, and shows a few as the model gets them. It
// stays open until the samples have been found usable, and deletes itself on closing.
class SamplesDialog : public QDialog {
 public:
  SamplesDialog(Document& document, QWidget* parent);

  void accept() override;
  void reject() override;

 private:
  QLayout* makeFields();
  void addKindSettings(QLayout& layout);
  QLineEdit* addPath(QGridLayout& grid, const QString& name, const QString& placeholder, bool mayBeFolder);
  void browse(QLineEdit* field, bool forFolder);
  void setSettings(const DataSettings& settings);
  DataSettings settings() const;  // throws InputError
  void look();
  void showKind(std::optional<DataKind> kind);
  void showProgress();
  void tell(const QString& message);

  Document& document_;
  QLineEdit* samples_ = nullptr;
  QLineEdit* evaluation_ = nullptr;
  QLineEdit* labels_ = nullptr;
  QLineEdit* shapes_ = nullptr;
  QLineEdit* limit_ = nullptr;
  QLineEdit* evaluationLimit_ = nullptr;
  QLineEdit* textColumn_ = nullptr;
  QLineEdit* sequenceLength_ = nullptr;
  QLineEdit* sampleRate_ = nullptr;
  QLineEdit* python_ = nullptr;
  ImageOptions* images_;
  QWidget* text_;
  QWidget* recordings_;
  QWidget* interpreter_;
  ThumbnailView* thumbnails_;
  QLabel* message_;
  QProgressBar* progress_;
  QTimer typingPause_;
  QTimer progressPoll_;
  std::filesystem::path formerPython_;
};

}  // namespace quantscope
