#pragma once

#include <QFileDialog>
#include <QGridLayout>
#include <QLineEdit>

#include "ui/widgets/labels.h"

// Settings that are typed as on the command line, and that are unset while their field is empty.
namespace quantscope {

inline QLineEdit* addField(QGridLayout& grid, const QString& name, const QString& placeholder) {
  auto* field = new QLineEdit;
  field->setAccessibleName(name);
  field->setPlaceholderText(placeholder);
  const int row = grid.rowCount();
  grid.addWidget(plainLabel(name), row, 0);
  grid.addWidget(field, row, 1, 1, -1);
  return field;
}

inline void browseInto(QLineEdit* field, bool forFolder, const QString& start, const QString& filter = {}) {
  auto* dialog = new QFileDialog(field->window(), field->accessibleName(), start, filter);
  dialog->setOption(QFileDialog::DontResolveSymlinks);  // a virtual environment's Python is a link
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setFileMode(forFolder ? QFileDialog::Directory : QFileDialog::ExistingFile);
  QObject::connect(dialog, &QFileDialog::accepted, field, [dialog, field] {
    field->setText(dialog->selectedFiles().value(0));
    Q_EMIT field->editingFinished();
  });
  dialog->open();
}

template <class Setting, class Parse>
void readField(const QLineEdit* field, Setting& setting, const Parse& parse) {
  if (const QString text = field->text().trimmed(); !text.isEmpty()) setting = parse(text.toStdString());
}

}  // namespace quantscope
