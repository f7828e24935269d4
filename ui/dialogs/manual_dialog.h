#pragma once

#include <QDialog>

namespace quantscope {

// Shows the manual, which the program carries. Deletes itself on closing.
class ManualDialog : public QDialog {
 public:
  ManualDialog(const QString& page, QWidget* parent);  // such as "docs/walkthrough.md#keys"
};

}  // namespace quantscope
