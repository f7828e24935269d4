#pragma once

#include <QWidget>

class QSettings;

namespace quantscope {

// A heading that shows or hides what few users need.
QWidget* folded(const QString& title, QWidget* content);

// Of all folds within a widget. Those of one title share their state.
void saveFolds(const QWidget& holder, QSettings& settings);
void restoreFolds(const QWidget& holder, const QSettings& settings);

}  // namespace quantscope
