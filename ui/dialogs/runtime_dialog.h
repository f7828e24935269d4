#pragma once

#include <QDialog>
#include <functional>

#include "core/runtime/runtime.h"

class QComboBox;
class QGridLayout;
class QLabel;
class QLineEdit;

namespace quantscope {

class Document;

// Chooses the ONNX Runtime and the provider that preview and verify, the Python in which other runtimes
// are found, and the memory budget. It stays open until the choice is known to start. Deletes itself on
// closing.
class RuntimeDialog : public QDialog {
 public:
  RuntimeDialog(Document& document, QWidget* parent);

  void accept() override;
  void reject() override;

 private:
  QLineEdit* addPath(QGridLayout& grid, const QString& name, const QString& placeholder);
  RuntimeChoice choice() const;  // throws InputError
  void listProviders();
  // On a worker. A refusal is shown in the dialog.
  void load(const RuntimeChoice& wanted, const std::function<void(const Runtime&)>& onLoaded);

  Document& document_;
  QLineEdit* library_ = nullptr;
  QComboBox* provider_;
  QLineEdit* options_ = nullptr;
  QLineEdit* python_ = nullptr;
  QLineEdit* memory_ = nullptr;
  QLabel* finding_;
  bool accepting_ = false;
};

}  // namespace quantscope
